"""Refreshing the copy of a shared ledger before a read, or saying that it is old."""

from ensemble_git.errors import EnsembleError
from ensemble_git.rules import times
from ensemble_git.store.branch import Store
from ensemble_git.store.contact import Contact

_RETRY = 1
_REMINDER = 60  # seconds between two warnings that the copy is old


class Freshness:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._warned_at = self._failed_at = float("-inf")

    def ensure(self) -> None:
        store, clock = self._store, self._store.clock
        contact = Contact(store.common)
        trouble = contact.trouble
        # Some failures leave no record, such as a lock that is not to be had.
        has_failed = abs(clock() - self._failed_at) < _RETRY
        if contact.is_due(contact.read_at, clock()) and not has_failed:
            store.tip()
            try:
                store.link().refresh(only_if_due=True)
                if not (trouble := Contact(store.common).trouble):
                    store.link().flush()
            except EnsembleError as error:
                self._failed_at = clock()
                trouble = Contact(store.common).trouble or error.message
            contact = Contact(store.common)
        if trouble and abs(clock() - self._warned_at) > _REMINDER:
            self._warned_at = clock()
            age = f"{times.span(clock() - contact.heard)} old"
            store.warn(f"{trouble}; this copy is {age if contact.heard else 'of unknown age'}")
