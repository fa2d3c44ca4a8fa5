"""Reading and writing with a remote as the arbiter.

Two locks: the remote's queues this clone's transfers, and the ledger's is taken inside it only
to build commits and move refs. So no local agent waits for the network to write to the outbox.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from ensemble_git.errors import (
    Busy,
    Conflict,
    Damaged,
    EnsembleError,
    NothingPending,
    RemoteError,
    TooNew,
)
from ensemble_git.rules import offline, text, times
from ensemble_git.store import commits, disk, history, refs, upkeep, verification
from ensemble_git.store.branch import OUTBOX, Store
from ensemble_git.store.contact import Contact
from ensemble_git.store.remote import outbox, pacing, transport
from ensemble_git.store.remote.transport import Answer, Transport, Unreachable
from ensemble_git.store.transaction import Tip, Transaction
from ensemble_git.store.verification import Damage

T = TypeVar("T")
_PATIENCE = 60.0  # for a turn among the clones
_FUTILE = 3  # failed pushes, with nobody else's in between
_SLOW = 2.0  # after a failure that took this long, writes leave the remote alone for a while
_LONGEST_REST = 120.0
_BULK = 500  # events that get the long deadline


class RemoteDamaged(Damaged):
    """The remote's branch holds something that no event produced."""


class Crowded(Busy):
    """Other writers kept getting there first."""


TROUBLE = (Unreachable, RemoteDamaged, Crowded)


class Link:
    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.name = transport.redacted(name)
        self.transport = Transport(store.common, name, store.ref)

    def exclusive(self, patience: float = _PATIENCE) -> contextlib.AbstractContextManager[object]:
        """Hold the remote's lock. Take it before the ledger's."""
        message = f"other processes here have kept {self.name} busy for {patience:g} s"
        return self.store.hold("remote-lock", patience, Crowded(message, "try again"))

    def refresh(self, only_if_due: bool = False, bulk: bool = False) -> None:
        """Bring the copy up to the remote's tip."""
        self._check_online()
        with self.exclusive(self.transport.deadline + 1 if only_if_due else _PATIENCE):
            # Whoever held the lock may have fetched, or failed to, for all of us.
            contact = Contact(self.store.common)
            is_due = not only_if_due or contact.is_due(contact.read_at, self.store.clock())
            if is_due and self._is_current:
                self.pull(bulk)

    def pull(self, bulk: bool = False) -> Tip:
        """Fetch, verify and follow. The caller holds the remote's lock."""
        with self.noting():
            theirs, damage = self.look(bulk)
            if damage:
                raise self.explain(damage)
            return self.follow(theirs)

    def look(self, bulk: bool = False) -> tuple[bytes, Damage | None]:
        """The remote's tip, and what is wrong with it as a successor to this clone's."""
        ours = self.store.branch_tip().commit
        theirs = self.transport.fetch(ours, bulk)
        return theirs, verification.inspect(self.store.objects, theirs, ours)

    def follow(self, commit: bytes) -> Tip:
        """Move the branch to a verified commit that the remote has."""
        store = self.store
        with store.locked():
            old, tip = store.branch_tip(), Tip.at(store.objects, commit)
            if old == tip and not refs.read(store.common, OUTBOX):
                return tip
            if old != tip and not store.advance(commit, old.commit):
                raise Busy(f"{store.ref} moved meanwhile", "try again")
            outbox.rebase(store, tip)
            store.announce()
        arrival = Transaction(store.objects, old)
        arrival.tip, arrival.events = tip, {commit: commits.read(store.objects, commit).event()}
        upkeep.tidy(store, arrival)
        return tip

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Have the remote accept what `work` commits, or else keep it in the outbox."""
        seed = os.urandom(16)
        try:
            self.check_worth_trying()
            with self.exclusive():
                if self._is_current:
                    self.check_worth_trying()
                    return self._deliver(work, seed)
        except TROUBLE as error:
            with self.store.locked():
                if self._is_current:
                    return self._keep(work, seed, error)
        return self.store.write(work)

    def prepare(self) -> EnsembleError | None:
        """Refresh before a batch, which is decided only once. Returns why that failed."""
        try:
            self.check_worth_trying()
            self.refresh()
        except TROUBLE as error:
            return error
        return None

    def flush(self) -> None:
        """Send the outbox, or raise."""
        with self.exclusive():
            if self._is_current:
                self._deliver(lambda transaction: None, os.urandom(16))

    def check_worth_trying(self) -> None:
        """Raise Unreachable at once where a try would most likely wait for a time-out."""
        self._check_online()
        contact, now = Contact(self.store.common), self.store.clock()
        if not contact.is_due(contact.write_at, now):
            since = times.span(now - contact.tried)
            raise Unreachable(f"{contact.trouble}, as of {since} ago", "run `ensemble sync`")

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        """Record how a transfer went, for every process of this clone."""
        started = time.monotonic()
        try:
            yield
        except (Unreachable, Damaged, TooNew) as error:
            self._note(error, time.monotonic() - started)
            raise
        self._note(None, 0)

    def explain(self, damage: Damage) -> RemoteDamaged:
        error = verification.explain(damage, f"{self.store.ref} on {self.name}")
        hint = error.hint
        if damage.kind == verification.FOREIGN:
            hint = f"rename that branch on {self.name}, or give the ledger {transport.ANOTHER_REF}"
        return RemoteDamaged(error.message, hint, mendable=bool(damage.last_valid))

    @property
    def _is_current(self) -> bool:
        """Sharing may have been switched while this process waited for a lock."""
        return self.store.remote == self.transport.name

    @property
    def _slow(self) -> float:
        return min(_SLOW, self.transport.deadline)

    def _check_online(self) -> None:
        if self.store.offline:
            raise Unreachable(f"{self.name} is not asked from here", "run the command itself")

    def _deliver(self, work: Callable[[Transaction], T], seed: bytes) -> T:
        store, deadline = self.store, time.monotonic() + _PATIENCE
        sent: dict[bytes, T] = {}
        is_fresh, races, futile = False, 0, 0
        time.sleep(pacing.gap_left(Contact(store.common), store.clock()))
        while True:
            try:
                base, head, result = self._decide(work, seed)
            except EnsembleError:
                # A refusal is only as good as the tip that it was decided on.
                if is_fresh or store.branch_tip() == self.pull():
                    raise
                is_fresh = True
                continue
            if head == base:
                if is_fresh or base == self.pull():
                    return result
                is_fresh = True
                continue
            sent[head.commit] = result
            try:
                answer = self._push(head, base, races)
                if answer.outcome == transport.ACCEPTED:
                    return result
                tip = self.pull()
            except Unreachable as error:
                error.details["uncertain"] = True
                raise
            is_fresh = True
            for commit in history.everything(store.objects, tip.commit, base.commit):
                if commit.oid in sent:  # only the answer was lost
                    return sent[commit.oid]
            races, futile = (races + 1, 0) if tip != base else (races, futile + 1)
            if futile and answer.outcome == transport.REFUSED:
                raise self.transport.refused(answer.reason)
            if futile >= _FUTILE:
                raise self.transport.unreachable(answer.reason)
            time.sleep(0.05 * futile)
            if time.monotonic() > deadline:
                raise Crowded(
                    f"other clones kept writing to {self.name} first for {_PATIENCE:g} s",
                    "try again",
                )

    def _decide(self, work: Callable[[Transaction], T], seed: bytes) -> tuple[Tip, Tip, T]:
        """The branch's tip, and the tip with the outbox and `work` on top, saved to disk."""
        store = self.store
        with store.locked():
            base = store.branch_tip()
            with store.begin(outbox.rebase(store, base), seed=seed) as transaction:
                result = work(transaction)
                if transaction.base != base:
                    store.catch_up(transaction)
                with disk.explained(store.common), disk.Staging() as staging:
                    store.save_objects(staging)
        return base, transaction.tip, result

    def _push(self, head: Tip, base: Tip, races: int) -> Answer:
        """Follow the push if it is accepted, and otherwise back off."""
        contact, began, started = Contact(self.store.common), self.store.clock(), time.monotonic()
        is_bulk = head.position - base.position > _BULK
        try:
            answer = self.transport.push(head.commit, base.commit, is_bulk)
        except Unreachable as error:
            self._note(error, time.monotonic() - started)
            raise
        took = time.monotonic() - started
        if answer.outcome == transport.ACCEPTED:
            self.follow(head.commit)
            pacing.won(contact, began, self.store.clock(), took)
            self._note(None, 0, contact)
        elif answer.outcome == transport.UNANSWERED and took >= self._slow:
            # Such as a name that takes long not to resolve: a fetch would only do the same.
            failure = self.transport.unreachable(answer.reason)
            self._note(failure, took)
            raise failure
        elif answer.outcome == transport.RACED:
            pause = pacing.lost(contact, began, took, races)
            self._save(contact)
            time.sleep(pause)
        return answer

    def _keep(self, work: Callable[[Transaction], T], seed: bytes, trouble: EnsembleError) -> T:
        store = self.store
        with store.begin(store.tip(), seed=seed) as transaction:
            transaction.trouble = trouble
            try:
                result = work(transaction)
            except (Conflict, NothingPending) as error:
                raise needed(trouble, f"in the last copy, {error.message}") from None
            if not all(map(offline.can_wait, transaction.events.values())):
                raise needed(trouble)
            if not transaction.events:
                return result
            outbox.add(store, transaction)
        if not store.offline:
            kept = text.count(len(transaction.events), "event")
            advice = f"; {trouble.hint}" if isinstance(trouble, RemoteDamaged) else ""
            store.warn(f"{trouble.message}; {kept} kept here, to go out later{advice}")
        return result

    def _note(
        self, error: EnsembleError | None, took: float, contact: Contact | None = None
    ) -> None:
        contact, now = contact or Contact(self.store.common), self.store.clock()
        tip = self.store.branch_tip()
        rest = max(1.0, times.duration(self.store.state(tip).settings.refresh))
        contact.tried, contact.write_at = now, 0
        if error is None:
            contact.heard, contact.failures, contact.trouble = now, 0, ""
        else:
            contact.failures += 1
            contact.trouble = error.message
            if isinstance(error, Damaged | TooNew):
                contact.trouble += f" ({error.hint})"
            elif took >= self._slow:
                rest = max(rest, min(_LONGEST_REST, 3 * took * contact.failures))
                contact.write_at = now + rest
        contact.read_at = now + rest
        self._save(contact)

    def _save(self, contact: Contact) -> None:
        if self.store.remote:
            with contextlib.suppress(OSError):
                contact.save()


def needed(trouble: EnsembleError, remark: str = "") -> EnsembleError:
    """The error for an operation that cannot do without the arbiter."""
    outcome = "nothing was recorded"
    if trouble.details.get("uncertain"):
        outcome = "it is not confirmed, so do not count on it"
    message = f"{trouble.message}, and this cannot be decided without it: {outcome}"
    kind = RemoteError if isinstance(trouble, Unreachable) else type(trouble)
    return kind(message + (f"; {remark}" if remark else ""), trouble.hint)
