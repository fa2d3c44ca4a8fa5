"""Pi. It has no command hooks: an extension calls the hook, and brings the server and skill."""

import json
import os
from collections.abc import Callable

from ensemble_git.project.discovery import Worktree
from ensemble_git.runtimes import guide
from ensemble_git.runtimes import pieces as files
from ensemble_git.runtimes.call import Call
from ensemble_git.runtimes.pieces import Piece
from ensemble_git.runtimes.runtime import (
    EVERYWHERE,
    Env,
    Host,
    Obstacle,
    SessionWiring,
    has_mcp,
    home,
    parent_host,
    program,
)

TITLE = "Pi"

_INSTALLED = "extensions/ensemble.js"


def reach(here: Worktree) -> str:
    return EVERYWHERE


def pieces(here: Worktree, env: Env) -> list[Piece]:
    return [
        files.own_file("extension", f"{_home(env)}/{_INSTALLED}", _extension()),
        files.own_file("skill", f"{_home(env)}/skills/ensemble/SKILL.md", guide.SKILL),
    ]


def left_for_user(here: Worktree, env: Env) -> list[str]:
    return [f"{obstacle.message}; {obstacle.hint}" for obstacle in obstacles(here, env)]


def obstacles(here: Worktree, env: Env) -> list[Obstacle]:
    path, found = f"{_home(env)}/settings.json", []
    settings = files.settings(path)
    listed = settings.get("extensions")
    entries = [str(entry) for entry in listed] if isinstance(listed, list) else []
    if any(entry[:1] in "-!" and entry.endswith(_INSTALLED) for entry in entries):
        found.append(Obstacle("extension", f"{path} switches it off", "enable it in `pi config`"))
    if "-builtin:mcp" in entries:
        found.append(Obstacle("extension", f"{path} switches MCP off", "enable it in `pi config`"))
    if "pi-ensemble" in str(settings.get("packages")):
        message = "the package pi-ensemble also answers /ensemble, with a ledger of its own"
        found.append(Obstacle("extension", message, "run `ensemble import`, then `pi remove` it"))
    return found


def for_session(here: Worktree, env: Env) -> SessionWiring:
    if files.is_installed(pieces(here, env)[0]):
        return SessionWiring([], [])
    from ensemble_git.store import disk

    path = f"{here.common}/ensemble/pi/ensemble.js"
    with disk.explained(here.common):
        disk.replace(path, _extension())
    return SessionWiring(["-e", path], [])


def host(env: Env, cwd: str, is_taken: Callable[[str], bool]) -> Host:
    return parent_host(env)


def begin_waking(env: Env) -> bool:
    """The extension starts no waker in a headless run."""
    return True


def wake(call: Call, notice: str) -> int | None:
    print(notice)
    return 0


def _extension() -> str:
    source = files.read(os.path.join(os.path.dirname(__file__), "pi_extension.js"))
    installation = json.dumps({"program": program(), "hasMcp": has_mcp()})
    return source.replace("{ program: null, hasMcp: null }", installation)


def _home(env: Env) -> str:
    return home(env, "PI_CODING_AGENT_DIR", ".pi", "agent")
