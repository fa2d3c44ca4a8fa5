"""Ways to break the write path on purpose, in the API's processes, to see the checker object."""

from contextlib import AbstractContextManager
from itertools import count
from unittest.mock import patch

from ensemble_git.ledger import Ledger
from ensemble_git.rules.state import Claims
from ensemble_git.store import commits, refs
from ensemble_git.store.branch import Store
from ensemble_git.store.transaction import Tip, Transaction


def blind_writes() -> None:
    """Decide every third write on the tip before the last, and move the branch without looking.

    That is what racing with no lock comes to, but a real race may spare all that can be checked.
    """
    begin, finish, writes = Store.begin, refs.Move.finish, count(1)

    def late(store: Store, base: Tip) -> AbstractContextManager[Transaction]:
        parents = commits.read(store.objects, base.commit).parents
        is_late = parents and next(writes) % 3 == 0
        return begin(store, Tip.at(store.objects, parents[0]) if is_late else base)

    patch.object(Store, "begin", late).start()
    patch.object(refs.Move, "finish", lambda move, old, sync=True: finish(move, None)).start()


def early_answers() -> None:
    """Acknowledge every fifth write without publishing it."""
    publish, writes = Store.publish, count(1)
    patch.object(Store, "publish", lambda *call: next(writes) % 5 == 0 or publish(*call)).start()


def repeated_writes() -> None:
    """Write each note a second time, as a careless retry would."""
    note = Ledger.note
    patch.object(Ledger, "note", lambda *call: note(*call) and note(*call)).start()


def unchecked_claims() -> None:
    """Let no claim stand in another's way."""
    patch.object(Claims, "blocking", lambda claims, claim: []).start()


FAULTS = {
    fault.__name__.replace("_", "-"): fault
    for fault in (blind_writes, early_answers, repeated_writes, unchecked_claims)
}
