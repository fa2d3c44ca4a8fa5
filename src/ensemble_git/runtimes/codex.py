"""Codex. A new worktree sees nothing of the main checkout's files, so the user's are wired."""

import json
import os
from collections.abc import Callable

from ensemble_git.errors import LedgerUnavailable
from ensemble_git.project import identity
from ensemble_git.project.discovery import Worktree
from ensemble_git.runtimes import codex_config, guide, processes
from ensemble_git.runtimes import pieces as files
from ensemble_git.runtimes.call import EDIT, END, START, STOP, SUBAGENT, Call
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

TITLE = "Codex"

_REVIEW = "start `codex` here, and accept the ensemble hooks when it asks, or in /hooks"
# A server gets next to no environment unless it asks.
_FORWARDED = (
    *identity.NAME_VARIABLES,
    *("ENSEMBLE_ROOT", "PI_ENSEMBLE_ROOT", "ENSEMBLE_CREW", "SSH_AUTH_SOCK"),
)
_HEADLESS = {"exec", "e", "review", "mcp-server"}


def reach(here: Worktree) -> str:
    return EVERYWHERE


def pieces(here: Worktree, env: Env) -> list[Piece]:
    hook = {"type": "command", "command": hook_command("codex"), "timeout": 60}
    events = (START, "UserPromptSubmit", "PostToolUse", SUBAGENT)
    groups: dict[str, Json] = {event: {"hooks": [hook]} for event in events}
    groups[EDIT] = {"matcher": "apply_patch", "hooks": [hook]}
    groups[STOP] = {"hooks": [hook, hook | {"command": hook_command("codex", "--wake")}]}
    groups[END] = {"hooks": [hook | {"timeout": 3}]}  # the most that Codex allows
    return [
        files.hooks(f"{_home(env)}/hooks.json", groups),
        codex_config.grace(f"{_home(env)}/config.toml"),
        codex_config.server(f"{_home(env)}/config.toml", _server()),
        files.own_file("skill", f"{_home(env)}/skills/ensemble/SKILL.md", guide.SKILL),
    ]


def left_for_user(here: Worktree, env: Env) -> list[str]:
    return [f"Codex silently skips hooks that you have not reviewed; {_REVIEW}"]


def obstacles(here: Worktree, env: Env) -> list[Obstacle]:
    found, config = [], codex_config.load(f"{_home(env)}/config.toml")
    if files.lookup(config, "mcp_servers", SERVER, "enabled") is False:
        hint = f"take `enabled = false` out of {_home(env)}/config.toml"
        found.append(Obstacle("mcp", "the server is switched off", hint))
    listed = codex_config.ask_for_hooks(here.directory, env)
    if listed is None:
        message = "could not ask `codex` whether it will run them"
        return [*found, Obstacle("hooks", message, "put `codex` on the PATH, or look in /hooks")]
    ours = [hook for hook in listed if files.is_our_command(hook.get("command"))]
    if not ours:
        hint = "see whether its configuration switches hooks off, under [features]"
        found.append(Obstacle("hooks", "Codex does not load them", hint))
    elif any(hook.get("trustStatus") not in ("trusted", "managed") for hook in ours):
        found.append(Obstacle("hooks", "Codex skips them until you review them", _REVIEW))
    elif not all(hook.get("enabled") for hook in ours):
        found.append(Obstacle("hooks", "some are switched off", "switch them on in /hooks"))
    return found


def for_session(here: Worktree, env: Env) -> SessionWiring:
    """Hooks cannot come along: only the user can review them."""
    settings = {f"mcp_servers.{SERVER}.{name}": value for name, value in _server().items()}
    arguments = []
    for name, value in (settings | {codex_config.GRACE: codex_config.GRACE_MS}).items():
        arguments += ["-c", f"{name}={json.dumps(value, ensure_ascii=False)}"]
    if files.is_installed(pieces(here, env)[0]):
        return SessionWiring(arguments, [])
    remark = "Codex's edits are not guarded until you run `ensemble setup codex`"
    return SessionWiring(arguments, [remark])


def host(env: Env, cwd: str, is_taken: Callable[[str], bool]) -> Host:
    """Under the shared daemon, hooks have the environment of whichever terminal started it."""
    parent, words = parent_host(env), processes.arguments(os.getppid())
    if "app-server" not in words:
        is_codex = os.path.basename("".join(words[:1])).startswith("codex")
        return parent._replace(is_terminal=True) if is_codex else parent._replace(name=None)
    # The daemon ends a session a minute after its terminal: too late to hand its name on.
    terminals = [
        pid
        for pid in processes.in_terminals("codex", cwd)
        if not {*_HEADLESS, "--no-daemon"} & set(processes.arguments(pid))
    ]
    free = [pid for pid in terminals if not is_taken(processes.stamp(pid))]
    candidates = free or terminals[: len(terminals) == 1]
    if not candidates:
        return Host(parent.process, "", is_shared=True)
    names = {
        identity.declared(processes.variables(pid, identity.NAME_VARIABLES)) for pid in candidates
    }
    name = names.pop() if len(names) == 1 else ""
    return Host(processes.stamp(candidates[0]), name, is_terminal=True)


def begin_waking(env: Env) -> bool:
    """Codex waits for a hook and for its output, so the waker leaves both behind."""
    if _HEADLESS & set(processes.arguments(os.getppid())) or os.fork():
        return False
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nothing, descriptor)
    return True


def wake(call: Call, notice: str) -> int | None:
    import subprocess

    try:
        subprocess.run(queueing(call.session_id, notice), check=True, timeout=60)
    except subprocess.SubprocessError as error:
        raise LedgerUnavailable("`codex queue` failed") from error
    return None


def queueing(thread: str, notice: str) -> list[str]:
    """The command that starts a turn in an idle terminal."""
    return ["codex", "queue", "--thread", thread, "--message", notice]


def _server() -> Json:
    return {
        "command": program(),
        "args": ["mcp"],
        "env_vars": list(_FORWARDED),
        # The tools touch only the ledger. Without this, a headless run refuses each call.
        "default_tools_approval_mode": "approve",
    }


def _home(env: Env) -> str:
    return home(env, "CODEX_HOME", ".codex")
