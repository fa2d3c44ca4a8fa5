"""The two halves of every operation: decide an event, and apply one."""

from collections.abc import Callable
from typing import TypeVar

from ensemble_git.rules import agents, founding, layout, leases, queues, requests
from ensemble_git.rules import board as board  # defines steps
from ensemble_git.rules import kept as kept  # defines steps
from ensemble_git.rules.events import Event, Overtaken
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn

T = TypeVar("T")


def decide(turn: Turn, operation: Callable[[Turn], T]) -> tuple[Event | None, T]:
    """Run `operation` amid the upkeep that a daemon would otherwise do.

    The turn's state ends up with the event applied. With no event, it is to be thrown away.
    """
    agents.arrive(turn)
    arrival = len(turn.steps)
    if turn.arbiter:
        leases.lapse(turn)
        leases.extend(turn)
        queues.grant(turn)
    before = len(turn.steps)
    turn.begin_operation()
    result = operation(turn)
    if turn.arbiter:
        if len(turn.steps) > before:
            queues.grant(turn)
        requests.report_late(turn)
    if not turn.event.subject:
        if len(turn.steps) == arrival and not leases.is_stale(turn):
            return None, result
        turn.describe("tick", leases.upkeep_sentence(turn.steps[arrival:]))
    event = turn.event._replace(steps=tuple(turn.steps))
    _settle(turn.state, event)
    return event, result


def apply(state: State, event: Event) -> None:
    if state.files.read(layout.HEADER) is None and not event.steps_of(founding.Init):
        raise Overtaken("the first event does not start a ledger")
    for step in event.steps:
        step.apply(state, event)
    _settle(state, event)


def _settle(state: State, event: Event) -> None:
    agents.note_activity(state, event)
    leases.reschedule(state, event)
