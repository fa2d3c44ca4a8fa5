"""Finding messages, and the reader's side of mail: marking and deferring."""

from typing import NamedTuple

from ensemble_git.errors import InvalidInput
from ensemble_git.rules import layout, text, times
from ensemble_git.rules.events import Event, Overtaken, step
from ensemble_git.rules.records import Message
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Lookups, Turn
from ensemble_git.rules.values import Id, Time

_SHORTEST_PREFIX = len("msg_") + 4


@step
class Mark(NamedTuple):
    """The agent has been shown exactly these messages."""

    ids: tuple[Id, ...]
    clear: bool = False

    def apply(self, state: State, event: Event) -> None:
        state.mail.mark(event.agent, self.ids, None if self.clear else layout.READ)
        if agent := state.agents.get(event.agent):
            state.agents.put(agent._replace(last_read=event.time))


@step
class Defer(NamedTuple):
    id: Id
    until: Time

    def apply(self, state: State, event: Event) -> None:
        hidden = f"{layout.DEFERRED}{-int(-times.epoch(self.until) // 1)}"
        if not state.mail.mark(event.agent, (self.id,), hidden):
            request = state.requests.get(self.id, event.agent)
            if request is None:
                raise Overtaken(f"{self.id} is no longer waiting for {event.agent}")
            state.mail.deliver(request, event.position, hidden)


def find(state: State, lookups: Lookups, typed: str) -> list[Message]:
    """Each recipient's copy of the one message whose id is `typed`, or starts with it."""
    prefix = typed if typed.startswith("msg_") else "msg_" + typed
    hint = "list the open ones with `ensemble messages --open`"
    if len(prefix) < _SHORTEST_PREFIX or not layout.is_name("x" + prefix[4:67]) or len(prefix) > 68:
        raise InvalidInput(f"{text.quoted(typed)} is not a message id, nor 4 of its digits", hint)
    if copies := state.requests.with_id(prefix):
        return copies
    copies = state.requests.matching(f"@{prefix}")
    live = {copy.id for copy in copies}
    copies += [copy for copy in lookups.finished_messages(prefix) if copy.id not in live]
    copies = [copy for copy in copies if copy.id == prefix] or copies
    ids = sorted({copy.id for copy in copies if copy.id.startswith(prefix)})
    if not ids:
        raise InvalidInput(f"there is no message {typed}", hint)
    if len(ids) > 1:
        raise InvalidInput(f"{typed} could be {text.listing(ids)}", "give more of the id")
    return [copy for copy in copies if copy.id == ids[0]]


def check_free_text(turn: Turn, readers: list[str] | None) -> None:
    """Under `free_text: humans`, agents write only to people. None stands for everyone."""
    if turn.state.settings.free_text == "all" or turn.role_of(turn.agent) == "human":
        return
    others = [name for name in readers or () if name != turn.agent]
    if readers is None or any(turn.role_of(name) != "human" for name in others):
        raise InvalidInput(
            "this ledger restricts agents to pings among themselves (free_text: humans)",
            "commit the work and point to it with `ensemble ping`, or write to @humans",
        )


def mark(turn: Turn, ids: list[str], clear: bool) -> None:
    now = times.epoch(turn.now)
    fields = map(layout.mail_fields, turn.state.mail.paths_of(turn.agent, ids))
    changed = tuple(
        message_id
        for _, message_id, _, _, state in fields
        if layout.is_unread(state, now) or (clear and state == layout.READ)
    )
    if changed:
        turn.do(Mark(changed, clear))
        action, verb = ("inbox_clear", "clears") if clear else ("inbox_read", "reads")
        turn.describe(action, f"{verb} {text.count(len(changed), 'message')}")


def defer(turn: Turn, typed: str, duration: str) -> Defer:
    done = Defer(
        find(turn.state, turn.lookups, typed)[0].id, times.later(turn.now, times.duration(duration))
    )
    request = turn.state.requests.get(done.id, turn.agent)
    retained = turn.state.mail.paths_of(turn.agent, [done.id])
    if not retained and (request is None or request.status == "held"):
        raise InvalidInput(
            f"{done.id} is neither in {turn.agent}'s inbox nor an open request to {turn.agent}",
            "see what waits for you with `ensemble inbox --no-clear`",
        )
    turn.do(done)
    turn.describe("defer", f"defers {done.id} for {duration}")
    return done
