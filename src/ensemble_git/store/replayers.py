"""Other processes that replay stretches of history, since each commit is checked on its own.

One only vouches for the commits that it found sound. The caller checks all others itself, so a
fault, or a process that fails, needs no other channel. `multiprocessing` will not do: it forks a
caller that may have threads, or runs the caller's script again.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

_SHORTEST = 2000  # events that are worth starting Python for
_MOST = 8


class Replayer:
    def __init__(self, common: str) -> None:
        self.process = subprocess.Popen(
            # With -P, no file of the user's project can be imported in place of ours.
            [sys.executable, "-P", "-m", __name__, common],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def give(self, stretch: list[bytes]) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError), self.process.stdin as pipe:
            pipe.write(b"".join(stretch))

    def vouched(self) -> int:
        """How many of its commits are sound, from the first on."""
        assert self.process.stdout
        return int(self.process.stdout.read() or 0)


@contextlib.contextmanager
def started(common: str, events: int) -> Iterator[list[Replayer]]:
    """One for each core but the caller's, as far as there is work."""
    with contextlib.ExitStack() as stack:
        replayers = []
        for _ in range(min(os.cpu_count() or 1, _MOST, events // _SHORTEST) - 1):
            with contextlib.suppress(OSError):  # such as a limit on processes
                replayers.append(replayer := Replayer(common))
                stack.enter_context(replayer.process)
                stack.callback(replayer.process.kill)
        yield replayers


def _main() -> None:
    from ensemble_git import libgit2
    from ensemble_git.store import objects, verification

    libgit2.owns_process = True
    given = sys.stdin.buffer.read()
    stretch = [given[start : start + 20] for start in range(0, len(given), 20)]
    sound, _ = verification.first_fault(objects.Objects(sys.argv[1]), stretch)
    os.write(1, b"%d" % sound)


if __name__ == "__main__":
    _main()
