"""Mending a branch that was deleted, rewound, replaced or committed to by hand."""

import contextlib
from collections.abc import Callable

from ensemble_git.errors import Busy
from ensemble_git.rules.events import Overtaken
from ensemble_git.store import commits, refs, verification
from ensemble_git.store.branch import Store
from ensemble_git.store.commits import NotAnEvent
from ensemble_git.store.transaction import Tip, Transaction
from ensemble_git.store.verification import Damage


def diagnose(store: Store) -> Damage | None:
    trusted = refs.read(store.common, refs.VERIFIED)
    return verification.inspect(store.objects, refs.read(store.common, store.ref), trusted)


def mend(store: Store, damage: Damage, record: Callable[[Transaction], object]) -> str:
    """Returns what was done. `record` commits the repair event."""
    with store.locked():
        if damage.kind == verification.HAND_MADE:
            return _skip(store, damage, record)
        done = f"{store.ref} is back at its last event, {damage.last_valid.hex()[:12]}"
        if damage.kind == verification.REPLACED and store.objects.has(damage.tip):
            # Merging it would pull foreign history, perhaps the project's code, into the ledger.
            kept = refs.DISPLACED + damage.tip.hex()[:12]
            refs.move(store.common, kept, damage.tip, None)
            done += f"; what stood there is kept as {kept}"
        old = damage.tip if any(damage.tip) or not damage.tip else None
        if not refs.move(store.common, store.ref, damage.last_valid, old):
            raise _moved(store)
        return done


def _skip(store: Store, damage: Damage, record: Callable[[Transaction], object]) -> str:
    valid = Tip.at(store.objects, damage.last_valid)
    with store.begin(valid, damage.tip) as transaction:
        record(transaction)
        # Real events on top of a hand-made commit are applied again. A copy of one is not.
        seen = {commits.read(store.objects, valid.commit).event().id}
        for oid in damage.commits:
            with contextlib.suppress(NotAnEvent, Overtaken):
                event = commits.read(store.objects, oid).event()
                is_new = event.id not in seen and event.position > valid.position
                if is_new and event.action not in ("repair", "merge"):
                    transaction.apply(event)
                    seen.add(event.id)
        if not store.publish(transaction):
            raise _moved(store)
    return "a repair event now skips what was made by hand"


def _moved(store: Store) -> Busy:
    return Busy(f"{store.ref} moved during the repair", "run `ensemble doctor --fix` again")
