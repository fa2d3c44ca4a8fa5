"""Claude Code."""

import glob
import json
from collections.abc import Iterator, Mapping
from typing import Any

from ensemble_git.crew.definitions import Role
from ensemble_git.crew.launchers.launcher import (
    Heard,
    Launch,
    chosen_tools,
    option,
    words_of,
)
from ensemble_git.crew.members import Member
from ensemble_git.runtimes.runtime import home

_READING = ("Read", "Grep", "Glob")
_SPELLINGS = {tool.lower(): tool for tool in (*_READING, "Bash", "Edit", "Write")}
_SPELLINGS |= {"find": "Glob", "ls": "Glob"}
_EFFORTS = {"off": "low", "minimal": "low"}


class Claude:
    def command(self, launch: Launch) -> list[str]:
        member, role, run = launch.member, launch.member.role, launch.member.run
        mode = "" if role.read_only else "acceptEdits"
        tools = ",".join(chosen_tools(role, _SPELLINGS, _READING)[0])
        return [
            *(("env", "CLAUDE_CODE_DISABLE_CLAUDE_MDS=1") if role.omit_context_files else ()),
            "claude",
            *launch.wiring,
            *(("--resume", run.conversation) if run.conversation else ("--session-id", run.mark)),
            "--system-prompt" if role.omit_system_prompt else "--append-system-prompt",
            launch.briefing,
            *option("--model", role.model.removeprefix("anthropic/")),
            *option("--effort", _EFFORTS.get(role.thinking, role.thinking)),
            *option(
                "--permission-mode", "bypassPermissions" if member.bypass_permissions else mode
            ),
            # These take several values, and without `=` would take the prompt too.
            *([f"--tools={tools}"] if tools else []),
            *(f"--allowedTools={rule}" for rule in member.allow),
            *(["--strict-mcp-config"] if role.read_only else []),
            *(["--print"] if launch.headless else []),
            *option("--", launch.prompt),
        ]

    def ignored(self, role: Role) -> list[str]:
        return chosen_tools(role, _SPELLINGS, _READING)[1]

    def transcript(self, member: Member, env: Mapping[str, str]) -> tuple[str, str] | None:
        folder = glob.escape(home(env, "CLAUDE_CONFIG_DIR", ".claude"))
        found = glob.glob(f"{folder}/projects/*/{member.run.mark}.jsonl")
        return (member.run.mark, found[0]) if found else None

    def hear(self, record: Any) -> Iterator[Heard]:
        if record["type"] not in ("user", "assistant") or record.get("isSidechain"):
            return
        message = record["message"]
        words = words_of(message["content"])
        blocks = message["content"] if isinstance(message["content"], list) else []
        if record["type"] == "assistant":
            if not message["model"].startswith("<"):  # "<synthetic>": the client's own remark
                yield Heard("model", message["model"])
            yield Heard("said", words)
            for call in (block for block in blocks if block["type"] == "tool_use"):
                yield Heard("called", f"{call['name']} {json.dumps(call['input'])}")
            yield Heard("busy" if message["stop_reason"] in ("tool_use", None) else "idle")
        elif words.startswith("[Request interrupted"):
            yield Heard("interrupted")
        elif not words.startswith(("<command-", "<local-command-")):
            for result in (block for block in blocks if block.get("is_error")):
                reason = words_of(result["content"])
                if record.get("toolDenialKind") or "No such tool available" in reason:
                    yield Heard("refused", reason)
            yield Heard("busy")

    def wake(self, conversation: str, notice: str) -> list[str]:
        return []
