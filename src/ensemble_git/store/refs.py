"""Moving a ref only if it still has the value that was read.

For the files backend this follows git's own protocol, with the new value synced beforehand, so
that the lock is held for microseconds. libgit2 cannot open a reftable, so there git does it.
"""

import contextlib
import os
import time
from collections.abc import Iterator

from ensemble_git import git, gitfiles
from ensemble_git.errors import Busy, LedgerUnavailable
from ensemble_git.store import disk, leftovers

VERIFIED = "refs/ensemble/verified"
DISPLACED = "refs/ensemble/displaced/"
_OURS = (VERIFIED, DISPLACED, "refs/ensemble/outbox", "refs/ensemble/fetched")
_PATIENCE = 5.0


class Move:
    """A ref's next value. Stage it, sync the staging, and only then `finish`."""

    def __init__(
        self, common: str, name: str, new: bytes, staging: disk.Staging, twin: "Move | None" = None
    ) -> None:
        """A `twin` with the same value lends its file, which saves writing and freeing one."""
        self._common, self._name, self._new, self._staging = common, name, new.hex(), staging
        self._path = f"{common}/{name}"
        self._staged = ""
        if not gitfiles.uses_reftable(common):
            place = os.path.dirname(self._path), leftovers.STAGED_REF
            linked = staging.link(*place, twin._staged) if twin else ""
            self._staged = linked or staging.add(*place, f"{self._new}\n".encode())

    def finish(self, old: bytes | None, sync: bool = True) -> bool:
        """False when the ref is not `old` any more. Empty means absent; None, any value."""
        if not self._staged:
            return self._with_git(old)
        with _locked(self._path + ".lock", self._common):
            if old is not None and gitfiles.ref(self._common, self._name) != old.hex():
                return False
            self._staging.rename(self._staged, self._path)
        if sync:
            make_durable(self._common, self._name)
        return True

    def _with_git(self, old: bytes | None) -> bool:
        expected = () if old is None else (old.hex(),)
        deadline = time.monotonic() + _PATIENCE
        while True:
            arguments = ("update-ref", "--no-deref", self._name, self._new, *expected)
            done = git.run(self._common, *arguments, check=False)
            if not done.code:
                return True
            if expected and git.read_ref(self._common, self._name) != expected[0]:
                return False
            lock = f"{self._common}/reftable/tables.list.lock"
            if "lock" not in done.errors:
                raise git.GitFailed(f"could not move {self._name}: {done.errors.strip()}")
            _outwait(lock, self._common, deadline)


def checked_name(name: str) -> str:
    """`ensemble.ref` as a full ref. A short name is a branch."""
    import pygit2

    full = name if name.startswith("refs/") else f"refs/heads/{name}"
    if not pygit2.reference_is_valid_name(full) or full.startswith(_OURS):
        raise LedgerUnavailable(
            f"git config ensemble.ref is {name!r}, which the ledger cannot use",
            "set it to a ref such as refs/ensemble/ledger",
        )
    return full


def check_free(common: str, name: str) -> None:
    """git cannot hold both `ensemble` and `ensemble/x`."""
    above = [name[:cut] for cut in range(len("refs/x"), len(name)) if name[cut] == "/"]
    listed = git.run(common, "for-each-ref", "--format=%(refname)", name, *above[1:]).text.split()
    for other in listed:
        if other.startswith(name + "/") or other in above:
            raise LedgerUnavailable(
                f"git cannot create {name} beside {other}",
                "give the ledger another ref: `git config ensemble.ref refs/ensemble/ledger`",
            )
    with contextlib.suppress(OSError):
        os.rmdir(f"{common}/{name}")


def read(common: str, name: str) -> bytes:
    """A ref's object, or empty. A symbolic or garbled ref reads as an object that cannot exist."""
    value = git.read_ref(common, name)
    try:
        return bytes.fromhex(value) if len(value) in (0, 40) else bytes(20)
    except ValueError:
        return bytes(20)


def move(common: str, name: str, new: bytes, old: bytes | None) -> bool:
    """Point a ref at an object that is on disk already."""
    with disk.Staging() as staging:
        staged = Move(common, name, new, staging)
        staging.sync()
        return staged.finish(old)


def make_durable(common: str, name: str) -> None:
    """Sync a ref's last move."""
    folder = "reftable" if gitfiles.uses_reftable(common) else os.path.dirname(name)
    try:
        disk.sync_directories([f"{common}/{folder}"])
    except OSError as error:
        raise LedgerUnavailable(
            f"the disk failed ({error.strerror})", "mend the disk", uncertain=True
        ) from error


@contextlib.contextmanager
def _locked(lock: str, common: str) -> Iterator[None]:
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            _take(lock, f"{common}/ensemble/signature")
            break
        except FileExistsError:
            _outwait(lock, common, deadline)
    try:
        yield
    finally:
        # The ref may have moved, so this must not fail the write. The next writer removes it.
        with contextlib.suppress(OSError):
            os.unlink(lock)


def _take(lock: str, signed: str) -> None:
    """Linking a file that is signed already is cheaper than making one, where it can be done."""
    try:
        # A lock that is there may be this very file, and has to grow old if its owner is dead.
        if not os.path.lexists(lock):
            os.utime(signed)
        os.link(signed, lock)
    except FileExistsError:
        raise
    except OSError:
        with open(disk.create(lock, os.O_EXCL), "w") as file:
            file.write(leftovers.SIGNATURE)
        with contextlib.suppress(OSError):
            os.link(lock, signed)


def _outwait(lock: str, common: str, deadline: float) -> None:
    if leftovers.remove_if_dead(lock, common):
        return
    if time.monotonic() > deadline:
        raise Busy(
            f"another process holds {lock}",
            "let the running git command finish, then try again; `ensemble doctor` names it",
        )
    time.sleep(0.002)
