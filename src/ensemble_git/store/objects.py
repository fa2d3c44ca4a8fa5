"""Git objects: read through libgit2, and kept in memory until a transaction publishes them.

We write loose objects ourselves, to sync them all together: libgit2 syncs one at a time.
"""

import os
import time
import zlib
from hashlib import sha1
from typing import NamedTuple

import pygit2

from ensemble_git import git
from ensemble_git.errors import Damaged
from ensemble_git.store import disk, glance

COMMIT, TREE, BLOB = b"commit", b"tree", b"blob"
_CACHE_SIZE = 30_000
_KEPT_REPLACED = 16
_WALK = 16  # packed objects in a row
_REOPEN_AFTER = 2.0  # seconds


class Pending(NamedTuple):
    kind: bytes
    data: bytes
    base: bytes = b""  # the object that this one replaces, for a delta


class Missing(Damaged):
    """An object is not in the repository."""


def tune_for_one_process() -> None:
    """libgit2's settings are global, so the command sets these and the API does not."""
    # git does not hash what it reads either, and we keep our own cache.
    pygit2.settings.enable_strict_hash_verification(False)
    pygit2.settings.enable_caching(False)
    pygit2.settings.mwindow_size = 1 << 20
    pygit2.settings.mwindow_mapped_limit = 4 << 20


def object_id(kind: bytes, data: bytes) -> bytes:
    return sha1(b"%b %d\0%b" % (kind, len(data), data), usedforsecurity=False).digest()


def tree_copy(common: str, directory: str) -> str:
    """Where the view keeps a directory's tree, which in a pack ends a long chain of deltas."""
    return f"{common}/ensemble/trees/{directory.replace('/', ',')}"


class Objects:
    def __init__(self, common: str) -> None:
        self.common = common
        self.directory = f"{common}/objects"
        self._view = glance.directory(common) + "/"
        self.pending: dict[bytes, Pending] = {}
        self.listings: dict[bytes, dict[str, bytes]] = {}  # parsed trees
        self._cache: dict[bytes, bytes] = {}
        self._replaced: list[bytes] = []
        self._packed_in_a_row = 0
        self._loose = pygit2.OdbBackendLoose(self.directory, 0, False)
        self._open()

    def read(self, oid: bytes, keep: bool = True, path: str = "") -> bytes:
        """`path` is where the object lies in the ledger's tree."""
        data = self._cache.get(oid)
        if data is None:
            waiting = self.pending.get(oid)
            data = waiting.data if waiting else self._from_view(oid, path) or self._load(oid)
            if keep:
                self.remember(oid, data)
        return data

    def has(self, oid: bytes) -> bool:
        self._reopen_if_old()
        return oid in self.pending or self._database.exists(pygit2.Oid(raw=oid))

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
            name = oid.hex()
            # A loose object takes a whole block anyway, and is packed soon.
            packed = zlib.compress(b"%b %d\0%b" % (kind, len(data), data), int(len(data) > 4000))
            # Made side by side, the files share the disk blocks that describe them.
            temporary = staging.add(self.directory, "tmp_obj_{}", packed, 0o444)
            renames.append((temporary, f"{self.directory}/{name[:2]}/{name[2:]}"))
        return renames

    def _from_view(self, oid: bytes, path: str) -> bytes:
        """Live files are scattered over all packs, and reading them there maps most of those."""
        if not path:
            return b""
        kind = TREE if path.endswith("/") else BLOB
        copy = tree_copy(self.common, path) if kind == TREE else self._view + path
        try:
            descriptor = os.open(copy, os.O_RDONLY | os.O_NONBLOCK)
            try:
                data = os.read(descriptor, 1 << 16)
            finally:
                os.close(descriptor)
        except OSError:
            return b""
        return data if object_id(kind, data) == oid else b""

    def _open(self) -> None:
        self._database, self._opened = pygit2.Odb(self.directory), time.monotonic()
        self._packs = pygit2.OdbBackendPack(self.directory)

    def _reopen_if_old(self) -> None:
        """libgit2 keeps each pack open, and searches it, long after it has been merged away."""
        if time.monotonic() - self._opened > _REOPEN_AFTER:
            self._open()

    def _load(self, oid: bytes) -> bytes:
        self._reopen_if_old()
        # Loose first, since a miss in the packs maps pages of every index; but not on a long walk.
        # The database asks both and the alternates, and finds new packs.
        is_walking = self._packed_in_a_row > _WALK
        first, second = (self._packs, self._loose) if is_walking else (self._loose, self._packs)
        for source in (first, second, self._database):
            try:
                data: bytes = source.read(pygit2.Oid(raw=oid))[1]
            except (KeyError, OSError, pygit2.GitError):
                continue
            self._packed_in_a_row = self._packed_in_a_row + 1 if source is self._packs else 0
            return data
        # `git gc` may have moved it just now, or a partial clone has yet to fetch it.
        self._open()
        answer = git.run(
            self.common, "cat-file", "--batch", stdin=oid.hex().encode(), check=False, timeout=60
        )
        header, _, rest = answer.output.partition(b"\n")
        if answer.code or header.endswith(b"missing"):
            raise Missing(
                f"the ledger's object {oid.hex()} is missing or unreadable",
                "run `git fsck`, and fetch the ledger again from a clone that has it",
            )
        return rest[:-1]
