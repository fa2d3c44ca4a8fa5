"""Giving each session a seat, and so a name, that no other live session has."""

import contextlib
import os
import time

from ensemble_git import gitfiles
from ensemble_git.project import discovery, identity, sessions
from ensemble_git.project.discovery import Worktree
from ensemble_git.project.sessions import Session
from ensemble_git.rules.state import State
from ensemble_git.runtimes import processes, quiet, wiring
from ensemble_git.runtimes.call import START, Call
from ensemble_git.runtimes.runtime import Host
from ensemble_git.store import announced, disk, lock

_FORGOTTEN_AFTER = 60 * 86_400


def enter(call: Call, here: Worktree) -> None:
    """Record the session if it is new, or has been resumed."""
    known = sessions.load(here.common, call.key)
    if call.event == START or known is None or known.ended:
        with lock.held(sessions.path(here.common, "lock"), 5):
            _enter(call, here)
            _prune(here.common)
    if call.subagent:
        # Codex gives a subagent's shell and MCP calls an id of their own.
        _link(quiet.subagent_file(call, here), call.key)


def leave(call: Call, here: Worktree) -> None:
    if not call.subagent and (session := sessions.load(here.common, call.key)):
        _end(here.common, session)


def is_live(session: Session | None) -> bool:
    return session is not None and not session.ended and processes.is_alive(session.process)


def neighbours(here: Worktree, state: State) -> set[str]:
    """Who else works in this checkout, in lower case: changes here may be their own."""

    def record(name: str) -> dict[str, str]:
        agent = state.agents.get(name)
        return agent._asdict() if agent else {}

    token = identity.worktree_token(here)
    names = [a.name for a in state.agents.all() if token and a.token.startswith(f"{token}:")]
    folder = sessions.path(here.common, "")
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        session = sessions.load(here.common, name) if name.startswith("process-") else None
        if session and session.gitdir == here.gitdir and is_live(session):
            names.append(session.name or identity.of_session(here, session, record).name)
    return {name.lower() for name in names}


def _enter(call: Call, here: Worktree) -> None:
    common = here.common

    def is_taken(process: str) -> bool:
        last = sessions.load(common, f"process-{process}")
        return is_live(last) and last is not None and last.key != call.key

    host = wiring.runtime(call.runtime).host(call.env, call.cwd, is_taken)
    before = _predecessor(call, here, host)
    if before:
        _end(common, before)
    past = sessions.load(common, call.key) or before
    home = Worktree(past.gitdir, past.top) if past and past.seat else _home(call, here)
    session = Session()
    session.key, session.process = call.key, host.process
    session.gitdir, session.top = home.gitdir, home.top
    session.outer = " ".join(sessions.ids(call.env, call.runtime))
    if call.named or host.name is not None:
        session.inherited = identity.declared(call.env)
        session.name = call.named or host.name or (past.name if past else "")
    if not session.name:
        if not os.path.exists(sessions.era_file(home.gitdir)):
            disk.replace(sessions.era_file(home.gitdir), os.urandom(4).hex())
        session.era = gitfiles.read(sessions.era_file(home.gitdir))
        session.seat = _free_seat(call, home, past.seat if past else "")
        disk.replace(sessions.occupant_file(home.gitdir, session.seat), call.key)
    disk.replace(sessions.path(common, call.key), session.text())
    _link(sessions.path(common, f"process-{host.process}"), call.key)


def _predecessor(call: Call, here: Worktree, host: Host) -> Session | None:
    """The conversation that this one replaces in the same terminal, as after /clear."""
    last = sessions.load(here.common, f"process-{host.process}")
    if last is None or last.key == call.key:
        return None
    if host.is_shared:
        return last if call.source == "clear" and last.gitdir == here.gitdir else None
    return last if host.is_terminal or call.source not in ("", "startup") else None


def _home(call: Call, here: Worktree) -> Worktree:
    """If a subagent is heard of first, its worktree is not its parent's."""
    started_in = call.subagent and call.env.get("CLAUDE_PROJECT_DIR")
    found = discovery.discover(started_in) if started_in else None
    return found if found and found.common == here.common else here


def _free_seat(call: Call, home: Worktree, wanted: str) -> str:
    def is_free(seat: str) -> bool:
        key = gitfiles.read(sessions.occupant_file(home.gitdir, seat))
        occupant = sessions.load(home.common, key) if key not in ("", call.key) else None
        return not (occupant and occupant.seat == seat and is_live(occupant))

    if wanted and is_free(wanted):
        return wanted
    return next(filter(is_free, identity.seats(home, call.runtime)))


def _end(common: str, session: Session) -> None:
    session.ended = "ended"
    disk.replace(sessions.path(common, session.key), session.text())


def _link(path: str, key: str) -> None:
    if os.path.basename(path) != key:
        temporary = f"{path}.{os.getpid()}"
        os.symlink(key, temporary)
        os.rename(temporary, path)


def _prune(common: str) -> None:
    oldest = time.time() - _FORGOTTEN_AFTER
    for folder, part in (
        (sessions.path(common, ""), "-"),
        (announced.directory(common), "@edits-"),
    ):
        with contextlib.suppress(OSError):
            for entry in os.scandir(folder):
                is_old = part in entry.name and entry.stat(follow_symlinks=False).st_mtime < oldest
                if is_old and not is_live(sessions.load(common, entry.name)):
                    os.unlink(entry.path)
