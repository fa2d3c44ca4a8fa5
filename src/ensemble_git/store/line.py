"""Writers that wait for the same lock share one sync, or one push.

A writer that has decided, and finds others waiting, leads a group: it lets each of them have the
lock just to decide on top, and then publishes all the commits with one move of the branch.
Nobody is answered before that, not even with a refusal. If it fails, each decides again.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Generic, NamedTuple, Self, TypeVar

from ensemble_git.errors import Busy, EnsembleError
from ensemble_git.store import disk, group, history, lock, refs
from ensemble_git.store.glance import Glance
from ensemble_git.store.group import Group
from ensemble_git.store.transaction import Tip, Transaction

if TYPE_CHECKING:
    from ensemble_git.store.branch import Store

T = TypeVar("T")
Hold = Callable[[float], contextlib.AbstractContextManager[object]]
_LARGEST_TO_SHARE = 200  # objects, which each follower has to read
_MOST_GIVEN_WAY = 3
_GATHERING = 0.5  # seconds that a leader gives the others


class Attempt(NamedTuple, Generic[T]):
    """A decision, and all that must be published for it to stand."""

    base: Tip  # the branch's tip then
    commit: bytes  # the writer's own; a group may add more to the transaction
    transaction: Transaction
    result: T


class Line(Generic[T]):
    """One write's way through a lock. Enter it, `follow`, and if that gives nothing, `lead`."""

    def __init__(self, store: "Store", name: str, hold: Hold, patience: float, alone: bool) -> None:
        self._store, self._hold, self._patience = store, hold, patience
        self._waiting, self._group = f"{store.local}/{name}-waiting", f"{store.local}/{name}-group"
        self._held = contextlib.ExitStack()
        self._deadline = time.monotonic() + patience
        self._sent: list[Attempt[T]] = []
        self._led: Group | None = None
        self._was_in_doubt = False
        self.alone = alone
        # An attempt that may yet be published. Until the branch moves, only it may be sent.
        self.doubt: Attempt[T] | None = None

    def __enter__(self) -> Self:
        self._take(not self.alone)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self.doubt and isinstance(error, EnsembleError):
            error.details["uncertain"] = True
        self._held.close()
        self._store.after_unlock()

    def follow(self, work: Callable[[Transaction], T], seed: bytes = b"") -> Attempt[T] | None:
        """The attempt that is on the branch, from an earlier try or by way of an open group."""
        while not (arrived := self.arrived()):
            if self.alone or self.doubt or time.monotonic() > self._deadline:
                return None
            with disk.explained(self._store.common), group.found(self._group) as open_:
                if open_ is None:
                    return None
                decided = self._join(open_, work, seed)
                if self._await(open_):
                    if isinstance(decided, EnsembleError):
                        raise decided
                    if not (self._store.puts_off_view or Glance(self._store.common).is_current()):
                        self._store.announce()
                    return decided
        self._store.announce()
        return arrived

    @contextlib.contextmanager
    def lead(self, attempt: Attempt[T]) -> Iterator[bool]:
        """Add the commits of those who wait to the attempt. False if it has to be decided again.

        Inside, call `sending` before the branch can move, and `conclude` when the outcome is known.
        """
        self._was_in_doubt = self.doubt is not None
        with contextlib.ExitStack() as stack:
            stack.callback(setattr, self, "_led", None)
            with disk.explained(self._store.common):
                if self._is_awaited(attempt.transaction):
                    self._led = stack.enter_context(group.founded(self._group))
                stands = self._gather(self._led, attempt) if self._led else True
            yield stands
            is_published = self._led and self._led.state == group.PUBLISHED
            if is_published and not self._store.puts_off_view:
                # Once, before the followers wake, or each would queue for the view's lock.
                # Those who answer first leave the view to their leader.
                self._held.close()
                self._store.update_view()

    def sending(self, attempt: Attempt[T]) -> None:
        if self._led:
            with disk.explained(self._store.common):
                self._led.mark(group.SENT)
        self._sent.append(attempt)
        self.doubt = attempt

    def conclude(self, is_published: bool) -> None:
        # That this try has failed says nothing of the one that left the doubt.
        if is_published or not self._was_in_doubt:
            self.doubt = None
        if self._led:
            # Followers that are not told look for themselves.
            with contextlib.suppress(OSError):
                self._led.mark(group.PUBLISHED if is_published else group.UNSENT)

    def give_way(self) -> None:
        """For a writer that joins no group: let an open one end, rather than overtake it."""
        for _ in range(_MOST_GIVEN_WAY):
            with disk.explained(self._store.common), group.found(self._group) as open_:
                if open_ is None:
                    return
                self._held.close()
                open_.wait(2 * _GATHERING)
            self._take(to_join=False)

    def arrived(self) -> Attempt[T] | None:
        """An earlier try that is on the branch after all."""
        if not self._sent:
            return None
        tip = self._store.branch_tip()
        for attempt in self._sent:
            since = history.everything(self._store.objects, tip.commit, attempt.base.commit)
            if any(commit.oid == attempt.commit for commit in since):
                refs.make_durable(self._store.common, self._store.ref)
                self.doubt = None
                return attempt
        self._sent = [attempt for attempt in self._sent if attempt.base == tip]
        if self.doubt and self.doubt.base != tip:
            self.doubt = None
        return None

    def _take(self, to_join: bool) -> None:
        with contextlib.suppress(Busy):
            self._held.enter_context(self._hold(0))
            return
        # A busy ledger's tip is often packed, and others must not wait for pygit2 to load.
        self._store.objects.database()
        with contextlib.ExitStack() as stack:
            if to_join:
                with contextlib.suppress(Busy, OSError):
                    stack.enter_context(lock.held(self._waiting, 0, shared=True))
            self._held.enter_context(self._hold(self._patience))

    def _is_awaited(self, transaction: Transaction) -> bool:
        if self.alone or self.doubt or len(transaction.pending) > _LARGEST_TO_SHARE:
            return False
        return not self._all_served(0) and not os.path.exists(self._group)

    def _all_served(self, timeout: float) -> bool:
        try:
            with lock.held(self._waiting, timeout):
                return True
        except Busy:
            return False

    def _gather(self, led: Group, attempt: Attempt[T]) -> bool:
        store, transaction, remote = self._store, attempt.transaction, self._store.remote
        led.add(attempt.base, transaction)
        self._held.close()
        if not self._all_served(_GATHERING):
            # One of them may have been suspended, and would slow every later write.
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._waiting)
        self._take(to_join=False)
        if not led.close() or (store.branch_tip(), store.remote) != (attempt.base, remote):
            self.alone = True  # or writers that join no group could starve it
            return False
        led.read()
        transaction.tip, transaction.pending = led.tip, led.objects
        return True

    def _join(
        self, open_: Group, work: Callable[[Transaction], T], seed: bytes
    ) -> Attempt[T] | EnsembleError:
        store = self._store
        open_.read()
        transaction = Transaction(store.objects, open_.tip, seed=seed)
        transaction.pending = dict(open_.objects)
        with store.locked(), store.opened(transaction):
            try:
                result = work(transaction)
            except Busy:
                raise
            except EnsembleError as refusal:
                return refusal
        transaction.expected = open_.base.commit
        attempt = Attempt(open_.base, transaction.tip.commit, transaction, result)
        if transaction.events:
            open_.add(open_.base, transaction)
            self._sent.append(attempt)
            self.doubt = attempt
        return attempt

    def _await(self, joined: Group) -> bool:
        """Whether the group was published. If not, this has the lock again."""
        self._held.close()
        has_ended = joined.wait(self._patience)
        if has_ended and joined.state == group.UNSENT:
            self.doubt = None
        if joined.state != group.PUBLISHED:
            self._take(to_join=True)
            joined.close()  # a leader that has been suspended is not to publish it later
        if joined.state != group.SENT:
            self.doubt = None
        return joined.state == group.PUBLISHED
