"""What each runtime has to supply."""

import os
import shlex
import sys
import sysconfig
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ensemble_git.project import identity
from ensemble_git.project.discovery import Worktree
from ensemble_git.runtimes import processes
from ensemble_git.runtimes.call import Call

if TYPE_CHECKING:
    from ensemble_git.runtimes.pieces import Piece

Env = Mapping[str, str]
SERVER = "ensemble"
ADD_MCP = "add the `mcp` extra, as with `pipx inject ensemble-git mcp`"
EVERYWHERE = "every repository of yours that has a ledger, with all its worktrees"


class Host(NamedTuple):
    """The process that a session lives and ends with."""

    process: str
    name: str | None  # what it was started under; None when that cannot be told
    is_terminal: bool = False  # it shows one conversation at a time
    is_shared: bool = False  # it serves other agents too


class Obstacle(NamedTuple):
    """Why a piece that is installed will not run, or may not."""

    piece: str
    message: str
    hint: str


class SessionWiring(NamedTuple):
    """Arguments that wire one session with no change to any file, and what they leave out."""

    arguments: list[str]
    remarks: list[str]


class Runtime(Protocol):
    """Met by a module: `claude`, `codex` and `pi`."""

    TITLE: str

    def reach(self, here: Worktree) -> str:
        """What the wiring applies to, in words."""

    def pieces(self, here: Worktree, env: Env) -> "list[Piece]":
        """What `setup` puts in which file."""

    def left_for_user(self, here: Worktree, env: Env) -> list[str]:
        """What `setup` must not do for them."""

    def obstacles(self, here: Worktree, env: Env) -> list[Obstacle]: ...

    def for_session(self, here: Worktree, env: Env) -> SessionWiring: ...

    def host(self, env: Env, cwd: str, is_taken: Callable[[str], bool]) -> Host:
        """Asked in a hook. `is_taken` tells whether a process hosts another live session."""

    def begin_waking(self, env: Env) -> bool:
        """Whether this process is to wait for mail. Never in a headless run."""

    def wake(self, call: Call, notice: str) -> int | None:
        """Start a turn. Gives the code to exit with, or None to go on waiting."""


def program() -> str:
    """This installation's `ensemble`. A runtime's PATH need not have it."""
    if os.path.basename(sys.argv[0]) in ("ensemble", "git-ensemble"):
        return os.path.join(os.path.dirname(os.path.abspath(sys.argv[0])), "ensemble")
    return os.path.join(sysconfig.get_path("scripts"), "ensemble")


def hook_command(runtime: str, *options: str) -> str:
    """With `exec`, the hook's parent is the runtime and not a shell."""
    return shlex.join(["exec", program(), "hook", runtime, *options])


def has_mcp() -> bool:
    return find_spec("mcp") is not None


def parent_host(env: Env) -> Host:
    return Host(processes.stamp(os.getppid()), identity.declared(env))


def home(env: Env, variable: str, *usual: str) -> str:
    """A runtime's own directory."""
    base = env.get("HOME") or os.path.expanduser("~")
    return os.path.abspath(os.path.expanduser(env.get(variable) or os.path.join(base, *usual)))
