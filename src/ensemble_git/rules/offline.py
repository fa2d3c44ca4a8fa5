"""Which events can wait for a remote that is out of reach, and what becomes of them later."""

from ensemble_git.rules import text
from ensemble_git.rules.agents import Enrol
from ensemble_git.rules.delivery import CLOSING, Send, Update, notice
from ensemble_git.rules.events import Event, Overtaken, Step
from ensemble_git.rules.holding import Drop, Hold
from ensemble_git.rules.leases import Extend
from ensemble_git.rules.records import TOUCHED
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import digest

_PATIENT = {
    *("note", "send", "ping", "ack", "done", "nack", "blocked", "cancel", "defer"),
    *("inbox_read", "inbox_clear", "release", "unqueue", "touch", "use", "join", "void"),
}


def can_wait(event: Event) -> bool:
    """Whether nobody gains by the event, and only its author gives anything up."""
    return event.action in _PATIENT and not any(_is_contested(s, event) for s in event.steps)


def refitted(event: Event, draft: State) -> Event:
    """The event for a newer state, which is used up. Raises Overtaken if it no longer fits."""
    steps = [_yielding(step, draft) for step in event.steps]
    for step in steps:
        step.apply(draft, event)
    # Work may have been lined up meanwhile behind a request that this event closes.
    closed = {u.id: u.action for u in event.steps_of(Update) if u.action in CLOSING}
    for follower in draft.requests.linked_to_any(list(closed)) if closed else ():
        if follower.status == "held" and follower.after in closed:
            if closed[follower.after] != "done" or follower.paths:
                raise Overtaken(f"{follower.id} had been held behind {follower.after}")
            if not draft.requests.with_id(follower.after):
                steps.append(Update(follower.id, follower.to, "ready"))
    return event._replace(steps=tuple(steps))


def keyed_ids(event: Event) -> set[str]:
    """Two machines can each send the message of one key."""
    return {send.id for send in event.steps_of(Send) if send.digest}


def void(event: Event, state: State, why: str) -> Event:
    """An overtaken event: its id and its text stay on record, and its author is told."""
    said = text.excerpt(event.subject.removeprefix(event.agent), 200)
    words = (
        f'"{event.agent} {said}" ({event.id}) waited for the remote, and by then {why}. '
        "It had no effect: do it again if it still applies."
    )
    told = notice(f"msg_{digest(event.id, 'void')}", event.agent, words)
    steps: tuple[Step, ...] = (*(_yielding(new, state) for new in event.steps_of(Enrol)), told)
    return event._replace(action="void", subject=f"{event.agent} is too late: {said}", steps=steps)


def _yielding(step: Step, state: State) -> Step:
    """A name that another machine has bound meanwhile stays that machine's."""
    if isinstance(step, Enrol) and step.token:
        known = state.agents.get(step.name)
        if known and known.token not in ("", step.token):
            return Enrol(step.name)
    return step


def _is_contested(step: Step, event: Event) -> bool:
    if isinstance(step, Hold):
        return step.claim.mode != TOUCHED
    if isinstance(step, Drop):
        return step.holder.lower() != event.agent.lower()
    return isinstance(step, Extend) and event.action != "touch"
