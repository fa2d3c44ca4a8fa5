"""Retiring an agent: its claims are released, its requests returned and its mail archived."""

from typing import NamedTuple

from ensemble_git.errors import InvalidInput
from ensemble_git.rules import holding, queues, requests
from ensemble_git.rules.agents import Retire
from ensemble_git.rules.events import Event
from ensemble_git.rules.records import Agent
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn, check_text
from ensemble_git.rules.values import check_name


class Retired(NamedTuple):
    agent: str
    by: str
    time: str
    reason: str
    archived: int
    released: tuple[str, ...]

    @classmethod
    def of(cls, event: Event) -> "Retired":
        (done,) = event.steps_of(Retire)
        released = (drop.path for drop in event.steps_of(holding.Drop) if drop.why == "retired")
        return cls(done.name, event.agent, event.time, event.body, done.archived, tuple(released))


def known(state: State, name: str) -> Agent:
    check_name(name)
    agent = state.agents.get(name)
    if agent is None:
        raise InvalidInput(f"there is no agent {name}", "list them with `ensemble agents`")
    return agent


def retire(turn: Turn, name: str, reason: str = "", allow_secret: bool = False) -> Retired:
    check_text(reason, "reason", allow_secret, required=False)
    name = known(turn.state, name).name
    for waiter in queues.of(turn.state, name):
        turn.do(queues.Dequeue(waiter.id))
    for claim in turn.state.claims.of(name):
        holding.drop(turn, claim, "retired")
    # Newest first: returning a request would block those that are held behind it.
    for request in reversed(turn.state.requests.to(name)):
        requests.close(turn, request, "return", f"{name} was retired")
    turn.do(Retire(name, len(turn.state.mail.paths(name))))
    turn.describe("retire", f"retires {name}", reason)
    return Retired.of(turn.event._replace(steps=tuple(turn.steps)))
