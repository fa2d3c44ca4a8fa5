"""Writing a folder's entries to the ledger, a chunk at a time. Stopping between two is safe."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable
from functools import partial

from ensemble_git.errors import LedgerUnavailable
from ensemble_git.importer.carry import WITHOUT_EFFECT, Carrier
from ensemble_git.importer.entries import ID_PREFIX, Entry
from ensemble_git.importer.plan import RETRY
from ensemble_git.rules import engine
from ensemble_git.rules.events import Event
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Actor, Lookups, Turn
from ensemble_git.store import history, upkeep
from ensemble_git.store.branch import Store
from ensemble_git.store.transaction import Transaction

CHUNK = 4000  # other writers wait for one chunk at most


class Run:
    def __init__(self, store: Store, lookups: Lookups, carrier: Carrier) -> None:
        self.added: Counter[str] = Counter()
        self._store, self._lookups, self._carrier = store, lookups, carrier
        self._scanned = store.tip().commit
        self._actions = self._imported(self._scanned, b"")  # of the ledger's imported events

    def count_present(self, entries: Iterable[Entry]) -> int:
        return sum(entry.id in self._actions for entry in entries)

    def write(self, entries: deque[Entry], progress: Callable[[int, int], None]) -> None:
        """Uses up `entries`: the memory of those that are written serves the next chunks."""
        waiting = deque(entry for entry in entries if entry.id not in self._actions)
        entries.clear()
        total, problems = len(waiting), self._carrier.problems
        with upkeep.merging_aside(self._store) as merge_packs:
            while waiting:
                progress(total - len(waiting), total)
                chunk = [waiting.popleft() for _ in range(min(CHUNK, len(waiting)))]
                work = partial(self._chunk, chunk, len(problems))
                self._scanned, found, added = self._store.write(work)
                self._actions |= found
                self.added.update(added)
                merge_packs()
        progress(total, total)

    def rehearse(self, entries: deque[Entry], progress: Callable[[int, int], None]) -> None:
        """Decide everything on one draft, which is then thrown away."""
        state, position = self._store.state(), self._store.tip().position
        for done, entry in enumerate(entries, 1):
            if event := self._decide(state, position + done, entry, {}):
                self._actions[event.id] = event.action
                self.added[event.action] += 1
            progress(done, len(entries))

    def _chunk(
        self, entries: list[Entry], reported: int, transaction: Transaction
    ) -> tuple[bytes, dict[str, str], list[str]]:
        """The new tip, the imported events up to it, and the actions of those that this added.

        They count only once it is published: it may stand on other writers' unpublished commits.
        """
        if transaction.trouble:
            from ensemble_git.store.remote.link import needed

            raise needed(transaction.trouble)
        del self._carrier.problems[reported:]  # of an attempt that lost a race
        # Another import may be running beside this one.
        found, added = self._imported(transaction.base.commit, self._scanned), []
        state = transaction.draft()
        for entry in entries:
            if event := self._decide(state, transaction.tip.position + 1, entry, found):
                transaction.commit(state, event)
                found[event.id] = event.action
                added.append(event.action)
            else:
                state = transaction.draft()
        return transaction.tip.commit, found, added

    def _decide(
        self, state: State, position: int, entry: Entry, recent: dict[str, str]
    ) -> Event | None:
        if entry.id in recent or entry.id in self._actions:
            return None
        if entry.action == RETRY:
            first_try = recent.get(entry.earlier) or self._actions.get(entry.earlier)
            if first_try != WITHOUT_EFFECT:
                return None
        known = state.agents.get(entry.agent)
        if entry.messages and entry.action != "retire" and known is None:
            return None  # it has no mail to mark, and is not to be brought back for that
        name = known.name if known else entry.agent
        draft = Event(entry.id, position, entry.time, name, WITHOUT_EFFECT)
        # As no arbiter, the turn lets nothing lapse or fall overdue by the entry's clock.
        turn = Turn(state, draft, Actor(name), self._lookups, arbiter=False)
        return engine.decide(turn, partial(self._carrier.carry, entry=entry))[0]

    def _imported(self, tip: bytes, stop: bytes) -> dict[str, str]:
        actions, cut = {}, history.boundary(self._store.objects)
        for commit in history.everything(self._store.objects, tip):
            if commit.oid == stop:
                break
            if commit.oid in cut and commit.parents:
                raise LedgerUnavailable(
                    "this clone lacks the ledger's past, so it cannot tell what was imported",
                    "run `git fetch --unshallow`",
                )
            if (event_id := commit.trailer("Event")).startswith(ID_PREFIX):
                actions[event_id] = sys.intern(commit.trailer("Action"))
        return actions
