"""One write's way to the remote: decide, push, and after a lost race fetch and decide again."""

import os
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from ensemble_git.errors import Conflict, EnsembleError, NothingPending
from ensemble_git.rules import offline, text
from ensemble_git.store import disk, packing
from ensemble_git.store.contact import Contact
from ensemble_git.store.line import Attempt, Line
from ensemble_git.store.remote import outbox, pacing
from ensemble_git.store.remote.link import PATIENCE, TROUBLE, Crowded, Link, RemoteDamaged, needed
from ensemble_git.store.remote.transport import (
    ACCEPTED,
    RACED,
    REFUSED,
    UNANSWERED,
    Answer,
    Unreachable,
)
from ensemble_git.store.transaction import Transaction

T = TypeVar("T")
_FUTILE = 3  # failed pushes, with nobody else's in between
_BULK = 500  # events that get the long deadline


class Delivery(Generic[T]):
    def __init__(self, link: Link, work: Callable[[Transaction], T], alone: bool = False) -> None:
        self._link, self._store, self._work = link, link.store, work
        self._seed = os.urandom(16)
        self._line: Line[T] = Line(link.store, "remote-lock", link.exclusive, PATIENCE, alone)
        self._insists = alone  # on asking the remote, however lately that has failed
        self._is_fresh = False  # whether the remote has been asked since this write began
        self._races = self._futile = 0

    def make_or_keep(self) -> Attempt[T] | None:
        try:
            self._link.check_worth_trying()
            return self.make()
        except TROUBLE as error:
            with self._store.locked():
                if arrived := self._line.arrived():
                    return arrived
                if self._link.is_current:
                    return self._keep(error)
            if error.details.get("uncertain"):
                raise
        return None

    def make(self) -> Attempt[T] | None:
        link, line = self._link, self._line
        with line:
            deadline = time.monotonic() + PATIENCE
            while not (attempt := line.follow(self._work, self._seed)):
                if not link.is_current:
                    if line.doubt:
                        raise Unreachable(f"the ledger is no longer shared through {link.name}")
                    return None
                if not self._insists:
                    link.check_worth_trying()
                if self._races and time.monotonic() > deadline:
                    raise Crowded(
                        f"other clones kept writing to {link.name} first for {PATIENCE:g} s",
                        "try again",
                    )
                if attempt := self._try():
                    break
        return attempt

    def _try(self) -> Attempt[T] | None:
        link, store, line = self._link, self._store, self._line
        time.sleep(pacing.gap_left(Contact(store.common), store.clock()))
        try:
            attempt = line.doubt or self._decide()
        except EnsembleError:
            if self._was_decided_fresh():
                raise
            return None
        if attempt.commit == attempt.base.commit:
            return attempt if self._was_decided_fresh() else None
        # The staging keeps the objects from a repack, until the branch names them.
        with line.lead(attempt) as stands, disk.Staging() as staging:
            if not stands:
                return None
            with store.locked(), store.opened(attempt.transaction), disk.explained(store.common):
                store.save_objects(staging)
            answer, pause = self._push(attempt)
        if answer.outcome == ACCEPTED:
            return attempt
        had_company = attempt.transaction.tip.commit != attempt.commit and not line.alone
        if answer.outcome == REFUSED and had_company:
            line.alone = True  # it may be another's commit that the host objects to
            return None
        time.sleep(pause)
        self._is_fresh = True
        if link.pull() != attempt.base:
            self._races, self._futile = self._races + 1, 0
            return None
        self._futile += 1
        if answer.outcome == REFUSED:
            raise link.transport.refused(answer.reason)
        if self._futile >= _FUTILE:
            raise link.transport.unreachable(answer.reason)
        time.sleep(0.05 * self._futile)
        return None

    def _was_decided_fresh(self) -> bool:
        """A refusal, like a decision to do nothing, is only as good as the tip that it rests on."""
        was_fresh, self._is_fresh = self._is_fresh, True
        return was_fresh or self._store.branch_tip() == self._link.pull()

    def _decide(self) -> Attempt[T]:
        """On top of the outbox, which goes out with it."""
        store = self._store
        with store.locked():
            base = store.branch_tip()
            with store.begin(outbox.rebase(store, base), seed=self._seed) as transaction:
                result = self._work(transaction)
                if transaction.base != base:
                    store.catch_up(transaction)
        return Attempt(base, transaction.tip.commit, transaction, result)

    def _push(self, attempt: Attempt[T]) -> tuple[Answer, float]:
        """Follows a push that is accepted. Returns the answer, and the seconds to back off."""
        link, store, head, base = self._link, self._store, attempt.transaction.tip, attempt.base
        self._line.sending(attempt)
        contact, began, started = Contact(store.common), store.clock(), time.monotonic()
        try:
            is_bulk = head.position - base.position > _BULK
            answer = link.transport.push(head.commit, base.commit, is_bulk)
            if answer.outcome == UNANSWERED and time.monotonic() - started >= link.slow:
                # Such as a name that takes long not to resolve: a fetch would only do the same.
                raise link.transport.unreachable(answer.reason)
        except Unreachable as error:
            link.note(error, time.monotonic() - started)
            raise
        took, pause = time.monotonic() - started, 0.0
        if answer.outcome == ACCEPTED:
            link.follow(head.commit)
            pacing.won(contact, began, store.clock(), took)
            link.note(None, 0, contact)
        elif answer.outcome == RACED:
            pause = pacing.lost(contact, began, took, self._races)
            link.save(contact)
        if answer.outcome in (RACED, REFUSED):
            packing.discard(store.common, attempt.transaction.pending)
        if answer.outcome != UNANSWERED:
            self._line.conclude(answer.outcome == ACCEPTED)
        return answer, pause

    def _keep(self, trouble: EnsembleError) -> Attempt[T]:
        store = self._store
        with store.begin(store.tip(), seed=self._seed) as transaction:
            transaction.trouble = trouble
            try:
                result = self._work(transaction)
            except (Conflict, NothingPending) as error:
                raise needed(trouble, f"in the last copy, {error.message}") from None
            if not all(map(offline.can_wait, transaction.events.values())):
                raise needed(trouble)
            if transaction.events:
                outbox.add(store, transaction)
        if transaction.events and not store.offline:
            kept = text.count(len(transaction.events), "event")
            advice = f"; {trouble.hint}" if isinstance(trouble, RemoteDamaged) else ""
            store.warn(f"{trouble.message}; {kept} kept here, to go out later{advice}")
        return Attempt(transaction.base, transaction.tip.commit, transaction, result)
