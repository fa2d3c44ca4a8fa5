"""Progress for long work whose size is not known, such as a first fetch."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator


@contextlib.contextmanager
def meanwhile(label: str) -> Iterator[None]:
    """On a terminal, count the seconds from the first one on, and leave nothing behind."""
    if not sys.stderr.isatty():
        yield
        return
    started, done = time.monotonic(), threading.Event()

    def count() -> None:
        line = ""
        while not done.wait(1):
            line = f"{label}: {time.monotonic() - started:.0f} s"
            # The cursor goes back, so that a warning is written over this and not after it.
            print(f"\x1b[K{line}", end="\r", file=sys.stderr, flush=True)
        print("\x1b[K" * bool(line), end="", file=sys.stderr, flush=True)

    counter = threading.Thread(target=count, daemon=True)
    counter.start()
    try:
        yield
    finally:
        done.set()
        counter.join()
