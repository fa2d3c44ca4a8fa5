"""Codex CLI."""

import glob
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ensemble_git.crew.definitions import Role
from ensemble_git.crew.launchers.launcher import Heard, Launch, option, words_of
from ensemble_git.crew.members import Member
from ensemble_git.rules import times
from ensemble_git.runtimes.codex import queueing
from ensemble_git.runtimes.runtime import SERVER, home

_EFFORTS = {"off": "none", "max": "xhigh"}
_STATES = {"task_started": Heard("busy"), "task_complete": Heard("idle")}
_STATES["turn_aborted"] = Heard("interrupted")
# The sandbox's refusal reaches the model only as the output of the command that met it.
_REFUSAL = re.compile(
    r"^(patch rejected|approval policy is).*|^.*: (Read-only file system|Operation not permitted)$",
    re.MULTILINE,
)
_OPENING = 512 * 1024


class Codex:
    def command(self, launch: Launch) -> list[str]:
        member, role, run = launch.member, launch.member.role, launch.member.run
        # Codex chooses a conversation's id itself, so the mark is how its transcript is found.
        settings: dict[str, object] = {
            "developer_instructions": f"{launch.briefing}\n\nRun {run.mark}.",
            # Or a turn begins without the tools, if their server is slow to start.
            f"mcp_servers.{SERVER}.required": True,
            f"mcp_servers.{SERVER}.startup_timeout_sec": 60,
        }
        if role.thinking:
            settings["model_reasoning_effort"] = _EFFORTS.get(role.thinking, role.thinking)
        if role.omit_context_files:
            settings["project_doc_max_bytes"] = 0
        sandbox = ["--sandbox", "read-only" if role.read_only else "workspace-write"]
        bypass = ["--dangerously-bypass-approvals-and-sandbox"]
        return [
            "codex",
            # Under the shared daemon, a turn has another agent's environment and outlives its pane.
            "exec" if launch.headless else "--no-daemon",
            *launch.wiring,
            *(f"--config={name}={_toml(value)}" for name, value in settings.items()),
            *option("--model", role.model.removeprefix("openai/")),
            *(bypass if member.bypass_permissions else sandbox),
            *option("resume", run.conversation),
            # The terminal interface has no conversation to wake before its first prompt.
            launch.prompt or "Nothing waits for you yet. End your turn.",
        ]

    def ignored(self, role: Role) -> list[str]:
        asked = {"its list of tools": role.tools, "omit-system-prompt": role.omit_system_prompt}
        return [f"{what}, which Codex has no option for" for what in asked if asked[what]]

    def transcript(self, member: Member, env: Mapping[str, str]) -> tuple[str, str] | None:
        folder = glob.escape(home(env, "CODEX_HOME", ".codex"))
        since = times.epoch(member.run.started) - 2
        for day in sorted(glob.glob(f"{folder}/sessions/*/*/*/"))[-2:]:
            # Oldest first: a subagent's transcript has the mark too.
            for path in sorted(glob.glob(f"{glob.escape(day)}rollout-*.jsonl")):
                if os.path.getmtime(path) >= since:
                    with open(path, "rb") as file:
                        if f"Run {member.run.mark}.".encode() in file.read(_OPENING):
                            return path.removesuffix(".jsonl")[-36:], path
        return None

    def hear(self, record: Any) -> Iterator[Heard]:
        payload = record["payload"]
        kind = payload.get("type", "")
        if record["type"] == "turn_context":
            yield Heard("model", payload["model"])
        elif kind in _STATES:
            yield _STATES[kind]
        elif kind == "message" and payload["role"] == "assistant":
            yield Heard("said", words_of(payload["content"]))
        elif kind in ("function_call", "custom_tool_call"):
            yield Heard(
                "called", f"{payload['name']} {payload.get('arguments') or payload['input']}"
            )
        elif kind.endswith("_call_output") and (
            found := _REFUSAL.search(words_of(payload["output"]))
        ):
            yield Heard("refused", found[0])

    def wake(self, conversation: str, notice: str) -> list[str]:
        """Codex runs no hook that its user has not reviewed."""
        return queueing(conversation, notice)


def _toml(value: object) -> str:
    """JSON is TOML, but for surrogate pairs and a bare delete character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
