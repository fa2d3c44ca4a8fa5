"""Pi."""

import glob
import json
import os
import re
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
from ensemble_git.runtimes.runtime import SERVER, home

_READING = ("read", "grep", "find", "ls")
_SPELLINGS = {tool: tool for tool in (*_READING, "bash", "edit", "write")} | {"glob": "find"}
_ENDINGS = {"toolUse": Heard("busy"), "aborted": Heard("interrupted")}
_WITHOUT_DOCS = os.path.join(os.path.dirname(__file__), "pi_without_docs.js")


class Pi:
    def command(self, launch: Launch) -> list[str]:
        role, conversation = launch.member.role, launch.member.conversation
        tools = chosen_tools(role, _SPELLINGS, _READING)[0]
        return [
            "pi",
            *launch.wiring,
            "--session" if conversation else "--session-id",
            conversation.transcript if conversation else launch.member.run.mark,
            "--system-prompt" if role.omit_system_prompt else "--append-system-prompt",
            launch.briefing,
            *option("--model", role.model),
            *option("--thinking", role.thinking),
            *option("--tools", ",".join([*tools, f"mcp__{SERVER}__*"]) if tools else ""),
            *(["--no-context-files"] if role.omit_context_files else []),
            *option("-e", _WITHOUT_DOCS if role.omit_pi_documentation else ""),
            *(["--print"] if launch.headless else []),
            *option("--", launch.prompt),
        ]

    def ignored(self, role: Role) -> list[str]:
        return chosen_tools(role, _SPELLINGS, _READING)[1]

    def transcript(self, member: Member, env: Mapping[str, str]) -> tuple[str, str] | None:
        sessions = glob.escape(home(env, "PI_CODING_AGENT_DIR", ".pi/agent")) + "/sessions/*"
        folder = glob.escape(env.get("PI_CODING_AGENT_SESSION_DIR", "")) or sessions
        found = glob.glob(f"{folder}/*_{member.run.mark}.jsonl")
        return (member.run.mark, found[0]) if found else None

    def hear(self, record: Any) -> Iterator[Heard]:
        if record["type"] == "custom_message":
            yield Heard("busy")
        if record["type"] != "message":
            return
        message = record["message"]
        words = words_of(message["content"])
        if message["role"] == "assistant":
            yield Heard("model", f"{message['provider']}/{message['model']}")
            yield Heard("said", words or message.get("errorMessage", ""))
            for call in (block for block in message["content"] if block["type"] == "toolCall"):
                yield Heard("called", f"{call['name']} {json.dumps(call['arguments'])}")
            yield _ENDINGS.get(message["stopReason"], Heard("idle"))
        elif message["role"] == "user":
            yield Heard("busy")
        elif message.get("isError") and re.fullmatch(r"Tool \S+ not found", words):
            yield Heard("refused", words)

    def wake(self, conversation: str, notice: str) -> list[str]:
        return []
