"""Who is acting. The quiet hook uses this, so it reads files only.

A worktree gets a random token on its first write. A *seat* is a place in a worktree that has one
agent: a linked worktree has one seat, and the main checkout one for each user and runtime.
"""

from __future__ import annotations

import os

from ensemble_git import gitfiles
from ensemble_git.rules.layout import is_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from ensemble_git.project.discovery import Worktree

    Record = Callable[[str], Mapping[str, str]]

_VARIABLES = ("ENSEMBLE_AGENT", "PI_ENSEMBLE_AGENT")
# Innermost first: a runtime that another one started inherits the outer one's variables.
_RUNTIMES = (
    ("codex", "CODEX_THREAD_ID"),
    ("pi", "PI_SESSION_ID"),
    ("gemini", "GEMINI_CLI"),
    ("claude", "CLAUDE_CODE_SESSION_ID"),
    ("claude", "CLAUDECODE"),
)


class Identity:
    """A name, where it came from, and the seat that it is bound to, if any."""

    __slots__ = ("name", "role", "seat", "source")

    def __init__(self, name: str, source: str, role: str = "agent", seat: str = "") -> None:
        self.name = name
        self.source = source
        self.role = role
        self.seat = seat


def runtime(env: Mapping[str, str]) -> str:
    """The agent runtime that this process runs under, or ""."""
    return next((name for name, variable in _RUNTIMES if env.get(variable)), "")


def resolve(here: Worktree, named: str, env: Mapping[str, str], record: Record) -> Identity:
    """`record` gives the fields that the ledger has for a name, and none for a new one."""
    who = _first_match(here, named, env, record)
    if known := record(who.name):
        who.name = known["name"]
        # A name that has only received mail so far has no role of its own yet.
        if known.get("token") or known["role"] != "agent" or not who.seat:
            who.role = known["role"]
    return who


def _first_match(here: Worktree, named: str, env: Mapping[str, str], record: Record) -> Identity:
    if named:
        return Identity(named, "--agent")
    for variable in _VARIABLES:
        if env.get(variable):
            return Identity(env[variable], variable)
    seat, wanted, source, role = _seat(here, env)
    joined, _, joined_role = gitfiles.read(_joined_file(here)).partition(" ")
    # A person's name is not handed down to a runtime that they start in their checkout.
    if is_name(joined) and not (joined_role == "human" and runtime(env)):
        return Identity(joined, "ensemble join", joined_role or "agent", "joined")
    bound = gitfiles.read(_seat_file(here, seat))
    mine, base = token(here, seat), _sanitised(wanted)
    name, number = bound if is_name(bound) else base, 1
    while record(name).get("token", "") not in ("", mine):
        number += 1
        name = f"{base}-{number}"
    return Identity(name, source, role, seat)


def worktree_token(here: Worktree) -> str:
    """`clone` for the main checkout, and `clone.random` for a linked worktree."""
    return gitfiles.read(_token_file(here.gitdir))


def clone_token(here: Worktree) -> str:
    return gitfiles.read(_token_file(here.common))


def token(here: Worktree, seat: str) -> str:
    return f"{worktree_token(here)}:{seat}" if seat else ""


def make_tokens(here: Worktree, write: Callable[[str, str], None]) -> None:
    """Give the clone and this worktree their tokens. The caller holds the ledger's lock."""
    if not clone_token(here):
        write(_token_file(here.common), os.urandom(4).hex())
    if not worktree_token(here):
        write(_token_file(here.gitdir), f"{clone_token(here)}.{os.urandom(4).hex()}")


def remember(here: Worktree, who: Identity, write: Callable[[str, str], None]) -> None:
    """Keep the name for this seat, so that it stays when a suffix is no longer needed."""
    joined = who.seat == "joined"
    path = _joined_file(here) if joined else _seat_file(here, who.seat)
    text = f"{who.name} {who.role}" if joined else who.name
    if who.seat and gitfiles.read(path) != text:
        write(path, text)


def _seat(here: Worktree, env: Mapping[str, str]) -> tuple[str, str, str, str]:
    """The seat, the name that it would like, where that comes from, and its role."""
    if here.is_linked:
        return "worktree", here.name, "the worktree's name", "agent"
    if name := runtime(env):
        return name, name, "the agent runtime", "agent"
    user = env.get("USER") or env.get("LOGNAME") or _login()
    return f"user-{_sanitised(user).lower()}", user, "$USER", "human"


def _login() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return ""


def _sanitised(wanted: str) -> str:
    kept = "".join(character if is_name("x" + character) else "-" for character in wanted)
    return kept.strip("._-")[:58] or "agent"


# These sit in the worktree's own git directory, which git deletes with the worktree.
def _token_file(gitdir: str) -> str:
    return f"{gitdir}/ensemble-identity/token"


def _joined_file(here: Worktree) -> str:
    return _seat_file(here, "joined")


def _seat_file(here: Worktree, seat: str) -> str:
    return f"{here.gitdir}/ensemble-identity/{seat}"
