"""Reading any object of the repository, through libgit2."""

import time

import pygit2

from ensemble_git import git, libgit2

_WALK = 16  # packed objects in a row
_REOPEN_AFTER = 2.0  # seconds


class Database:
    def __init__(self, common: str) -> None:
        libgit2.tune()
        self._common, self._directory = common, f"{common}/objects"
        self._added: list[str] = []
        self._packed_in_a_row = 0
        self._loose = pygit2.OdbBackendLoose(self._directory, 0, False)
        self._open()

    def add_directory(self, directory: str) -> None:
        self._added.append(directory)
        self._open()

    def has(self, oid: bytes) -> bool:
        self._reopen_if_old()
        return self._whole.exists(pygit2.Oid(raw=oid))

    def read(self, oid: bytes) -> bytes | None:
        self._reopen_if_old()
        # Loose first, since a miss in the packs maps pages of every index; but not on a long walk.
        # The whole database asks both and the alternates, and finds new packs.
        is_walking = self._packed_in_a_row > _WALK
        first, second = (self._packs, self._loose) if is_walking else (self._loose, self._packs)
        for source in (first, second, self._whole):
            try:
                data: bytes = source.read(pygit2.Oid(raw=oid))[1]
            except (KeyError, OSError, pygit2.GitError):
                continue
            self._packed_in_a_row = self._packed_in_a_row + 1 if source is self._packs else 0
            return data
        # `git gc` may have moved it just now, or a partial clone has yet to fetch it.
        self._open()
        answer = git.run(
            self._common, "cat-file", "--batch", stdin=oid.hex().encode(), check=False, timeout=60
        )
        header, _, rest = answer.output.partition(b"\n")
        return None if answer.code or header.endswith(b"missing") else rest[:-1]

    def _open(self) -> None:
        self._whole, self._opened = pygit2.Odb(self._directory), time.monotonic()
        self._packs = pygit2.OdbBackendPack(self._directory)
        for directory in self._added:
            self._whole.add_disk_alternate(directory)

    def _reopen_if_old(self) -> None:
        """libgit2 keeps each pack open, and searches it, long after it has been merged away."""
        if time.monotonic() - self._opened > _REOPEN_AFTER:
            self._open()
