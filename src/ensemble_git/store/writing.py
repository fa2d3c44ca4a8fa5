"""One write's way to the branch of a ledger that has no remote."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from ensemble_git.errors import Busy
from ensemble_git.store import upkeep
from ensemble_git.store.line import Attempt, Line
from ensemble_git.store.transaction import Transaction

if TYPE_CHECKING:
    from ensemble_git.store.branch import Store

T = TypeVar("T")
_ATTEMPTS = 50


def write(store: "Store", work: Callable[[Transaction], T], starting: bool) -> Attempt[T] | None:
    """None if the ledger is shared. That is switched on and off under the lock."""
    if store.remote:
        return None
    is_alone = starting or store.is_locked
    line: Line[T] = Line(store, "lock", store.locked, store.lock_timeout, is_alone)
    with line:
        for _ in range(_ATTEMPTS):
            if attempt := line.follow(work):
                break
            if store.remote:
                return None
            attempt = line.doubt or _decide(store, work, starting)
            if not attempt.transaction.events or _publish(store, line, attempt):
                break
        else:
            raise Busy("the ledger kept moving during this write", "try again")
    upkeep.tidy(store, attempt.transaction)
    return attempt


@contextlib.contextmanager
def alone(store: "Store") -> Iterator[None]:
    """Hold the lock for a write that is decided only once, and so can join no group."""
    is_nested = store.is_locked
    with Line[None](store, "lock", store.locked, store.lock_timeout, alone=True) as line:
        if not is_nested:
            line.give_way()
        yield


def _decide(store: "Store", work: Callable[[Transaction], T], starting: bool) -> Attempt[T]:
    with store.begin(store.find_tip() if starting else store.tip()) as transaction:
        result = work(transaction)
    return Attempt(transaction.base, transaction.tip.commit, transaction, result)


def _publish(store: "Store", line: Line[T], attempt: Attempt[T]) -> bool:
    is_published = False
    with line.lead(attempt) as stands, store.opened(attempt.transaction):
        if stands:
            line.sending(attempt)
            try:
                is_published = store.publish(attempt.transaction)
            finally:
                line.conclude(is_published)
    return is_published
