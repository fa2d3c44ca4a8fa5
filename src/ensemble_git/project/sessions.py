"""The sessions that agent runtimes have open on this machine.

A runtime gives its hook, its shell and its MCP server the same session id, and little else. The
hook records who the session is, and the other two look that up. The quiet hook imports this.
"""

from __future__ import annotations

from zlib import crc32

from ensemble_git import gitfiles
from ensemble_git.rules.layout import is_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

# Innermost first, as a guess: a runtime that another one started inherits the outer's variables.
ID_VARIABLES = {
    "codex": "CODEX_THREAD_ID",
    "pi": "PI_SESSION_ID",
    "claude": "CLAUDE_CODE_SESSION_ID",
}
VARIABLES = tuple(ID_VARIABLES.values())
_FIELDS = ("key", "gitdir", "top", "era", "seat", "name", "inherited", "outer", "process", "ended")


class Session:
    """One record. All is empty for a session that is not known."""

    __slots__ = _FIELDS

    key: str
    gitdir: str  # with `top`, the checkout that it started in
    top: str
    era: str  # tells that checkout from a later one of the same name
    seat: str  # there; none if it was given a `name`
    name: str
    inherited: str  # what its processes find in ENSEMBLE_AGENT, which may be another's name
    outer: str  # the ids that it inherited from the sessions around it
    process: str  # the one that it cannot outlive
    ended: str

    def __init__(self, text: str = "") -> None:
        for field, value in zip(_FIELDS, text.split("\0") + [""] * len(_FIELDS), strict=False):
            setattr(self, field, value)

    def text(self) -> str:
        return "\0".join([getattr(self, field) for field in _FIELDS])


def key(runtime: str, session_id: str) -> str:
    """A file name for any id."""
    if not is_name(session_id):
        session_id = f"{crc32(session_id.encode(errors='replace')):08x}"
    return f"{runtime}-{session_id}"


def path(common: str, name: str) -> str:
    return f"{common}/ensemble/sessions/{name}"


def occupant_file(gitdir: str, seat: str) -> str:
    return f"{gitdir}/ensemble-identity/occupants/{seat}"


def era_file(gitdir: str) -> str:
    return f"{gitdir}/ensemble-identity/era"


def load(common: str, name: str) -> Session | None:
    """A session that sat in a removed worktree is forgotten, though git reuses the directory."""
    session = Session(gitfiles.read(path(common, name)))
    is_seated = session.seat and gitfiles.read(era_file(session.gitdir)) == session.era
    return session if session.name or is_seated else None


def ids(env: Mapping[str, str], but: str) -> list[str]:
    return [env[name] for runtime, name in ID_VARIABLES.items() if runtime != but and env.get(name)]


def current(common: str, env: Mapping[str, str]) -> Session | None:
    """The innermost session that a process with this environment belongs to."""
    for runtime, variable in ID_VARIABLES.items():
        session = load(common, key(runtime, env[variable])) if env.get(variable) else None
        if session and all(other in session.outer for other in ids(env, runtime)):
            # Claude Code keeps its MCP servers, with the old id, when it changes conversation.
            if session.ended and runtime == "claude":
                return load(common, f"process-{session.process}") or session
            return session
    return None
