"""Commits of several processes, collected in a file so that one of them can publish them all.

A group lasts only while its leader holds the file's lock. So nothing in it is ever published
late, and nothing is read from it after a crash. Those who add to it hold the writers' lock.
"""

import contextlib
import marshal
import os
from collections.abc import Iterator
from itertools import islice

from ensemble_git.store import disk, lock
from ensemble_git.store.objects import Pending
from ensemble_git.store.transaction import Tip, Transaction

# The file's first byte. SENT: whether it was published is not known, and it may yet be.
UNSENT, SENT, PUBLISHED = b"-", b"?", b"!"
_SIZE = 4  # bytes that give the length of each entry


class Group:
    def __init__(self, path: str, descriptor: int) -> None:
        self._path, self._descriptor = path, descriptor
        self._end = len(UNSENT)
        self.base = self.tip = Tip()
        self.objects: dict[bytes, Pending] = {}

    def read(self) -> None:
        """Take in the entries that are new. One that was cut short is ignored, and overwritten."""
        rest = memoryview(os.pread(self._descriptor, self._size - self._end, self._end))
        while len(rest) >= (end := _SIZE + int.from_bytes(rest[:_SIZE])):
            base, tip, objects = marshal.loads(rest[_SIZE:end])
            self.base, self.tip = Tip(*base), Tip(*tip)
            self.objects.update([(row[0], Pending(*row[1:])) for row in objects])
            rest, self._end = rest[end:], self._end + end

    def add(self, base: Tip, transaction: Transaction) -> None:
        """`transaction` went on from the group's tip, with the group's objects as its first."""
        new = islice(transaction.pending.items(), len(self.objects), None)
        entry = marshal.dumps((tuple(base), tuple(transaction.tip), [(o, *p) for o, p in new]))
        os.ftruncate(self._descriptor, self._end)
        os.lseek(self._descriptor, self._end, os.SEEK_SET)
        disk.write_all(self._descriptor, len(entry).to_bytes(_SIZE) + entry)

    def close(self) -> bool:
        """Admit no more, and say whether it was open until now."""
        if not os.fstat(self._descriptor).st_nlink:
            return False
        os.unlink(self._path)
        return True

    def mark(self, state: bytes) -> None:
        os.pwrite(self._descriptor, state, 0)

    def wait(self, timeout: float) -> bool:
        """Whether the leader has let go in time."""
        return lock.take(self._descriptor, timeout, shared=True)

    @property
    def state(self) -> bytes:
        return os.pread(self._descriptor, len(UNSENT), 0)

    @property
    def _size(self) -> int:
        return os.fstat(self._descriptor).st_size


@contextlib.contextmanager
def founded(path: str) -> Iterator[Group]:
    descriptor = disk.create(path, os.O_EXCL)
    try:
        lock.take(descriptor, 0)
        (group := Group(path, descriptor)).mark(UNSENT)
        yield group
    finally:
        lock.close(descriptor)


@contextlib.contextmanager
def found(path: str) -> Iterator[Group | None]:
    """The open group, if there is one. One whose leader has gone is removed."""
    try:
        descriptor = os.open(path, os.O_RDWR)
    except (FileNotFoundError, PermissionError):
        descriptor = -1
    if descriptor < 0:
        yield None
        return
    try:
        group = Group(path, descriptor)
        yield None if group.wait(0) and group.close() else group
    finally:
        lock.close(descriptor)
