"""Which items an agent has been told of. The marks are local, and never in the ledger.

The quiet hook imports this module, so it imports next to nothing.
"""

import os

from ensemble_git import gitfiles
from ensemble_git.store import modes


def directory(common: str) -> str:
    return f"{common}/ensemble/announced"


class Announced:
    """`channel` keeps separate marks for a separate kind of reminder, such as the stop hook's."""

    def __init__(self, common: str, agent: str, channel: str = "notice") -> None:
        self._path = f"{directory(common)}/{agent.lower()}@{channel}"
        self._read()

    def _read(self) -> None:
        first, *keys = gitfiles.read(self._path).split("\n")
        self.last_wake = int(first) / 1000 if first.isdecimal() else 0.0
        self.keys = set(keys)

    def announce(self, keys: set[str], keep: bool = False) -> set[str]:
        """Mark `keys`, and return the new ones. Of hooks that run at once, only one gets each.

        Other marks are dropped, unless `keep`.
        """
        if keys <= self.keys:
            return set()
        import fcntl

        descriptor = os.open(self._make_folder(), os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._read()
            new = keys - self.keys
            self.save(keys | self.keys if keep else keys)
            return new
        finally:
            os.close(descriptor)

    def save(self, keys: set[str], woke_at: float | None = None) -> None:
        """`keys` are all the items that are pending and announced; older marks are dropped."""
        self.keys, self.last_wake = keys, woke_at or self.last_wake
        self._make_folder()
        temporary = f"{self._path}.{os.getpid()}"
        with open(temporary, "w", encoding="utf-8", errors="replace") as file:
            file.write("\n".join((str(int(self.last_wake * 1000)), *keys)))
        modes.share(temporary)
        os.rename(temporary, self._path)

    def _make_folder(self) -> str:
        folder = os.path.dirname(self._path)
        if not os.path.isdir(folder):
            from ensemble_git.store import disk

            disk.make_directory(folder, sync=False)
        return folder
