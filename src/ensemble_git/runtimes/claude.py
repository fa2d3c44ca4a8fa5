"""Claude Code. It reads the main checkout's local settings and skills from every worktree."""

import json
import os
import sys
from collections.abc import Callable

from ensemble_git.project import discovery
from ensemble_git.project.discovery import Worktree
from ensemble_git.runtimes import guide, processes
from ensemble_git.runtimes import pieces as files
from ensemble_git.runtimes.call import ACTIVITY, EDIT, EDIT_TOOLS, END, START, STOP, SUBAGENT, Call
from ensemble_git.runtimes.pieces import Json, Piece
from ensemble_git.runtimes.runtime import (
    EVERYWHERE,
    SERVER,
    Env,
    Host,
    Obstacle,
    SessionWiring,
    home,
    hook_command,
    parent_host,
    program,
)

TITLE = "Claude Code"

_TOOLS = f"mcp__{SERVER}"
_WEEK = 7 * 86_400
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def reach(here: Worktree) -> str:
    is_bare = not discovery.worktrees(here)[0].top
    return EVERYWHERE if is_bare else "every worktree of this repository, present and future"


def pieces(here: Worktree, env: Env) -> list[Piece]:
    def allow(document: Json, wanted: bool) -> None:
        def change(old: list[str]) -> list[str]:
            if wanted:
                return old if _TOOLS in old else [*old, _TOOLS]
            return [rule for rule in old if rule != _TOOLS]

        files.change_at(document, ["permissions", "allow"], [], change)

    def register(document: Json, wanted: bool) -> None:
        keys = ["projects", _project(here), "mcpServers", SERVER]
        files.change_at(document, keys, {}, lambda old: old | _server() if wanted else {})

    settings, folder = _settings(here, env), os.path.dirname(_settings(here, env))
    return [
        files.hooks(settings, _hooks()),
        files.in_json("mcp", _state(env), register),
        files.in_json("mcp permission", settings, allow),
        files.own_file("skill", f"{folder}/skills/ensemble/SKILL.md", guide.SKILL),
    ]


def left_for_user(here: Worktree, env: Env) -> list[str]:
    return [f"{obstacle.message}; {obstacle.hint}" for obstacle in obstacles(here, env)]


def obstacles(here: Worktree, env: Env) -> list[Obstacle]:
    found, project = [], files.lookup(files.settings(_state(env)), "projects", _project(here))
    # Highest precedence first.
    layers = [f"{folder}/managed-settings.json" for folder in _MANAGED]
    layers += [_settings(here, env), f"{here.top}/.claude/settings.json", _user_settings(env)]
    for switch in ("disableAllHooks", "allowManagedHooksOnly"):
        path = next((path for path in layers if switch in files.settings(path)), "")
        if path and files.settings(path)[switch]:
            found.append(Obstacle("hooks", f"{path} sets {switch}", "take that setting out"))
    if not files.lookup(project, "hasTrustDialogAccepted"):
        message = "Claude Code runs no hook in a terminal until you trust this project"
        found.append(
            Obstacle("hooks", message, "start `claude` here once, and answer its question")
        )
    if SERVER in (files.lookup(project, "disabledMcpServers") or ()):
        found.append(Obstacle("mcp", "the server is switched off", "switch it on with /mcp"))
    return found


def for_session(here: Worktree, env: Env) -> SessionWiring:
    """Beside `setup`, too: Claude Code runs a command only once, however many files name it."""
    hooks = {event: [group] for event, group in _hooks().items()}
    settings = {"hooks": hooks, "permissions": {"allow": [_TOOLS]}}
    servers = {"mcpServers": {SERVER: _server()}}
    return SessionWiring(
        [f"--settings={json.dumps(settings)}", f"--mcp-config={json.dumps(servers)}"], []
    )


def host(env: Env, cwd: str, is_taken: Callable[[str], bool]) -> Host:
    pid, found = env.get("CLAUDE_PID", ""), parent_host(env)
    return found._replace(process=processes.stamp(int(pid))) if pid.isdecimal() else found


def begin_waking(env: Env) -> bool:
    """`claude -p` would wait for the waker, for ever."""
    return env.get("CLAUDE_CODE_SESSION_ATTENDED") == "1"


def wake(call: Call, notice: str) -> int | None:
    """Exit 2 from an `asyncRewake` hook starts a turn, with stderr as its text."""
    print(notice, file=sys.stderr)
    return 2


def _hooks() -> dict[str, Json]:
    hook = {"type": "command", "command": hook_command("claude"), "timeout": 60}
    waker = hook | {"command": hook_command("claude", "--wake"), "timeout": _WEEK}
    groups: dict[str, Json] = {event: {"hooks": [hook]} for event in (*ACTIVITY, SUBAGENT, END)}
    groups |= {event: {"hooks": [hook, waker | {"asyncRewake": True}]} for event in (START, STOP)}
    return groups | {EDIT: {"matcher": "|".join(EDIT_TOOLS), "hooks": [hook]}}


def _server() -> Json:
    return {"type": "stdio", "command": program(), "args": ["mcp"]}


def _project(here: Worktree) -> str:
    return discovery.worktrees(here)[0].directory


def _settings(here: Worktree, env: Env) -> str:
    """A bare repository has no main checkout, and only the user's settings reach all worktrees."""
    main = discovery.worktrees(here)[0].top
    return f"{main}/.claude/settings.local.json" if main else _user_settings(env)


def _user_settings(env: Env) -> str:
    return f"{home(env, 'CLAUDE_CONFIG_DIR', '.claude')}/settings.json"


def _state(env: Env) -> str:
    """Where `claude mcp add --scope local` writes."""
    return f"{home(env, 'CLAUDE_CONFIG_DIR')}/.claude.json"
