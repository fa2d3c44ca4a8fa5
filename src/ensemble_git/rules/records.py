"""What the tree holds. An empty string means "none" for every optional field."""

from typing import Annotated, Any, NamedTuple

from ensemble_git.rules import patterns
from ensemble_git.rules.values import (
    Body,
    CommitId,
    Id,
    Line,
    Name,
    Pattern,
    Recipient,
    Time,
    one_of,
)

ROLES = ("agent", "lead", "human")
EXCLUSIVE, SHARED, TOUCHED = "exclusive", "shared", "touched"
SEND_TYPES = ("note", "handoff", "question", "result", "ack")
REQUEST_TYPES = ("handoff", "question", "ping")
PING_VERBS = ("review", "run-qa", "fetch", "sync", "halt")
LIVE_STATUSES = ("open", "acked", "held")
CLOSED_STATUSES = ("done", "nacked", "blocked", "cancelled", "returned")

check_role = one_of("role", *ROLES)
Role = Annotated[str, check_role]
Mode = Annotated[str, one_of("mode", EXCLUSIVE, SHARED, TOUCHED)]
MessageType = Annotated[str, one_of("type", *SEND_TYPES, "ping", "notice")]
Verb = Annotated[str, one_of("verb", *PING_VERBS)]
Status = Annotated[str, one_of("status", *LIVE_STATUSES, *CLOSED_STATUSES)]


class Header(NamedTuple):
    format: int
    settings: dict[str, Any]


class Due(NamedTuple):
    """When a write next has to look for lapsed claims (no later than this) and late requests."""

    claims: Time = ""
    requests: Time = ""


class Agent(NamedTuple):
    name: Name
    role: Role
    since: Time
    active: Time  # to the minute, so that a burst of writes leaves this record alone
    last_read: Time = ""
    token: Line = ""  # the worktree and seat that the name is bound to
    branch: Line = ""
    renew_at: Time = ""  # no lease of this agent is half gone before this


class Claim(NamedTuple):
    id: Id
    path: Pattern
    holder: Name
    since: Time
    mode: Mode = EXCLUSIVE
    files_only: bool = False  # covers what it matches, and nothing below that
    exempt: bool = False  # one unguarded file, named outright: wider claims do not cover it
    automatic: bool = False
    reason: Body = ""
    ttl: int = 0
    expires: Time = ""
    clock: Line = ""  # the clone whose clock set `expires`
    branches: tuple[Line, ...] = ()
    base: CommitId = ""  # where the holder's branch stood when the claim was made
    worktree: Line = ""
    previous_holder: Name = ""
    previous_since: Time = ""

    @property
    def clone(self) -> str:
        """The clone that its holder works in."""
        return self.worktree.partition(".")[0]

    def held_by(self, name: str) -> bool:
        return self.holder.lower() == name.lower()

    def overlap(self, other: "Claim") -> str | None:
        """A path that both cover."""
        if (self.exempt or other.exempt) and patterns.key(self.path) != patterns.key(other.path):
            return None
        common = patterns.overlap(self.path, self.files_only, other.path, other.files_only)
        spelled = (claim.path for claim in (self, other) if patterns.key(claim.path) == common)
        return next(spelled, common)

    def conflicts_with(self, other: "Claim") -> bool:
        modes = (self.mode, other.mode)
        if self.held_by(other.holder) or TOUCHED in modes or EXCLUSIVE not in modes:
            return False
        return self.overlap(other) is not None


class Waiter(NamedTuple):
    """A place in the queue, for claims that are granted together or not at all."""

    id: Id
    agent: Name
    since: Time
    claims: tuple[Claim, ...]
    deadlocked: bool = False


class Note(NamedTuple):
    id: Id
    time: Time
    agent: Name
    body: Body
    about: Id = ""


class Act(NamedTuple):
    """One thing that somebody did to a message."""

    action: Line
    time: Time
    agent: Name
    body: Body = ""
    reply: Id = ""
    reply_type: MessageType = ""


class Message(NamedTuple):
    """A message as one of its recipients has it. While its status is live it is a request."""

    id: Id
    time: Time
    sender: Name
    to: Recipient
    type: MessageType
    status: Status
    body: Body = ""
    reply_to: Id = ""
    about: Id = ""
    after: Id = ""
    verb: Verb = ""
    reference: Line = ""
    from_human: bool = False
    automatic: bool = False  # the ledger wrote it, to report an event
    outcome: Status = ""  # what became of the request that an automatic reply is about
    paths: tuple[Pattern, ...] = ()  # claims that go with the work
    ack_by: Time = ""
    due: Time = ""
    remind_at: Time = ""
    overdue: bool = False  # and reported
    digest: Line = ""  # of a keyed message's content
    acts: tuple[Act, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.status in LIVE_STATUSES

    @property
    def deadline(self) -> str:
        """The earliest limit that the recipient has yet to meet."""
        limits = (self.ack_by if self.status == "open" else "", self.due)
        return min(filter(None, limits), default="") if self.is_open else ""

    @property
    def alarm(self) -> str:
        """When something about this request next has to be reported."""
        return min(
            filter(None, ("" if self.overdue else self.deadline, self.remind_at)), default=""
        )
