"""Calls of `ensemble hook`, in the shape that the real clients send."""

import json
import os
import uuid

VARIABLES = {"claude": "CLAUDE_CODE_SESSION_ID", "codex": "CODEX_THREAD_ID", "pi": "PI_SESSION_ID"}


class Conversation:
    """One session. Its process is the test's own, unless `pid` is given."""

    def __init__(self, checkout, runtime="claude", env=None, pid=None):
        self.checkout, self.runtime, self.id = checkout, runtime, str(uuid.uuid4())
        self.env = (env or {}) | ({"CLAUDE_PID": str(pid)} if pid else {})

    def payload(self, event, **fields):
        head = {"hook_event_name": event, "session_id": self.id, "cwd": str(self.checkout.path)}
        return json.dumps(head | fields, default=str)

    def call(self, event, **fields):
        """The reply, or None for silence."""
        stdin = self.payload(event, **fields)
        done = self.checkout.ensemble("hook", self.runtime, stdin=stdin, env=self.env)
        assert not done.stderr
        return json.loads(done.stdout) if done.stdout else None

    def says(self, event, **fields):
        """The text that reaches the model."""
        reply = self.call(event, **fields)
        if reply is None:
            return ""
        if event == "Stop":
            assert reply.keys() == {"decision", "reason"}
            return reply["reason"]
        assert reply.keys() == {"hookSpecificOutput"}
        specific = reply["hookSpecificOutput"]
        assert specific["hookEventName"] == event
        if "permissionDecision" in specific:
            assert specific["permissionDecision"] == "deny"
            return "DENIED " + specific["permissionDecisionReason"]
        return specific["additionalContext"]

    def start(self, source="startup"):
        return self.says("SessionStart", source=source)

    def editing(self, path):
        return {"tool_name": "Edit", "tool_input": {"file_path": self.checkout.path / path}}

    def edit(self, path, **fields):
        return self.says("PreToolUse", **self.editing(path) | fields)

    def after_tool(self, **fields):
        return self.says("PostToolUse", tool_name="Bash", tool_input={"command": "ls"}, **fields)

    def stop(self, again=False):
        return self.says("Stop", stop_hook_active=again)

    def end(self):
        assert self.call("SessionEnd", reason="other") is None

    def ledger(self, checkout=None, **variables):
        """As its shell or its MCP server opens it."""
        env = os.environ | self.env | {VARIABLES[self.runtime]: self.id} | variables
        return (checkout or self.checkout).ledger(env=env)

    @property
    def name(self):
        return self.ledger().whoami().name
