"""Mending a branch that was deleted, rewound, replaced or committed to by hand."""

import contextlib
from collections.abc import Callable, Iterator

from ensemble_git.errors import Busy
from ensemble_git.rules import founding
from ensemble_git.rules.events import Overtaken
from ensemble_git.rules.joining import Side, join
from ensemble_git.rules.turn import Turn
from ensemble_git.store import commits, refs, verification
from ensemble_git.store.branch import Store
from ensemble_git.store.commits import NotAnEvent
from ensemble_git.store.transaction import Tip, Transaction
from ensemble_git.store.verification import Damage

# Commits an operation in the acting agent's name, with a second parent if one is given.
Recorder = Callable[[Transaction, Callable[[Turn], None], bytes], None]


def diagnose(store: Store) -> Damage | None:
    trusted = refs.read(store.common, refs.VERIFIED)
    return verification.inspect(store.objects, refs.read(store.common, store.ref), trusted)


def mend(store: Store, damage: Damage, record: Recorder) -> str:
    """Returns what was done. A shared ledger's branch holds only what the remote has accepted,
    so that one is put back, and gets no event."""
    with store.locked():
        exists = store.objects.has(damage.tip) if damage.tip else False
        if damage.kind == verification.HAND_MADE and not store.remote:
            _publish(store, skipping(store, damage, record))
            return "a repair event now skips what was made by hand"
        is_replaced = damage.kind == verification.REPLACED and exists and not store.remote
        if is_replaced and not verification.inspect(store.objects, damage.tip, b""):
            _publish(store, joining(store, damage, record))
            return "that is a ledger too, so a merge event now joins the two"
        done = f"{store.ref} is back at its last event, {damage.last_valid.hex()[:12]}"
        if exists and damage.kind != verification.REWOUND:
            # Merging it would pull foreign history, perhaps the project's code, into the ledger.
            kept = refs.DISPLACED + damage.tip.hex()[:12]
            refs.move(store.common, kept, damage.tip, None)
            done += f"; what stood there is kept as {kept}"
        old = damage.tip if any(damage.tip) or not damage.tip else None
        if not refs.move(store.common, store.ref, damage.last_valid, old):
            raise _moved(store)
        return done


@contextlib.contextmanager
def skipping(store: Store, damage: Damage, record: Recorder) -> Iterator[Transaction]:
    """A transaction on top of the hand-made commits, which goes on from the last valid one."""
    valid, skipped = Tip.at(store.objects, damage.last_valid), [c.hex() for c in damage.commits]
    with store.begin(valid, damage.tip) as transaction:
        record(transaction, lambda turn: founding.repair(turn, valid.commit.hex(), skipped), b"")
        # Real events on top of a hand-made commit are applied again. A copy of one is not.
        seen = {commits.read(store.objects, valid.commit).event().id}
        for oid in damage.commits:
            with contextlib.suppress(NotAnEvent, Overtaken, *verification.MALFORMED):
                event = commits.read(store.objects, oid).event()
                is_new = event.id not in seen and event.position > valid.position
                if is_new and event.action not in ("repair", "merge"):
                    transaction.apply(event)
                    seen.add(event.id)
        yield transaction


@contextlib.contextmanager
def joining(store: Store, damage: Damage, record: Recorder) -> Iterator[Transaction]:
    """A transaction on the ledger that took this one's place, with an event that joins them."""

    def side(tip: Tip) -> Side:
        return Side(store.state(tip), tip.position)

    ours, theirs = (Tip.at(store.objects, oid) for oid in (damage.last_valid, damage.tip))
    shared = sorted(store.objects.merge_bases(ours.commit, theirs.commit) - {ours.commit})
    valid = (oid for oid in shared if not verification.inspect(store.objects, oid, b""))
    forks = [Tip.at(store.objects, oid) for oid in valid]
    fork = max(forks, key=lambda tip: tip.position, default=Tip())
    with store.begin(theirs) as transaction:
        record(transaction, lambda turn: join(turn, side(ours), side(fork)), ours.commit)
        yield transaction


def _publish(store: Store, building: contextlib.AbstractContextManager[Transaction]) -> None:
    with building as transaction:
        if not store.publish(transaction):
            raise _moved(store)


def _moved(store: Store) -> Busy:
    return Busy(f"{store.ref} moved during the repair", "run `ensemble doctor --fix` again")
