"""The ledger's branch, and the one way to write to it.

Read the tip, decide, build commits in memory, and move the ref only if it is still that tip.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from ensemble_git import gitconfig
from ensemble_git.errors import Busy, EnsembleError, LedgerUnavailable, NoLedger
from ensemble_git.rules.events import Overtaken
from ensemble_git.rules.state import State
from ensemble_git.store import disk, doorbell, glance, lock, refs, upkeep, verification, view
from ensemble_git.store.contact import Contact
from ensemble_git.store.objects import Objects
from ensemble_git.store.transaction import Tip, Transaction
from ensemble_git.store.tree import Tree

if TYPE_CHECKING:
    from ensemble_git.store.index import Index
    from ensemble_git.store.remote.link import Link

T = TypeVar("T")
DEFAULT_REF = "refs/heads/ensemble"
OUTBOX = "refs/ensemble/outbox"
_WORTH_A_PACK = 20  # objects


class Store:
    def __init__(self, common: str, lock_timeout: float = 30) -> None:
        if gitconfig.settings(common).get("extensions.objectformat", "sha1").lower() != "sha1":
            raise LedgerUnavailable(
                "this repository uses SHA-256, which ensemble-git does not support",
                "keep the ledger in a SHA-1 repository, and point to it with ENSEMBLE_ROOT",
            )
        self.common = common
        self.local = f"{common}/ensemble"
        self.objects = Objects(common)
        # For a shared ledger: whether to stay off the network, and how to time and report it.
        self.offline = False
        self.clock: Callable[[], float] = time.time
        self.warn: Callable[[str], None] = lambda warning: None
        # Decides what the outbox's events had to leave to the arbiter, as they go out.
        self.catch_up: Callable[[Transaction], object] = lambda transaction: None
        self.lock_timeout = lock_timeout
        self._thread = threading.local()
        self._known = Tip()

    @property
    def ref(self) -> str:
        name = gitconfig.settings(self.common).get("ensemble.ref", DEFAULT_REF)
        return name if name == DEFAULT_REF else refs.checked_name(name)

    @property
    def remote(self) -> str:
        """The remote that is the arbiter, or "" while the ledger is local."""
        return gitconfig.settings(self.common).get("ensemble.remote", "")

    def link(self, name: str = "") -> "Link":
        from ensemble_git.store.remote.link import Link

        return Link(self, name or self.remote)

    @property
    def is_locked(self) -> bool:
        """Whether this thread holds the ledger's lock."""
        return getattr(self._thread, "locked", False)

    @property
    def transaction(self) -> Transaction | None:
        """The one that this thread has open."""
        return getattr(self._thread, "transaction", None)

    @cached_property
    def index(self) -> "Index":
        from ensemble_git.store.index import Index

        return Index(self.objects, self.local)

    def tip(self) -> Tip:
        """The newest verified commit. Inside a transaction, with what that has added."""
        if self.transaction:
            return self.transaction.tip
        tip = self.find_tip()
        if not tip.commit:
            raise NoLedger("this repository has no ledger yet", "run `ensemble init`")
        return tip

    def find_tip(self) -> Tip:
        """The tip that reads see: the branch's, with the outbox on top. Empty with no ledger."""
        # In this order: the outbox is removed only once the branch has its events.
        queued = self.remote and refs.read(self.common, OUTBOX)
        tip = self.branch_tip()
        return Tip.at(self.objects, queued) if queued and tip.commit else tip

    def branch_tip(self) -> Tip:
        """The branch's verified tip, which is empty when there is no ledger."""
        # In this order: a writer moves the branch first, so the mark never seems to be ahead.
        trusted, oid = refs.read(self.common, refs.VERIFIED), refs.read(self.common, self.ref)
        if oid != trusted:
            if damage := verification.inspect(self.objects, oid, trusted):
                raise verification.explain(damage, self.ref)
            with contextlib.suppress(EnsembleError), self.locked(0):
                # Whoever moved the branch may have been killed before it was synced.
                refs.make_durable(self.common, self.ref)
                refs.move(self.common, refs.VERIFIED, oid, trusted)
        known = self._known
        if oid != known.commit:
            known = self._known = Tip.at(self.objects, oid) if oid else Tip()
        return known

    def state(self, tip: Tip | None = None) -> State:
        return State(Tree(self.objects, (tip or self.tip()).tree))

    def write(self, work: Callable[[Transaction], T], starting: bool = False) -> T:
        """Run `work`, and publish what it commits. After a lost race it is run again."""
        if self.transaction:
            return work(self.transaction)
        from ensemble_git.store import writing

        if not starting and not os.path.isdir(self.local):
            self.tip()  # leave nothing behind in a repository that has no ledger
        with _owning_up():
            while not (written := writing.write(self, work, starting)):
                self.tip()
                if written := self.link().write(work):
                    break
        return written.result

    @contextlib.contextmanager
    def batch(self) -> Iterator[None]:
        """All writes inside become commits that are published together, or not at all."""
        if self.transaction:
            yield
            return
        from ensemble_git.store import writing

        self.tip()
        trouble = self.link().prepare() if self.remote else None
        with writing.alone(self), self.begin(self.tip()) as transaction:
            transaction.trouble = trouble
            yield
            with _owning_up():
                published = not (transaction.events and self.remote) and self.publish(transaction)
        if published:
            upkeep.tidy(self, transaction)
            return
        # The caller has seen the results, so the same events have to hold on the new tip.
        events = list(transaction.events.values())
        try:
            self.write(lambda again: list(map(again.apply, events)))
        except Overtaken as error:
            raise Busy(
                f"the batch was overtaken: {error}; nothing was written", "run it again"
            ) from None

    @contextlib.contextmanager
    def locked(self, timeout: float | None = None) -> Iterator[None]:
        """Hold the lock that queues this machine's writers. A thread may nest this."""
        if self.is_locked:
            yield
            return
        with contextlib.ExitStack() as stack:
            stack.callback(self.after_unlock)
            stack.enter_context(self.hold("lock", timeout))
            self._thread.locked = True
            stack.callback(setattr, self._thread, "locked", False)
            yield

    def begin(
        self, base: Tip, parent: bytes = b"", seed: bytes = b""
    ) -> contextlib.AbstractContextManager[Transaction]:
        return self.opened(Transaction(self.objects, base, parent, seed))

    @contextlib.contextmanager
    def opened(self, transaction: Transaction) -> Iterator[Transaction]:
        """Let reads and writes go through a transaction. The caller holds the lock."""
        self._thread.transaction, self.objects.pending = transaction, transaction.pending
        self.objects.is_deciding = True
        try:
            yield transaction
        finally:
            self._thread.transaction, self.objects.pending = None, {}
            self.objects.is_deciding = False

    def publish(self, transaction: Transaction) -> bool:
        """Sync the objects, then move the branch. False when it had moved meanwhile."""
        if not transaction.events:
            return True
        if not self.advance(transaction.tip.commit, transaction.expected):
            return False
        self._known = transaction.tip
        self.announce()
        return True

    def advance(self, new: bytes, old: bytes) -> bool:
        """Move the branch to a verified commit, if it is still at `old`."""
        with disk.explained(self.common), disk.Staging() as staging:
            branch = refs.Move(self.common, self.ref, new, staging)
            mark = refs.Move(self.common, refs.VERIFIED, new, staging, twin=branch)
            self.save_objects(staging)
            if not branch.finish(old):
                return False
            # The write stands from here on. What follows is derived, and is made up for later.
            with contextlib.suppress(OSError, EnsembleError):
                mark.finish(None, sync=False)
        return True

    def announce(self) -> None:
        """Wake whoever waits. The view follows once the lock is free, beside the next write."""
        self._thread.moved = True
        doorbell.ring(self.local)

    def save_objects(self, staging: disk.Staging) -> None:
        """Make the pending objects durable, along with whatever else is staged."""
        renames = []
        if len(self.objects.pending) > _WORTH_A_PACK:
            from ensemble_git.store import packing

            renames = packing.stage(self.objects, staging)
        renames = renames or self.objects.stage_loose(staging)
        staging.sync()
        for temporary, final in renames:
            staging.rename(temporary, final, sync=False)
        folders = {os.path.dirname(final) for _, final in renames}
        disk.sync_directories(folders | {self.objects.directory} if folders else ())

    def refresh_view(self, thorough: bool = False, timeout: float | None = None) -> str:
        """The view's directory, rebuilt first if it is missing, stale or moved."""
        self.tip()
        if not self.transaction and (thorough or not glance.Glance(self.common).is_current()):
            self._show(thorough, timeout)
            if not self.remote:
                Contact(self.common).remove()
        return glance.directory(self.common)

    def view_held(self, timeout: float | None = None) -> contextlib.AbstractContextManager[object]:
        """Keep the view as it is. Take this after the writers' lock, or without it."""
        return self.hold("view-lock", timeout)

    def hold(
        self, name: str, timeout: float | None, busy: Busy | None = None
    ) -> contextlib.ExitStack:
        """Take one of this clone's locks, or raise `busy`."""
        stack, patience = contextlib.ExitStack(), self.lock_timeout if timeout is None else timeout
        try:
            with disk.explained(self.common):
                stack.enter_context(lock.held(f"{self.local}/{name}", patience))
        except Busy as error:
            raise busy or error from None
        return stack

    def put_off_view(self) -> None:
        """This thread's writes leave the view alone until `update_view`, to answer sooner."""
        self._thread.puts_off = True

    @property
    def puts_off_view(self) -> bool:
        return getattr(self._thread, "puts_off", False)

    def after_unlock(self) -> None:
        if not self.is_locked and not self.puts_off_view:
            self.update_view()

    def update_view(self) -> None:
        """Bring the view up to this thread's writes."""
        self._thread.puts_off = False
        if getattr(self._thread, "moved", False):
            self._thread.moved = False
            with contextlib.suppress(EnsembleError):
                self._show()

    def _show(self, thorough: bool = False, timeout: float | None = None) -> None:
        with self.view_held(timeout), disk.explained(self.common):
            ref = OUTBOX if self.remote and refs.read(self.common, OUTBOX) else self.ref
            view.update(self.objects, ref, self.find_tip, thorough)


@contextlib.contextmanager
def _owning_up() -> Iterator[None]:
    """Say so when a failure leaves it unknown whether a write was published."""
    try:
        yield
    except EnsembleError as error:
        if not error.details.get("uncertain"):
            raise
        raise LedgerUnavailable(
            f"{error.message}; the operation may have been recorded",
            "look with `ensemble timeline` before you repeat it",
        ) from error
