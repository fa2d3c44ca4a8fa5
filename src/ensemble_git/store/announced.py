"""Which items an agent has been told of. The marks are local, and never in the ledger.

The quiet hook imports this module, so it imports next to nothing.
"""

import os

from ensemble_git import gitfiles


class Announced:
    """`channel` keeps separate marks for a separate kind of reminder, such as the stop hook's."""

    def __init__(self, common: str, agent: str, channel: str = "notice") -> None:
        self._path = f"{common}/ensemble/announced/{agent.lower()}@{channel}"
        first, *keys = gitfiles.read(self._path).split("\n")
        self.last_wake = int(first) / 1000 if first.isdecimal() else 0.0
        self.keys = set(keys)

    def save(self, keys: set[str], woke_at: float | None = None) -> None:
        """`keys` are all the items that are pending and announced; older marks are dropped."""
        self.keys, self.last_wake = keys, woke_at or self.last_wake
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        temporary = f"{self._path}.{os.getpid()}"
        with open(temporary, "w", encoding="utf-8", errors="replace") as file:
            file.write("\n".join((str(int(self.last_wake * 1000)), *keys)))
        os.rename(temporary, self._path)
