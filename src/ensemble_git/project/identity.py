"""Who is acting. The quiet hook uses this, so it reads files only.

A worktree gets a random token on its first write. A *seat* is a place in a worktree that has one
agent: a linked worktree has one seat, and the main checkout one for each user and runtime. A
session that finds its seat taken gets a numbered one, and keeps its seat wherever it goes.
"""

from __future__ import annotations

import os

from ensemble_git import gitfiles
from ensemble_git.project import discovery, sessions
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules.layout import is_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping

    Record = Callable[[str], Mapping[str, str]]

NAME_VARIABLES = ("ENSEMBLE_AGENT", "PI_ENSEMBLE_AGENT")
JOINED, WORKTREE = "joined", "worktree"
_RUNTIMES = (*sessions.ID_VARIABLES.items(), ("gemini", "GEMINI_CLI"), ("claude", "CLAUDECODE"))


class Identity:
    """A name, where it came from, and the seat that it is bound to, if any."""

    __slots__ = ("name", "role", "seat", "source")

    def __init__(self, name: str, source: str, role: str = "agent", seat: str = "") -> None:
        self.name = name
        self.source = source
        self.role = role
        self.seat = seat

    def __repr__(self) -> str:
        return f"Identity(name={self.name!r}, source={self.source!r}, role={self.role!r})"


def runtime(env: Mapping[str, str]) -> str:
    """The agent runtime that this process runs under, or ""."""
    found = next((name for name, variable in _RUNTIMES if env.get(variable)), "")
    client = env.get("ENSEMBLE_MCP_CLIENT", "")
    return found or (client and ("pi" if client == "pi" else "mcp"))


def declared(env: Mapping[str, str]) -> str:
    """The name that the environment gives, or ""."""
    return next((env[variable] for variable in NAME_VARIABLES if env.get(variable)), "")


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
    session, name = sessions.current(here.common, env), declared(env)
    variable = NAME_VARIABLES[not env.get(NAME_VARIABLES[0])]
    is_inherited = session is not None and name == session.inherited
    if name and not is_inherited and not _is_another_s(here, name, env, record):
        return Identity(name, variable)
    if session is None:
        seat = _usual_seat(here, runtime(env), env)
        return _joined(here, JOINED, bool(runtime(env))) or _seated(here, seat, env, record)
    if session.name:
        return Identity(session.name, NAME_VARIABLES[0])
    return of_session(here, session, record)


def of_session(here: Worktree, session: sessions.Session, record: Record) -> Identity:
    """Who sits in this session's seat."""
    home = here if session.gitdir == here.gitdir else Worktree(session.gitdir, session.top)
    seat = session.seat
    if seat == JOINED:
        seat = session.key.partition("-")[0]
    who = _joined(home, _joined_seat(session.seat), True) or _seated(home, seat, {}, record)
    # Away from home, as a subagent may be, it binds nothing to the worktree that it is in.
    return who if home is here else Identity(who.name, "this session's checkout", who.role)


def joining(here: Worktree, env: Mapping[str, str], name: str, role: str) -> Identity:
    """What `ensemble join` binds: the worktree, or one of the sessions that share it."""
    session = sessions.current(here.common, env)
    is_seated = session is not None and session.seat and session.gitdir == here.gitdir
    seat = _joined_seat(session.seat) if session and is_seated else JOINED
    return Identity(name, "ensemble join", role, seat)


def seats(here: Worktree, runtime_name: str) -> Iterator[str]:
    """The seats that a new session may take, best first."""
    if not here.is_linked and _joined(here, JOINED, True):
        yield JOINED
    usual, number = _usual_seat(here, runtime_name, {}), 1
    while True:
        yield f"{usual}-{number}" if number > 1 else usual
        number += 1


def _is_another_s(here: Worktree, name: str, env: Mapping[str, str], record: Record) -> bool:
    """Codex's daemon gives every session the environment of whichever one started it."""
    if runtime(env) != "codex" or env.get("ENSEMBLE_CREW") or not is_name(name):
        return False
    if home := record(name).get("token", "").partition(":")[0]:
        return home != worktree_token(here)
    return name != here.name and os.path.isdir(f"{here.common}/worktrees/{name}")


def _joined(here: Worktree, seat: str, is_runtime: bool) -> Identity | None:
    name, _, role = gitfiles.read(_seat_file(here, seat)).partition(" ")
    # A person's name is not handed down to a runtime that they start in their checkout.
    if not is_name(name) or (role == "human" and is_runtime):
        return None
    return Identity(name, "ensemble join", role or "agent", seat)


def _joined_seat(seat: str) -> str:
    return JOINED if seat in (JOINED, WORKTREE) else f"{JOINED}-{seat}"


def _seated(here: Worktree, seat: str, env: Mapping[str, str], record: Record) -> Identity:
    if seat.startswith(WORKTREE):
        base = _sanitised(here.name) + seat.removeprefix(WORKTREE)
        source, role = "the worktree's name", "agent"
    elif seat.startswith("user-"):
        base, source, role = _sanitised(_user(env)), "$USER", "human"
    else:
        base, source, role = seat, "the agent runtime", "agent"
    bound, mine = gitfiles.read(_seat_file(here, seat)), token(here, seat)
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


def last_place(here: Worktree, owner: str) -> str:
    """Where the worktree with this token last wrote from. Empty if this clone never had it."""
    return gitfiles.read(_place_file(here, owner)) if is_name(owner) else ""


def make_tokens(here: Worktree, write: Callable[[str, str], None], is_shared: bool) -> None:
    """Give the clone and this worktree their tokens. The caller holds the ledger's lock."""
    clone = clone_token(here)
    is_copy = _is_copy(here, clone)
    # Only through a remote does a copy meet its original.
    if not clone or (is_copy and is_shared):
        clone, is_copy = os.urandom(4).hex(), False
        write(_token_file(here.common), clone)
    places = {} if is_copy else {clone: here.common}
    if here.is_linked:
        own = worktree_token(here)
        is_copied = last_place(here, own) not in ("", here.directory)
        if not own or (is_copied and not own.startswith(f"{clone}.")):
            write(_token_file(here.gitdir), own := f"{clone}.{os.urandom(4).hex()}")
        places[own] = here.directory
    for owner, place in places.items():
        if last_place(here, owner) != place:
            write(_place_file(here, owner), place)
    discovery.note_top(here, write)


def _is_copy(here: Worktree, clone: str) -> bool:
    """`cp -r` takes the token along, and unlike `mv` leaves it behind too."""
    before = last_place(here, clone)
    if before in ("", here.common) or not os.access(_token_file(before), os.R_OK):
        return False
    return gitfiles.read(_token_file(before)) == clone and not os.path.samefile(before, here.common)


def remember(here: Worktree, who: Identity, write: Callable[[str, str], None]) -> None:
    """Keep the name for this seat, so that it stays when a suffix is no longer needed."""
    path = _seat_file(here, who.seat)
    text = f"{who.name} {who.role}" if who.seat.startswith(JOINED) else who.name
    if who.seat and gitfiles.read(path) != text:
        write(path, text)


def _usual_seat(here: Worktree, runtime_name: str, env: Mapping[str, str]) -> str:
    if here.is_linked:
        return WORKTREE
    return runtime_name or f"user-{_sanitised(_user(env)).lower()}"


def _user(env: Mapping[str, str]) -> str:
    return env.get("USER") or env.get("LOGNAME") or _login()


def _login() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return ""


def _sanitised(wanted: str) -> str:
    kept = "".join(character if is_name("x" + character) else "-" for character in wanted)
    return kept.strip("._-")[:58] or "agent"


def _place_file(here: Worktree, owner: str) -> str:
    return f"{here.common}/ensemble-identity/places/{owner}"


# These sit in the worktree's own git directory, which git deletes with the worktree.
def _token_file(gitdir: str) -> str:
    return f"{gitdir}/ensemble-identity/token"


def _seat_file(here: Worktree, seat: str) -> str:
    return f"{here.gitdir}/ensemble-identity/{seat}"
