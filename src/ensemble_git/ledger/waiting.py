"""What is pending, and blocking until something happens."""

import contextlib
import time
from collections.abc import Iterator

from ensemble_git.errors import Busy, Conflict, EnsembleError, RemoteError, TimedOut
from ensemble_git.ledger.audit import Audit, Filter
from ensemble_git.ledger.mail import Mail
from ensemble_git.ledger.requests import Requests
from ensemble_git.rules import queues, times, wake
from ensemble_git.rules.claims import Claimed
from ensemble_git.rules.events import Event
from ensemble_git.rules.records import Message, Waiter
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn
from ensemble_git.rules.wake import Item
from ensemble_git.store import doorbell
from ensemble_git.store.announced import Announced

# Writers ring the doorbell. This finds a change that came without a ring.
_POLL = 1.0


class Waiting(Requests, Mail, Audit):
    def pending(self) -> list[Item]:
        """Unread mail and ready work, with what is overdue by now. Marks and writes nothing."""
        state = self.state()
        if "" < state.due.requests <= self.now():
            state = self._rehearse(lambda turn: turn.state)
        return self._items(state)

    def notice(self) -> str:
        """`pending` as one fixed sentence; "" when nothing is."""
        return wake.notice(self.pending(), self.whoami().name)

    def wait(self, timeout: float | None = None) -> str:
        """Block until something new deserves a wake, and return the notice.

        Raises TimedOut, or Busy when this agent has another waiter.
        """
        me = self.whoami().name
        self.tip()
        busy = Busy(f"another process is waiting for {me}", "let that one wait")
        with self.store.hold(f"waiting/{me.lower()}", 0, busy):
            alarms: list[float] = []
            for state in self.changes(timeout, "nothing new came", alarms):
                items, marks = self._items(state), Announced(self.here.common, me)
                batch = times.duration(state.settings.wake_batch)
                due = wake.wake_time(items, marks.keys, marks.last_wake, batch)
                # A mark from the future means that the clock was set back.
                if due is not None and not due - batch <= self.clock() < due:
                    marks.save({item.key for item in items}, self.clock())
                    return wake.notice(items, me)
                alarms[:] = filter(None, (due, wake.next_deferral(state.files, me, self.clock())))
                if places := queues.of(state, me):
                    alarms.append(self._serve(state, places))
        raise AssertionError

    def wait_for(self, *ids: str, timeout: float | None = None) -> list[Message]:
        """Block until these requests have settled for every recipient, and return the outcomes."""
        found = [copy for typed in ids for copy in self._find(typed)]
        full = list(dict.fromkeys(copy.id for copy in found))
        if len(ids) == 1 and not any(copy.is_open for copy in found):
            return found
        for state in self.changes(timeout, "the requests are still open"):
            if not any(state.requests.paths(f"@{one}@") for one in full):
                break
        return self._history().messages(full)

    def wait_in_queue(
        self, waiter: Waiter, timeout: float | None = None, *, stay: bool = False
    ) -> Claimed:
        """Block until a queued claim is granted. Otherwise leave the queue, or `stay` in it."""
        alarms: list[float] = []
        try:
            for state in self.changes(timeout, f"{queues.paths(waiter)} is still held", alarms):
                place = state.queue.get(waiter.id)
                if place is None:
                    break
                alarms[:] = [self._serve(state, [place])]
        except (EnsembleError, KeyboardInterrupt) as error:
            if isinstance(error, TimedOut):
                place_is = "you keep your place in" if stay else "you have left"
                error.hint = f"{place_is} the queue; {error.hint}"
            if stay or self._write(lambda turn: _leave(turn, waiter)):
                raise
        state = self.state()
        found = (held for claim in waiter.claims for held in state.claims.on(claim.path))
        held = tuple(claim for claim in found if claim.held_by(waiter.agent))
        if len(held) < len(waiter.claims):
            raise Conflict(f"{waiter.agent} was taken out of the queue", "claim the path again")
        return Claimed(held, held[0].since)

    def follow(self, only: Filter = Filter(), *, limit: int = 0) -> Iterator[Event]:
        """The last `limit` events, and then each new one as it comes, for ever."""
        tip, shown = self.tip(), set[str]()
        for event in self.audit(only, limit=limit).rows if limit else ():
            shown.add(event.id)
            yield event
        for _ in self.changes(None, "", upkeep=False):
            events, tip = self.events_after(tip, only)
            yield from (event for event in events if event.id not in shown)

    def changes(
        self,
        timeout: float | None,
        failure: str,
        alarms: list[float] | None = None,
        upkeep: bool = True,
    ) -> Iterator[State]:
        """The state now, and again whenever the ledger moves or one of the `alarms` is reached.

        With `upkeep`, lapses and overdue requests are recorded as they fall due.
        """
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        seen, ring_at = b"", float("inf")
        with doorbell.listening(self.store.local) as sleep:
            while True:
                if self.tip().commit != seen or self.clock() >= ring_at:
                    if upkeep:
                        self._tick_if_due()
                    tip = self.tip()
                    seen, state = tip.commit, self.store.state(tip)
                    yield state
                    ring_at = min([*(alarms or ()), self._next_upkeep(state, upkeep)])
                if time.monotonic() >= deadline:
                    raise TimedOut(
                        f"{failure} after {timeout:g} s", "wait again, or go on with other work"
                    )
                sleep(min(_POLL, deadline - time.monotonic(), ring_at - self.clock()))

    def _serve(self, state: State, places: list[Waiter]) -> float:
        """A merge can finish the claim in the way without moving the ledger. When to look again."""
        wanted = tuple(claim for place in places for claim in place.claims)
        if any(map(self._history().why_finished, queues.holders_blocking(state, wanted))):
            with contextlib.suppress(RemoteError):
                self.tick()
        return self.clock() + 3 * _POLL

    def _next_upkeep(self, state: State, wanted: bool) -> float:
        now = self.clock()
        instants = [times.epoch(due) for due in state.due if due and wanted]
        # One that has passed is waiting out another machine's clock.
        return min((at if at > now else now + _POLL for at in instants), default=float("inf"))

    def _items(self, state: State) -> list[Item]:
        who = self._identify(state)
        return wake.pending(state.files, who.name, self.clock(), who.role != "human")


def _leave(turn: Turn, waiter: Waiter) -> bool:
    """False when the claim was granted at the last moment."""
    if turn.state.queue.get(waiter.id) is None:
        return False
    queues.leave(turn, [waiter])
    return True
