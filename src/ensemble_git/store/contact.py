"""When this clone last heard from its remote. The file exists only while the ledger is shared.

The quiet hook imports this module, so it imports next to nothing.
"""

import os

from ensemble_git import gitfiles

_NUMBERS = (
    *("heard", "tried", "read_at", "write_at", "failures"),
    *("pushed", "streak", "yield_until", "crowded"),
)


def is_stale(common: str, now: float) -> bool:
    """Whether a read ought to ask the remote first. Always False for a local ledger."""
    contact = Contact(common)
    return contact.exists and contact.is_due(contact.read_at, now)


class Contact:
    """One line of numbers, and one for what went wrong. It is advice, so it is not synced."""

    __slots__ = (*_NUMBERS, "_path", "exists", "trouble")

    heard: float  # the copy was the remote's tip then
    tried: float
    read_at: float  # reads leave the remote alone until then
    write_at: float  # and so do writes, after a time-out
    failures: float
    pushed: float
    streak: float  # pushes in a row that left no gap for another clone
    yield_until: float  # the gap that is left after a streak
    crowded: float  # when a push last lost a race

    def __init__(self, common: str) -> None:
        self._path = f"{common}/ensemble/contact"
        numbers, _, self.trouble = gitfiles.read(self._path).partition("\n")
        self.exists = bool(numbers) or os.path.exists(self._path)
        values = [*numbers.split(), *[""] * len(_NUMBERS)]
        for name, value in zip(_NUMBERS, values, strict=False):
            setattr(self, name, int(value) / 1000 if value.isdecimal() else 0.0)

    def is_due(self, instant: float, now: float) -> bool:
        """A try from the future means that the clock was set back."""
        return not self.tried <= now < instant

    def save(self) -> None:
        """The caller holds the remote's lock."""
        from ensemble_git.store import disk

        numbers = " ".join([str(int(getattr(self, name) * 1000)) for name in _NUMBERS])
        disk.overwrite(self._path + ".new", os.fsencode(f"{numbers}\n{self.trouble}"))
        os.rename(self._path + ".new", self._path)

    def remove(self) -> None:
        try:
            os.unlink(self._path)
        except FileNotFoundError:
            pass
