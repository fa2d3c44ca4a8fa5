"""Writes that survive a power cut."""

import contextlib
import errno
import fcntl
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from ensemble_git.errors import LedgerUnavailable, ReadOnly
from ensemble_git.store import modes, threads

T = TypeVar("T")


@contextlib.contextmanager
def explained(common: str) -> Iterator[None]:
    """Turn a failure of the disk into an error that names the directory."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
            raise ReadOnly(
                f"the git directory {common} cannot be written ({error.strerror})",
                "reading still works; inside an agent's sandbox, write with the ensemble MCP tools",
            ) from error
        raise LedgerUnavailable(
            f"could not write in {common}: {error.strerror or error}",
            "free some space or mend the disk, then run the command again",
        ) from error


def make_directory(path: str, sync: bool = True) -> None:
    """Like `mkdir -p`, with the parent's mode, so that a repository shared by a group stays so."""
    parent = os.path.dirname(path)
    if not os.path.isdir(parent):
        make_directory(parent, sync)
    with contextlib.suppress(FileExistsError):
        os.mkdir(path)
        with contextlib.suppress(OSError):
            os.chmod(path, os.stat(parent).st_mode)
        sync_directories([parent] * sync)


def create(path: str, flags: int, mode: int = 0o666, sync: bool = True) -> int:
    """Open a file for writing. `sync` is for the directories that have to be made."""
    descriptor = _in_place(partial(os.open, path, os.O_RDWR | os.O_CREAT | flags, mode), path, sync)
    modes.share(path, mode)
    return descriptor


def _in_place(make: Callable[[], T], path: str, sync: bool = True) -> T:
    """git removes empty directories at any moment, so make the one for `path` again as needed."""
    for _ in range(10):
        try:
            return make()
        except FileNotFoundError:
            with contextlib.suppress(FileNotFoundError):
                make_directory(os.path.dirname(path), sync)
    return make()


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def overwrite(path: str, data: bytes) -> None:
    """In place and unsynced, for what is derived."""
    descriptor = create(path, 0)
    try:
        os.ftruncate(descriptor, os.write(descriptor, data))
    finally:
        os.close(descriptor)


class Staging:
    """Temporary files that are synced together. Whatever was not renamed is removed on exit."""

    def __init__(self) -> None:
        self._open: list[int] = []
        self._paths: set[str] = set()
        self.until_exit = contextlib.ExitStack()

    def __enter__(self) -> "Staging":
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in self._open:
            os.close(descriptor)
        for path in self._paths:
            with contextlib.suppress(OSError):
                os.unlink(path)
        self.until_exit.close()

    def add(self, directory: str, template: str, data: bytes, mode: int = 0o666) -> str:
        path = _unique(directory, template)
        self._open.append(create(path, os.O_EXCL, mode))
        self._paths.add(path)
        write_all(self._open[-1], data)
        return path

    def link(self, directory: str, template: str, staged: str) -> str:
        """A second name for a staged file; "" where that cannot be had."""
        path = _unique(directory, template)
        try:
            os.link(staged, path)
        except OSError:
            return ""
        self._paths.add(path)
        return path

    def sync(self) -> None:
        # Starting write-back on all of them first lets the disk work on them at once.
        if sys.platform == "linux":
            for descriptor in self._open:
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        threads.together(os.fsync, self._open)
        while self._open:
            os.close(self._open.pop())

    def rename(self, path: str, target: str, sync: bool = True) -> None:
        """Without `sync`, the caller syncs the parent of a directory that this has to make."""
        _in_place(partial(os.rename, path, target), target, sync)
        self._paths.discard(path)


def _unique(directory: str, template: str) -> str:
    return f"{directory}/{template.format(os.urandom(6).hex())}"


def sync_directories(paths: Iterable[str]) -> None:
    with contextlib.ExitStack() as stack:
        descriptors = []
        for path in paths:
            # One that is gone was emptied by `git gc`, which had synced its pack.
            with contextlib.suppress(FileNotFoundError):
                descriptors.append(os.open(path, os.O_RDONLY))
                stack.callback(os.close, descriptors[-1])
        threads.together(os.fsync, descriptors)
        # On macOS fsync stops at the drive's cache. One flush serves all before it.
        if sys.platform == "darwin" and descriptors:
            fcntl.fcntl(descriptors[0], fcntl.F_FULLFSYNC)


def replace(path: str, text: str) -> None:
    """Replace a small file, whole and durably."""
    directory = os.path.dirname(path)
    with Staging() as staging:
        temporary = staging.add(directory, ".tmp-{}", os.fsencode(text) + b"\n")
        staging.sync()
        staging.rename(temporary, path)
    sync_directories([directory])
