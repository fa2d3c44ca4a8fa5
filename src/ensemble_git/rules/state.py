"""The ledger's live state: typed access to the files of one tree."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from ensemble_git.errors import Damaged, TooNew
from ensemble_git.rules import codec, layout, patterns, times
from ensemble_git.rules.records import TOUCHED, Agent, Claim, Due, Header, Message, Note, Waiter
from ensemble_git.rules.settings import Settings

R = TypeVar("R")
_FOLDER_SIZE = 64


class Files(Protocol):
    """A tree that can be edited in memory. Directories end in "/", and exist while not empty."""

    def read(self, path: str) -> bytes | None: ...
    def write(self, path: str, data: bytes) -> None: ...
    def remove(self, path: str) -> None: ...
    def names(self, directory: str, containing: str = "") -> list[str]: ...
    def search(self, directory: str, containing: str = "") -> list[str]:
        """Paths of the files in `directory`'s subdirectories whose names contain the text."""


def too_new(version: int) -> TooNew:
    return TooNew(
        f"this ledger has format {version}, and this ensemble-git reads up to {layout.FORMAT}",
        "upgrade ensemble-git",
    )


class Table:
    def __init__(self, files: Files) -> None:
        self.files = files

    def find(self, kind: type[R], path: str) -> R | None:
        data = self.files.read(path)
        return None if data is None else codec.from_file(kind, data)

    def load(self, kind: type[R], path: str) -> R:
        record = self.find(kind, path)
        if record is None:
            raise Damaged(f"the ledger lacks {path}", "run `ensemble doctor --full`")
        return record

    def save(self, path: str, record: object) -> None:
        self.files.write(path, codec.to_file(record))

    @property
    def due(self) -> Due:
        return self.find(Due, layout.DUE) or Due()

    def _place(self, directory: str, position: int) -> str:
        """How the name of the next file in an ordered table starts."""
        folders = [directory + name for name in self.files.names(directory)]
        return self._folder(folders, f"{directory}{position:09}/") + f"{position:09}"

    def _folder(self, folders: list[str], fresh: str) -> str:
        """Files are appended to the last folder until it is full, which keeps them in order."""
        return (
            folders[-1] if folders and len(self.files.names(folders[-1])) < _FOLDER_SIZE else fresh
        )


class Agents(Table):
    def get(self, name: str) -> Agent | None:
        return self.find(Agent, layout.agent_file(name))

    def all(self) -> list[Agent]:
        agents = [self.load(Agent, path) for path in self.files.search(layout.AGENTS)]
        return sorted(agents, key=lambda agent: agent.name.lower())

    def put(self, agent: Agent) -> None:
        self.save(layout.agent_file(agent.name), agent)

    def remove(self, name: str) -> None:
        self.files.remove(layout.agent_file(name))


class Claims(Table):
    def all(self) -> list[Claim]:
        return self._load(self.files.search(layout.CLAIMS))

    def of(self, holder: str) -> list[Claim]:
        return self._load(self.files.search(layout.CLAIMS, f"@{layout.owner(holder)}@"))

    def anchored(self, anchor: str) -> list[Claim]:
        return self._load(layout.claim_files(self.files, anchor))

    def on(self, path: str) -> list[Claim]:
        """The claims on exactly this path, in any spelling."""
        key = patterns.key(path)
        return [c for c in self.anchored(patterns.anchor(path)) if patterns.key(c.path) == key]

    def get(self, path: str, claim_id: str) -> Claim | None:
        return next((claim for claim in self.on(path) if claim.id == claim_id), None)

    def near(self, path: str) -> list[Claim]:
        """All that can overlap `path`: the claims filed above it, at it and inside it."""
        anchor = patterns.anchor(path)
        paths = set(self.files.search(layout.CLAIMS, layout.slug_below(anchor)))
        for above in patterns.anchors_above(anchor):
            paths.update(layout.claim_files(self.files, above))
        return self._load(sorted(paths))

    def blocking(self, claim: Claim) -> list[Claim]:
        return [other for other in self.near(claim.path) if claim.conflicts_with(other)]

    def put(self, claim: Claim) -> None:
        self.save(self._file(claim), claim)
        due = self.due
        if claim.expires and not "" < due.claims <= claim.expires:
            self.save(layout.DUE, due._replace(claims=claim.expires))

    def remove(self, claim: Claim) -> None:
        self.files.remove(self._file(claim))

    def _file(self, claim: Claim) -> str:
        return layout.claim_file(
            patterns.anchor(claim.path), claim.holder, claim.id, claim.mode == TOUCHED
        )

    def _load(self, paths: list[str]) -> list[Claim]:
        return [self.load(Claim, path) for path in paths]


class Queue(Table):
    def all(self) -> list[Waiter]:
        """First come first."""
        return [self.load(Waiter, path) for path in self.files.search(layout.QUEUE)]

    def get(self, waiter_id: str) -> Waiter | None:
        return next((self.load(Waiter, path) for path in self._files(waiter_id)), None)

    def put(self, waiter: Waiter, position: int) -> None:
        paths = self._files(waiter.id) or [
            f"{self._place(layout.QUEUE, position)}@{waiter.id}.json"
        ]
        self.save(paths[0], waiter)

    def remove(self, waiter_id: str) -> None:
        for path in self._files(waiter_id):
            self.files.remove(path)

    def _files(self, waiter_id: str) -> list[str]:
        return self.files.search(layout.QUEUE, f"@{waiter_id}.json")


class Mail(Table):
    """Retained mail. A file's name holds its read state, so marking it writes no new file."""

    def paths(self, name: str, containing: str = "") -> list[str]:
        return layout.mail_files(self.files, name, containing)

    def message(self, path: str) -> Message:
        return self.load(Message, path)

    def deliver(self, message: Message, position: int, state: str = layout.UNREAD) -> None:
        directory, start = layout.mailbox(message.to)
        folders = layout.mail_folders(self.files, message.to)
        folder = self._folder(folders, f"{directory}{start}{position:09}/")
        kind = "halt" if message.verb == "halt" else message.type
        name = layout.mail_name(position, message.id, kind, message.sender, state)
        self.save(folder + name, message)

    def of_kind(self, name: str, kind: str) -> list[str]:
        # The text alone would also match a sender of that name.
        return [p for p in self.paths(name, f"@{kind}@") if layout.mail_fields(p)[2] == kind]

    def paths_of(self, name: str, ids: Sequence[str]) -> list[str]:
        wanted, paths = set(ids), self.paths(name, f"@{ids[0]}@" if len(ids) == 1 else "")
        return [path for path in paths if layout.mail_id(path) in wanted]

    def mark(self, name: str, ids: tuple[str, ...], state: str | None) -> int:
        """Give messages a read state, or clear them with None. Returns how many were there."""
        paths = self.paths_of(name, ids)
        for path in paths:
            data = self.files.read(path) if state else None
            self.files.remove(path)
            if data:
                self.files.write(f"{path.rpartition('@')[0]}@{state}.json", data)
        return len(paths)


class Requests(Table):
    """Open requests, one file for each recipient, oldest first."""

    def paths(self, containing: str = "") -> list[str]:
        return self.files.search(layout.REQUESTS, containing)

    def matching(self, containing: str) -> list[Message]:
        return [self.load(Message, path) for path in self.paths(containing)]

    def with_id(self, message_id: str) -> list[Message]:
        return self.matching(f"@{message_id}@")

    def paths_to(self, name: str, status: str = "") -> list[str]:
        return self.paths(self._to(name) + status)

    def to(self, name: str) -> list[Message]:
        return self.matching(self._to(name))

    def linked_to_any(self, ids: list[str]) -> list[Message]:
        """The requests that were sent `--for` or `--after` one of these."""
        tags = {layout.link(one)[1:] for one in ids}
        paths = self.paths(layout.link(ids[0]) if len(ids) == 1 else "@on=") if ids else []
        tagged = (path for path in paths if tags & set(path.removesuffix(".json").split("@")))
        found = (self.load(Message, path) for path in tagged)
        return [request for request in found if request.about in ids or request.after in ids]

    def timed(self) -> list[Message]:
        return self.matching("@timed")

    def get(self, message_id: str, to: str) -> Message | None:
        return next(iter(self.matching(f"@{message_id}{self._to(to)}")), None)

    def add(self, request: Message, position: int) -> None:
        self._put(self._place(layout.REQUESTS, position), request)
        due = self.due
        if request.alarm and not "" < due.requests <= request.alarm:
            self.save(layout.DUE, due._replace(requests=request.alarm))

    def replace(self, old: Message, new: Message) -> None:
        """A closed request leaves the tree. An open one keeps its place in the order."""
        (path,) = self.paths(f"@{old.id}{self._to(old.to)}")
        self.files.remove(path)
        if new.is_open:
            self._put(path.partition("@")[0], new)
        alarm = new.alarm if new.is_open else ""
        due = self.due
        if alarm != old.alarm and (alarm or old.alarm == due.requests):
            earliest = min((request.alarm for request in self.timed()), default="")
            self.save(layout.DUE, due._replace(requests=earliest))

    def _put(self, place: str, request: Message) -> None:
        tags = "".join(layout.link(other) for other in (request.about, request.after) if other)
        tags += "@timed" if request.alarm else ""
        name = f"{request.id}{self._to(request.to)}{request.status}{tags}"
        self.save(f"{place}@{name}.json", request)

    def _to(self, name: str) -> str:
        return f"@to={layout.owner(name)}@"


class Board(Table):
    """Notes are numbered from 1, so the last one's name tells how many there are."""

    def add(self, note: Note) -> None:
        self.save(layout.note_file(self.count() + 1), note)

    def count(self) -> int:
        path = layout.BOARD
        while path.endswith("/") and (names := self.files.names(path)):
            path += names[-1]
        return 0 if path.endswith("/") else int(path[-len("000000001.json") : -len(".json")])

    def latest(self, limit: int) -> list[Note]:
        """Oldest first. A limit of 0 means all."""
        count = self.count()
        numbers = range(max(0, count - limit) if limit > 0 else 0, count)
        return [self.load(Note, layout.note_file(number + 1)) for number in numbers]


class State(Table):
    def __init__(self, files: Files) -> None:
        super().__init__(files)
        self.agents = Agents(files)
        self.claims = Claims(files)
        self.queue = Queue(files)
        self.mail = Mail(files)
        self.requests = Requests(files)
        self.board = Board(files)

    @property
    def settings(self) -> Settings:
        header = self.find(Header, layout.HEADER)
        return codec.typed(Settings, header.settings) if header else Settings()

    @property
    def config(self) -> str:
        return (self.files.read(layout.CONFIG) or b"").decode(errors="replace")

    def has_lapsed(self, claim: Claim, now: str, clone: str) -> bool:
        """A lease timed by another machine's clock gets the allowed skew on top."""
        if not claim.expires or claim.expires > now:
            return False
        skew = 0 if clone and claim.clock == clone else times.duration(self.settings.clock_skew)
        return times.later(claim.expires, skew) <= now
