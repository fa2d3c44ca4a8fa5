"""Events that wait for the remote, as commits on top of the branch. The caller holds the lock."""

import contextlib

from ensemble_git import git
from ensemble_git.errors import Busy
from ensemble_git.rules import offline
from ensemble_git.rules.events import Event, Overtaken
from ensemble_git.store import disk, history, refs
from ensemble_git.store.branch import OUTBOX, Store
from ensemble_git.store.transaction import Tip, Transaction


def waiting(store: Store) -> list[Event]:
    """Oldest first."""
    return _unsent(store, refs.read(store.common, OUTBOX), store.branch_tip())[0]


def add(store: Store, transaction: Transaction) -> None:
    _save(store, transaction)
    store.announce()


def rebase(store: Store, tip: Tip) -> Tip:
    """Put what still waits on top of the branch's `tip`, and return the tip that reads now see."""
    head = refs.read(store.common, OUTBOX)
    if not head:
        return tip
    events, base = _unsent(store, head, tip)
    if events and base == tip.commit:
        return Tip.at(store.objects, head)
    arrived = [commit.event() for commit in history.everything(store.objects, tip.commit, base)]
    ids = {event.id for event in arrived}
    keyed = set[str]().union(*map(offline.keyed_ids, arrived))
    with store.begin(tip) as transaction:
        for event in events:
            # One that has arrived was pushed before, whether or not the answer came back.
            if event.id not in ids and offline.can_wait(event):
                _apply(transaction, event, keyed)
        if transaction.events:
            _save(store, transaction)
        else:
            _remove(store, head)
    return transaction.tip


def fold(store: Store) -> None:
    """With no remote to wait for, what is in the outbox goes on the branch."""
    tip = store.branch_tip()
    if (head := rebase(store, tip)) != tip:
        if not store.advance(head.commit, tip.commit):
            raise Busy(f"{store.ref} moved meanwhile", "try again")
        _remove(store, head.commit)
    store.announce()


def _apply(transaction: Transaction, event: Event, keyed: set[str]) -> None:
    why = "another machine had sent the message with that key"
    if not keyed & offline.keyed_ids(event):
        try:
            return transaction.apply(offline.refitted(event, transaction.draft()))
        except Overtaken as error:
            why = error.message
    return transaction.apply(offline.void(event, transaction.draft(), why))


def _unsent(store: Store, head: bytes, tip: Tip) -> tuple[list[Event], bytes]:
    """The outbox's own events, and the commit that they stand on."""
    events: list[Event] = []
    bases = {tip.commit}
    for _ in range(2):
        events.clear()
        for commit in history.lineage(store.objects, head):
            if commit.oid in bases:
                return events[::-1], commit.oid
            events.append(commit.event())
            if tip.commit in bases and events[-1].position <= tip.position:
                break
        # The branch has moved on since they were written.
        bases = store.objects.merge_bases(head, tip.commit) if head else set()
    return events[::-1], b""


def _save(store: Store, transaction: Transaction) -> None:
    with disk.explained(store.common), disk.Staging() as staging:
        move = refs.Move(store.common, OUTBOX, transaction.tip.commit, staging)
        store.save_objects(staging)
        move.finish(None)


def _remove(store: Store, head: bytes) -> None:
    # If a lock is in the way, the ref is first moved to where it holds nothing.
    refs.move(store.common, OUTBOX, tip := store.branch_tip().commit, head)
    with contextlib.suppress(git.GitFailed):
        git.run(store.common, "update-ref", "-d", OUTBOX, tip.hex())
