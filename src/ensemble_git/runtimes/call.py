"""One call of a hook, and the replies that runtimes accept. The quiet hook imports this.

Claude Code and Codex share a format, and the Pi extension speaks it too.
"""

from __future__ import annotations

import os
from _json import encode_basestring_ascii as _quoted

from ensemble_git.project import sessions
from ensemble_git.store import glance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from ensemble_git.ledger import Ledger
    from ensemble_git.project.discovery import Worktree

START, END, STOP = "SessionStart", "SessionEnd", "Stop"
EDIT, SUBAGENT = "PreToolUse", "SubagentStart"
ACTIVITY = ("UserPromptSubmit", "PostToolUse", "PostToolUseFailure")
EVENTS = (START, END, STOP, EDIT, SUBAGENT, *ACTIVITY)
EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")

_PATCH_HEADINGS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
_LONGEST_PATH = 4096
_DENY = '"permissionDecision":"deny"'


class Call:
    def __init__(self, runtime: str, document: str, env: Mapping[str, str], named: str) -> None:
        fields = glance.loads(document.removeprefix("\ufeff"))
        self.runtime = runtime
        self.named = named
        self.event: str = fields["hook_event_name"]
        self.session_id = str(fields.get("session_id") or "unknown")
        self.key = sessions.key(runtime, self.session_id)
        self.subagent = str(fields.get("agent_id") or "")
        self.source = str(fields.get("source") or "")
        self.was_blocked = bool(fields.get("stop_hook_active"))
        self.cwd: str = fields.get("cwd") or os.getcwd()
        edited = _edited(fields) if self.event == EDIT else []
        self.paths = [os.path.join(self.cwd, path) for path in edited]
        # What this session's shell would find, so that both come to one name.
        self.env = {**env, sessions.ID_VARIABLES[runtime]: self.session_id}

    @property
    def edits_channel(self) -> str:
        """Warnings are given once in each conversation, and a subagent has its own."""
        return sessions.key("edits", self.session_id) + sessions.key("", self.subagent)

    def ledger(self, here: Worktree, offline: bool = False) -> Ledger:
        """Its warnings are dropped, since they may quote other agents."""
        from ensemble_git.ledger import Ledger

        agent = self.named or None
        return Ledger.open(
            here.directory, agent=agent, env=self.env, warn=lambda _: None, offline=offline
        )

    def context(self, text: str) -> str:
        return self._specific(f'"additionalContext":{_quoted(text)}') if text else ""

    def denial(self, reason: str) -> str:
        return self._specific(f'{_DENY},"permissionDecisionReason":{_quoted(reason)}')

    def block(self, reason: str) -> str:
        return f'{{"decision":"block","reason":{_quoted(reason)}}}' if reason else ""

    def _specific(self, fields: str) -> str:
        return f'{{"hookSpecificOutput":{{"hookEventName":{_quoted(self.event)},{fields}}}}}'


def is_denial(reply: str) -> bool:
    return _DENY in reply


def with_warning(reply: str, warning: str) -> str:
    """`reply`, which may be empty, with a message for the person."""
    return f'{{"systemMessage":{_quoted(warning)}{"," + reply[1:] if reply else "}"}'


def _edited(fields: dict[str, Any]) -> list[str]:
    tool, given = fields.get("tool_name"), fields.get("tool_input") or {}
    if tool == "apply_patch":
        lines = (line.strip() for line in given["command"].split("\n"))
        found = [
            line.partition(":")[2].strip() for line in lines if line.startswith(_PATCH_HEADINGS)
        ]
    else:
        found = [given.get("file_path") or given.get("notebook_path")] * (tool in EDIT_TOOLS)
    return [path for path in dict.fromkeys(found) if path and _can_be_file(path)]


def _can_be_file(path: str) -> bool:
    """Asking the disk about any other name would fail, and cost the verdict on the rest."""
    try:
        return len(os.fsencode(path)) <= _LONGEST_PATH and "\0" not in path
    except UnicodeEncodeError:
        return False
