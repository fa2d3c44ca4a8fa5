"""What this machine knows of the agents that it started. None of it is in the ledger."""

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ensemble_git import gitfiles
from ensemble_git.crew.definitions import Role
from ensemble_git.crew.processes import Process
from ensemble_git.errors import Damaged, InvalidInput
from ensemble_git.rules import codec, values
from ensemble_git.store import disk, lock

_LOG_LIMIT = 1024 * 1024
_PATIENCE = 120


class Conversation(NamedTuple):
    id: str
    runtime: str
    started: str
    transcript: str  # the runtime's own file


class Pane(NamedTuple):
    id: str = ""
    server: str = ""


class Run(NamedTuple):
    """One life of a member, from `spawn` or `resume` until its process ends."""

    mark: str
    place: str
    started: str
    conversation: str = ""
    pane: Pane = Pane()
    process: Process = Process()
    watcher: Process = Process()
    turn: Process = Process()  # a headless runtime, while it works
    ends_with: Process = Process()
    interrupted: bool = False
    dismissed: tuple[str, ...] = ()  # what was pending then, and starts no turn
    quiet_until: str = "0"  # the transcript up to this byte says nothing of the present
    stopping: bool = False  # a command is ending it, and sees to its requests
    failure: str = ""  # the runner's last word
    ended: str = ""  # why


class Member(NamedTuple):
    name: values.Name
    parent: str
    role: Role  # as it was approved, with the runtime and model that were chosen
    directory: str
    run: Run
    branch: str = ""  # none when the directory is not ours
    base: str = ""
    allow: tuple[str, ...] = ()
    bypass_permissions: bool = False
    conversations: tuple[Conversation, ...] = ()
    closed: bool = False

    @property
    def conversation(self) -> Conversation | None:
        return next((one for one in self.conversations if one.id == self.run.conversation), None)

    def with_run(self, **changes: object) -> "Member":
        return self._replace(run=self.run._replace(**changes))  # type: ignore[arg-type]


class Roster:
    def __init__(self, common: str) -> None:
        self.common = common
        self._top = f"{common}/ensemble/crew"

    @contextlib.contextmanager
    def locked(self, name: str = "") -> Iterator[None]:
        """The whole crew, for starting and closing; or one member's record."""
        with contextlib.ExitStack() as stack:
            with disk.explained(self.common):
                path = f"{self.folder(name)}/lock" if name else f"{self._top}/.lock"
                stack.enter_context(lock.held(path, _PATIENCE))
            yield

    def watching(self, name: str, timeout: float) -> contextlib.AbstractContextManager[object]:
        """The lock that a member's watcher holds for as long as it lives."""
        return lock.held(f"{self.folder(name)}/watcher", timeout)

    def is_watched(self, name: str) -> bool:
        try:
            with open(f"{self.folder(name)}/watcher", "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def is_running(self, member: Member) -> bool:
        """From inside a sandbox the process cannot be seen, but its watcher's lock can."""
        if member.closed or member.run.ended:
            return False
        return member.run.process.is_alive or self.is_watched(member.name)

    def folder(self, name: str) -> str:
        values.check_name(name)
        return f"{self._top}/{name.lower()}"

    def find(self, name: str) -> Member | None:
        path = f"{self.folder(name)}/member.json"
        try:
            return codec.typed(Member, json.loads(raw)) if (raw := gitfiles.read(path)) else None
        except (InvalidInput, ValueError) as error:
            raise Damaged(f"{path} is malformed: {error}", "delete that file") from None

    def get(self, name: str) -> Member:
        if member := self.find(name):
            return member
        raise InvalidInput(f"{name} is not in the crew", "see who is with `ensemble crew status`")

    def all(self) -> list[Member]:
        names = sorted(os.listdir(self._top)) if os.path.isdir(self._top) else []
        return [member for name in names if name[0] != "." and (member := self.find(name))]

    def put(self, member: Member) -> Member:
        with disk.explained(self.common):
            disk.replace(f"{self.folder(member.name)}/member.json", json.dumps(codec.plain(member)))
        return member

    def change(self, name: str, change: Callable[[Member], Member]) -> Member:
        with self.locked(name):
            return self.put(change(self.get(name)))

    def change_run(self, member: Member, **changes: object) -> Member:
        """Unless another run has taken the place of this one."""
        mark = member.run.mark
        return self.change(
            member.name, lambda m: m.with_run(**changes) if m.run.mark == mark else m
        )

    def forget(self, name: str) -> None:
        shutil.rmtree(self.folder(name), ignore_errors=True)

    def log(self, name: str, words: str) -> None:
        """Append to a member's log, of which two files of 1 MiB are kept."""
        path = f"{self.folder(name)}/log"
        with contextlib.suppress(OSError):
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
                file.write(words[: _LOG_LIMIT // 64].encode(errors="replace") + b"\n")
                is_full = file.tell() > _LOG_LIMIT
            if is_full:
                os.rename(path, f"{path}.old")

    def logged(self, name: str) -> str:
        path = f"{self.folder(name)}/log"
        return "\n".join(filter(None, map(gitfiles.read, (f"{path}.old", path))))
