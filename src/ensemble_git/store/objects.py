"""Git objects, which are kept in memory until a transaction publishes them.

Live state is read without libgit2 where it can be: loading pygit2 takes a third of a command.
We write loose objects ourselves, to sync them all together: libgit2 syncs one at a time.
"""

import os
import zlib
from hashlib import sha1
from typing import TYPE_CHECKING, NamedTuple

from ensemble_git import git, libgit2
from ensemble_git.errors import Damaged
from ensemble_git.store import disk, glance

if TYPE_CHECKING:
    from ensemble_git.store.database import Database

COMMIT, TREE, BLOB = b"commit", b"tree", b"blob"
_CACHE_SIZE = 30_000
_KEPT_REPLACED = 16


class Pending(NamedTuple):
    kind: bytes
    data: bytes
    base: bytes = b""  # the object that this one replaces, for a delta


class Missing(Damaged):
    """An object is not in the repository."""


def object_id(kind: bytes, data: bytes) -> bytes:
    return sha1(b"%b %d\0%b" % (kind, len(data), data), usedforsecurity=False).digest()


class Objects:
    def __init__(self, common: str) -> None:
        self.common = common
        self.directory = f"{common}/objects"
        self._view = glance.directory(common) + "/"
        self.pending: dict[bytes, Pending] = {}
        self.is_deciding = False  # under the lock; a decision looks mostly at recent history
        self.is_pack_due = False
        self.listings: dict[bytes, dict[str, bytes]] = {}  # parsed trees
        self._cache: dict[bytes, bytes] = {}
        self._replaced: list[bytes] = []
        self._database: Database | None = None
        if not libgit2.owns_process:
            self.database()  # now, or a program that forks could do so amid the import

    def database(self) -> "Database":
        if self._database is None:
            from ensemble_git.store.database import Database

            self._database = Database(self.common)
        return self._database

    def read(self, oid: bytes, keep: bool = True, path: str | None = None) -> bytes:
        """`path` is given for live state: where it lies in the tree, or "" if that is no help."""
        data = self._cache.get(oid)
        if data is None:
            waiting = self.pending.get(oid)
            data = waiting.data if waiting else self._live(oid, path) or self._load(oid)
            if keep:
                self.remember(oid, data)
        return data

    def has(self, oid: bytes) -> bool:
        is_new = oid in self.pending or os.path.exists(self._loose_file(oid))
        return is_new or self.database().has(oid)

    def merge_bases(self, first: bytes, second: bytes) -> set[bytes]:
        found = git.run(self.common, "merge-base", "--all", first.hex(), second.hex(), check=False)
        return set(map(bytes.fromhex, found.text.split()))

    def remember(self, oid: bytes, data: bytes) -> None:
        if len(self._cache) > _CACHE_SIZE:
            self._cache.clear()
            self.listings.clear()
        self._cache[oid] = data

    def forget(self, oid: bytes) -> None:
        """Free the memory of an object that has been replaced, once the view is done with it."""
        self._replaced.append(oid)
        if len(self._replaced) > _KEPT_REPLACED:
            oldest = self._replaced.pop(0)
            self._cache.pop(oldest, None)
            self.listings.pop(oldest, None)

    def add(self, kind: bytes, data: bytes, base: bytes = b"", save: bool = True) -> bytes:
        oid = object_id(kind, data)
        if save:
            self.pending.setdefault(oid, Pending(kind, data, base))
        self.remember(oid, data)
        return oid

    def stage_loose(self, staging: disk.Staging) -> list[tuple[str, str]]:
        """Write the pending objects under temporary names. Returns those, with the final ones."""
        renames = []
        for oid, (kind, data, _) in self.pending.items():
            # A loose object takes a whole block anyway, and is packed soon.
            packed = zlib.compress(b"%b %d\0%b" % (kind, len(data), data), int(len(data) > 4000))
            # Made side by side, the files share the disk blocks that describe them.
            temporary = staging.add(self.directory, "tmp_obj_{}", packed, 0o444)
            renames.append((temporary, self._loose_file(oid)))
        return renames

    def _loose_file(self, oid: bytes) -> str:
        name = oid.hex()
        return f"{self.directory}/{name[:2]}/{name[2:]}"

    def _live(self, oid: bytes, path: str | None) -> bytes:
        if path is None and not self.is_deciding:
            return b""
        return (self._from_view(oid, path) if path else b"") or self._if_loose(oid)

    def _from_view(self, oid: bytes, path: str) -> bytes:
        """Live files are scattered over all packs, and reading them there maps most of those."""
        kind = TREE if path.endswith("/") else BLOB
        data = _start_of(glance.tree_copy(self.common, path) if kind == TREE else self._view + path)
        return data if object_id(kind, data) == oid else b""

    def _if_loose(self, oid: bytes) -> bytes:
        """What the view lacks is new, and so hardly ever packed."""
        try:
            return zlib.decompress(_start_of(self._loose_file(oid))).partition(b"\0")[2]
        except zlib.error:
            return b""

    def _load(self, oid: bytes) -> bytes:
        data = self.database().read(oid)
        if data is None:
            raise Missing(
                f"the ledger's object {oid.hex()} is missing or unreadable",
                "run `git fsck`, and fetch the ledger again from a clone that has it",
            )
        return data


def _start_of(path: str) -> bytes:
    """Empty if it cannot be read. Python's `open` takes three times as long."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return os.read(descriptor, 1 << 16)
        finally:
            os.close(descriptor)
    except OSError:
        return b""
