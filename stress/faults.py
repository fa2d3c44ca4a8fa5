"""Ways to break the write path on purpose, in the API's processes, to see the checker object."""

import contextlib
from itertools import count
from unittest.mock import patch

from ensemble_git.ledger import Ledger
from ensemble_git.rules.state import Claims
from ensemble_git.store import lock, refs
from ensemble_git.store.branch import Store


def blind_writes() -> None:
    """Take no lock, and move the branch without looking where it is."""
    finish = refs.Move.finish
    patch.object(lock, "held", lambda *_, **__: contextlib.nullcontext()).start()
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
