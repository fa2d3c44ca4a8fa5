"""Following a remote, which is the arbiter, and keeping track of whether it answers.

Two locks: the remote's queues this clone's transfers, and the ledger's is taken inside it only
to build commits and move refs. So no local agent waits for the network to write to the outbox.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from ensemble_git.errors import (
    Busy,
    Damaged,
    EnsembleError,
    RemoteError,
    TooNew,
)
from ensemble_git.rules import times
from ensemble_git.store import commits, refs, upkeep, verification
from ensemble_git.store.branch import OUTBOX, Store
from ensemble_git.store.contact import Contact
from ensemble_git.store.line import Attempt
from ensemble_git.store.remote import outbox, transport
from ensemble_git.store.remote.transport import Transport, Unreachable
from ensemble_git.store.transaction import Tip, Transaction
from ensemble_git.store.verification import Damage

T = TypeVar("T")
PATIENCE = 60.0  # for a turn among the clones
_SLOW = 2.0  # after a failure that took this long, writes leave the remote alone for a while
_LONGEST_REST = 120.0


class RemoteDamaged(Damaged):
    """The remote's branch holds something that no event produced."""


class Crowded(Busy):
    """Other writers kept getting there first."""


TROUBLE = (Unreachable, RemoteDamaged, Crowded)


class Link:
    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.name = transport.redacted(name)
        self.transport = Transport(store.common, name, store.ref)

    def exclusive(self, patience: float = PATIENCE) -> contextlib.AbstractContextManager[object]:
        """Hold the remote's lock. Take it before the ledger's."""
        message = f"other processes here have kept {self.name} busy for {patience:g} s"
        return self.store.hold("remote-lock", patience, Crowded(message, "try again"))

    def refresh(self, only_if_due: bool = False, bulk: bool = False) -> None:
        """Bring the copy up to the remote's tip."""
        self._check_online()
        with self.exclusive(self.transport.deadline + 1 if only_if_due else PATIENCE):
            # Whoever held the lock may have fetched, or failed to, for all of us.
            contact = Contact(self.store.common)
            is_due = not only_if_due or contact.is_due(contact.read_at, self.store.clock())
            if is_due and self.is_current:
                self.pull(bulk)

    def pull(self, bulk: bool = False) -> Tip:
        """Fetch, verify and follow. The caller holds the remote's lock."""
        with self.noting():
            theirs, damage = self.look(bulk)
            if damage:
                raise self.explain(damage)
            return self.follow(theirs)

    def look(self, bulk: bool = False) -> tuple[bytes, Damage | None]:
        """The remote's tip, and what is wrong with it as a successor to this clone's."""
        ours = self.store.branch_tip().commit
        theirs = self.transport.fetch(ours, bulk)
        return theirs, verification.inspect(self.store.objects, theirs, ours)

    def follow(self, commit: bytes) -> Tip:
        """Move the branch to a verified commit that the remote has."""
        store = self.store
        with store.locked():
            old, tip = store.branch_tip(), Tip.at(store.objects, commit)
            if old == tip and not refs.read(store.common, OUTBOX):
                return tip
            if old != tip and not store.advance(commit, old.commit):
                raise Busy(f"{store.ref} moved meanwhile", "try again")
            outbox.rebase(store, tip)
            store.announce()
        arrival = Transaction(store.objects, old)
        arrival.tip, arrival.events = tip, {commit: commits.read(store.objects, commit).event()}
        upkeep.tidy(store, arrival)
        return tip

    def write(self, work: Callable[[Transaction], T]) -> Attempt[T] | None:
        """Have the remote accept what `work` commits, or else keep it in the outbox.

        None if sharing has been switched meanwhile, and nothing was done.
        """
        from ensemble_git.store.remote.delivery import Delivery

        return Delivery(self, work).make_or_keep()

    def prepare(self) -> EnsembleError | None:
        """Refresh before a batch, which is decided only once. Returns why that failed."""
        try:
            self.check_worth_trying()
            self.refresh()
        except TROUBLE as error:
            return error
        return None

    def flush(self) -> None:
        """Send the outbox, or raise."""
        from ensemble_git.store.remote.delivery import Delivery

        if refs.read(self.store.common, OUTBOX):
            Delivery(self, lambda transaction: None, alone=True).make()

    def check_worth_trying(self) -> None:
        """Raise Unreachable at once where a try would most likely wait for a time-out."""
        self._check_online()
        contact, now = Contact(self.store.common), self.store.clock()
        if not contact.is_due(contact.write_at, now):
            since = times.span(now - contact.tried)
            raise Unreachable(f"{contact.trouble}, as of {since} ago", "run `ensemble sync`")

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        """Record how a transfer went, for every process of this clone."""
        started = time.monotonic()
        try:
            yield
        except (Unreachable, Damaged, TooNew) as error:
            self.note(error, time.monotonic() - started)
            raise
        self.note(None, 0)

    def explain(self, damage: Damage) -> RemoteDamaged:
        error = verification.explain(damage, f"{self.store.ref} on {self.name}")
        hint = error.hint
        if damage.kind == verification.FOREIGN:
            hint = f"rename that branch on {self.name}, or give the ledger {transport.ANOTHER_REF}"
        return RemoteDamaged(error.message, hint, mendable=bool(damage.last_valid))

    @property
    def is_current(self) -> bool:
        """Sharing may have been switched while this process waited for a lock."""
        return self.store.remote == self.transport.name != ""

    @property
    def slow(self) -> float:
        return min(_SLOW, self.transport.deadline)

    def _check_online(self) -> None:
        if self.store.offline:
            raise Unreachable(f"{self.name} is not asked from here", "run the command itself")

    def note(
        self, error: EnsembleError | None, took: float, contact: Contact | None = None
    ) -> None:
        contact, now = contact or Contact(self.store.common), self.store.clock()
        tip = self.store.branch_tip()
        rest = max(1.0, times.duration(self.store.state(tip).settings.refresh))
        contact.tried, contact.write_at = now, 0
        if error is None:
            contact.heard, contact.failures, contact.trouble = now, 0, ""
        else:
            contact.failures += 1
            contact.trouble = error.message
            if isinstance(error, Damaged | TooNew):
                contact.trouble += f" ({error.hint})"
            elif took >= self.slow:
                rest = max(rest, min(_LONGEST_REST, 3 * took * contact.failures))
                contact.write_at = now + rest
        contact.read_at = now + rest
        self.save(contact)

    def save(self, contact: Contact) -> None:
        if self.store.remote:
            with contextlib.suppress(OSError):
                contact.save()


def needed(trouble: EnsembleError, remark: str = "") -> EnsembleError:
    """The error for an operation that cannot do without the arbiter."""
    outcome = "nothing was recorded"
    if trouble.details.get("uncertain"):
        outcome = "it is not confirmed, so do not count on it"
    message = f"{trouble.message}, and this cannot be decided without it: {outcome}"
    kind = RemoteError if isinstance(trouble, Unreachable) else type(trouble)
    return kind(message + (f"; {remark}" if remark else ""), trouble.hint)
