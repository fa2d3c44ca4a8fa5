"""One agent's turn: all that a decision may read, and the steps that it has taken so far."""

from hashlib import sha256
from typing import NamedTuple, Protocol

from ensemble_git.errors import InvalidInput
from ensemble_git.rules import secrets, text
from ensemble_git.rules.events import Event, Step
from ensemble_git.rules.records import Claim, Message
from ensemble_git.rules.state import State


class Actor(NamedTuple):
    """Who acts, and from where."""

    name: str
    role: str = "agent"  # used only when the name is new
    token: str = ""  # set when the name belongs to this worktree
    worktree: str = ""
    branch: str = ""
    head: str = ""

    @property
    def clone(self) -> str:
        return self.worktree.partition(".")[0]


class Lookups(Protocol):
    """What a decision may ask of history and of the project. `apply` never does."""

    def finished_messages(self, id_prefix: str) -> list[Message]: ...

    def pings_since(self, agent: str, since: str) -> list[Event]: ...

    def last_loss(self, agent: str, path: str) -> Event | None:
        """The event that last ended this agent's claim on the path."""

    def why_finished(self, claim: Claim) -> str:
        """`landed` or `vanished` when the claim protects no work any more, else ""."""

    def worktree_names(self) -> list[str]:
        """The linked worktrees here: each is an agent, even before its first write."""

    def is_gone(self, worktree: str) -> bool:
        """Whether this token's worktree was on this machine and is no more."""

    def is_shared(self) -> bool:
        """Whether other clones write to this ledger too."""


class Turn:
    def __init__(
        self, state: State, draft: Event, actor: Actor, lookups: Lookups, arbiter: bool = True
    ) -> None:
        self.state = state
        self.actor = actor
        self.lookups = lookups
        self.arbiter = arbiter  # False while the remote is out of reach: nobody gains or loses
        self.event = draft
        self.agent = draft.agent
        self.now = draft.time
        self.steps: list[Step] = []
        self.warnings: list[str] = []
        self._scope, self._ids = "upkeep", 0

    def do(self, step: Step) -> None:
        """Take a step, so that the rest of the decision sees its effect."""
        step.apply(self.state, self.event)
        self.steps.append(step)

    def describe(self, action: str, sentence: str, body: str = "") -> None:
        """Name the operation. A turn that describes nothing changes nothing of its own."""
        subject = f"{self.agent} {text.excerpt(sentence, 200)}"
        subject += f": {text.excerpt(body)}" if body.strip() else ""
        self.event = self.event._replace(action=action, subject=subject, body=body)

    def begin_operation(self) -> None:
        """The operation's ids must not depend on the upkeep, which a retry may not repeat."""
        self._scope, self._ids = "operation", 0

    def new_id(self, prefix: str) -> str:
        """Derived from the event's id, so a retry makes the same ones."""
        self._ids += 1
        return f"{prefix}_{digest(self.event.id, self._scope, str(self._ids))}"

    def role_of(self, name: str) -> str:
        agent = self.state.agents.get(name)
        return agent.role if agent else ""


def digest(*parts: str) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:16]


def check_text(
    body: str, what: str, allow_secret: bool, *, required: bool = True, limit: int = text.BODY_LIMIT
) -> None:
    text.check_size(body, what, limit)
    if required and not body.strip():
        raise InvalidInput(f"the {what} is empty", "give it as arguments, or as `-` for stdin")
    if not allow_secret:
        secrets.refuse_secrets(body)
