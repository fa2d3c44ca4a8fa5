"""An event is one operation: who did it, when, and the steps that it resolved to.

A step's `apply` reads only the state and the event: no clock, no setting, no default.
It raises Overtaken when the state does not allow it.
"""

from typing import Annotated, NamedTuple, Protocol, TypeVar

from ensemble_git.errors import Conflict
from ensemble_git.rules.state import State
from ensemble_git.rules.values import Body, Id, Line, Name, Time, one_of

ACTIONS = (
    *("init", "config", "repair", "merge", "void", "import", "tick", "join", "retire", "note"),
    *("claim", "claim_update", "release", "renew", "queue", "unqueue", "transfer", "touch", "use"),
    *("send", "ping", "ack", "done", "nack", "blocked", "cancel", "take", "defer"),
    *("inbox_read", "inbox_clear"),
)
check_action = one_of("action", *ACTIONS)


class Overtaken(Conflict):
    """A step does not apply to this state."""


class Step(Protocol):
    """It may also have `mentions()`: the keys under which the local index finds its event."""

    def apply(self, state: State, event: "Event") -> None: ...


S = TypeVar("S", bound=Step)


class Event(NamedTuple):
    id: Id
    position: int  # in the log, from 1. It orders everything; clocks order nothing
    time: Time
    agent: Name
    action: Annotated[str, check_action]
    subject: Line = ""
    body: Body = ""
    steps: tuple[Step, ...] = ()

    @property
    def words(self) -> str:
        """The body, if it is for reading. That of a release holds fingerprints."""
        return "" if self.action == "release" else self.body

    def steps_of(self, kind: type[S]) -> list[S]:
        return [item for item in self.steps if isinstance(item, kind)]

    def mentions(self) -> set[str]:
        keys = {f"by:{self.agent.lower()}", f"action:{self.action}"}
        if self.action == "ping":
            keys.add(f"ping:{self.agent.lower()}")
        for item in self.steps:
            if hasattr(item, "mentions"):
                keys.update(item.mentions())
        return keys


STEPS: dict[str, type[Step]] = {}


def step(kind: type[S]) -> type[S]:
    """Register a step. Its class name is its trailer in the commit."""
    STEPS[kind.__name__] = kind
    return kind
