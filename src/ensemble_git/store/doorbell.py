"""Waking local waiters as soon as the ledger moves. Each listens on a named pipe."""

import contextlib
import errno
import os
import select
from collections.abc import Callable, Iterator

from ensemble_git.store import disk, modes


def ring(local: str) -> None:
    folder = f"{local}/waiters"
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if not name.startswith("."):
                _ring(f"{folder}/{name}")


@contextlib.contextmanager
def listening(local: str) -> Iterator[Callable[[float], None]]:
    """Gives a `sleep(seconds)` that a ring cuts short. With no pipe, it just sleeps."""
    name, pipes = os.urandom(8).hex(), list[int]()
    path, hidden = f"{local}/waiters/{name}", f"{local}/waiters/.{name}"
    with contextlib.suppress(OSError):
        disk.make_directory(os.path.dirname(path))
        os.mkfifo(hidden)
        modes.share(hidden)
        # Open for writing too, or the pipe would read as ended after the first ring.
        pipes.append(os.open(hidden, os.O_RDWR | os.O_NONBLOCK))
        os.rename(hidden, path)

    def sleep(seconds: float) -> None:
        for pipe in select.select(pipes, [], [], max(0, seconds))[0]:
            os.read(pipe, 65_536)

    try:
        yield sleep
    finally:
        for pipe in pipes:
            with contextlib.suppress(OSError):
                os.unlink(path)
            os.close(pipe)


def _ring(path: str) -> None:
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:  # its waiter was killed
            with contextlib.suppress(OSError):
                os.unlink(path)
        return
    with contextlib.suppress(OSError):
        os.write(pipe, b".")
    os.close(pipe)
