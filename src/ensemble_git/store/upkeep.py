"""Now and then a write packs and indexes: outside the lock, and never a reason for it to fail."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from ensemble_git import gitfiles
from ensemble_git.errors import Busy, EnsembleError
from ensemble_git.store import disk, lock
from ensemble_git.store.transaction import Tip, Transaction

if TYPE_CHECKING:
    from ensemble_git.store.branch import Store

INTERVAL = 128  # events, which is about a thousand loose objects
_LARGE = 100  # events or steps, in one transaction
_MERGING = "merging-lock"


def tidy(store: "Store", transaction: Transaction) -> None:
    if transaction.events:
        with contextlib.suppress(OSError, EnsembleError, ValueError):
            _tidy(store, transaction)


def _tidy(store: "Store", transaction: Transaction) -> None:
    tip, base, path = transaction.tip, transaction.base, f"{store.local}/packed"
    mark = gitfiles.read(path)
    if not mark.partition(" ")[0].isdecimal():
        disk.replace(path, mark := _mark(base if base.commit else tip))
    position, _, commit = mark.partition(" ")
    # An event of many steps is as dear to pack and to decode as many events.
    steps = sum(len(event.steps) for event in transaction.events.values())
    is_due, store.objects.is_pack_due = store.objects.is_pack_due, False
    if abs(tip.position - int(position)) < INTERVAL and steps <= _LARGE and not is_due:
        return
    from ensemble_git.store import packing

    with lock.held(f"{store.local}/packing-lock", 0):
        if gitfiles.read(path) != mark:
            return
        made_a_pack = len(transaction.events) > _LARGE
        packing.pack_loose(
            store.common, bytes.fromhex(commit), (base if made_a_pack else tip).commit
        )
        disk.replace(path, _mark(tip))
        with contextlib.suppress(Busy), store.hold(_MERGING, 0):
            packing.merge_packs(store.common)
        for oid, event in transaction.events.items():
            store.index.learn(oid, event)
        store.index.catch_up(tip.commit)


@contextlib.contextmanager
def merging_aside(store: "Store") -> Iterator[Callable[[], object]]:
    """For a long run of large writes: gives a call that merges packs beside the next write."""
    from concurrent.futures import ThreadPoolExecutor

    from ensemble_git.store import packing

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(Busy):
            stack.enter_context(store.hold(_MERGING, 0))
        merger = stack.enter_context(ThreadPoolExecutor(1))
        yield lambda: merger.submit(packing.merge_packs, store.common)


def _mark(tip: Tip) -> str:
    return f"{tip.position} {tip.commit.hex()}"
