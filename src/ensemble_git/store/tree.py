"""A git tree that is read on demand and edited in memory.

Only plain files and directories with harmless names can be read, whoever made the tree.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from ensemble_git.errors import Damaged
from ensemble_git.store.objects import BLOB, TREE, Objects, object_id

EMPTY = b""
# Each entry as git stores it, by name and in order. Git too sorts as if a directory ended in "/".
Entries = dict[str, bytes]
_ENTRY = re.compile(rb"((?:100644|(4)0000) ([\w+@%=-][\w.+@%=-]{0,254})\0.{20})", re.DOTALL)


def entries(objects: Objects, oid: bytes, path: str = "") -> Entries:
    found = objects.listings.get(oid)
    if found is None:
        raw = objects.read(oid, path=path) if oid else b""
        found = {
            name.decode() + ("/" if is_directory else ""): entry
            for entry, is_directory, name in _ENTRY.findall(raw)
        }
        if sum(map(len, found.values())) != len(raw) or list(found) != sorted(found):
            raise Damaged(
                f"the tree {oid.hex()} holds a link, a program or an odd name, or is unsorted",
                "run `ensemble doctor`",
            )
        objects.listings[oid] = found
    return found


def differences(
    objects: Objects, old: bytes, new: bytes, directory: str = ""
) -> Iterator[tuple[str, bytes, bytes]]:
    """Each path that differs, with its old and new object (EMPTY for none).

    A directory comes after its contents.
    """
    if directory.count("/") > 8:
        raise Damaged(
            f"the ledger's tree is nested too deeply: {directory}", "run `ensemble doctor`"
        )
    before, after = entries(objects, old), entries(objects, new)
    changed = {name for name, _ in before.items() ^ after.items()}
    # Removals first: a file may take the name of a directory.
    for name in sorted(changed, key=after.__contains__):
        left, right = before.get(name, EMPTY)[-20:], after.get(name, EMPTY)[-20:]
        if name.endswith("/"):
            yield from differences(objects, left, right, directory + name)
        yield directory + name, left, right


class Tree:
    """Sealing keeps all that was read, so one tree serves a run of events best."""

    def __init__(self, objects: Objects, root: bytes) -> None:
        self._objects = objects
        self._root = root
        self._edited: dict[str, Entries] = {}
        self._found: dict[str, Entries] = {}  # every directory that was looked at, edited or not
        self._unsorted: set[str] = set()
        self._raw: dict[str, bytes] = {}  # files, and directories that are not being edited
        self._written: dict[str, bytes] = {}
        self._removed: set[bytes] = set()

    def read(self, path: str) -> bytes | None:
        data = self._raw.get(path)
        if data is None:
            directory, name = _split(path)
            if entry := self._entries(directory).get(name):
                data = self._raw[path] = self._objects.read(entry[-20:], path=path)
        return data

    def object_at(self, path: str) -> bytes:
        directory, name = _split(path)
        return self._entries(directory)[name][-20:]

    def write(self, path: str, data: bytes) -> None:
        directory, name = _split(path)
        entry = b"100644 %b\0%b" % (name.encode(), object_id(BLOB, data))
        if self._entries(directory).get(name) != entry:
            self._put(directory, name, entry)
            self._raw[path] = self._written[path] = data

    def remove(self, path: str) -> None:
        directory, name = _split(path)
        if name not in self._entries(directory):
            return
        entry = self._edit(directory).pop(name)
        self._raw.pop(path, None)
        if self._written.pop(path, None) is None:
            self._removed.add(entry[-20:])
        if directory and not self._edited[directory]:
            del self._edited[directory], self._found[directory]
            self.remove(directory)

    def names(self, directory: str, containing: str = "") -> list[str]:
        if containing and not self._may_hold(directory, containing.removesuffix("/").encode()):
            return []
        listing = self._entries(directory)
        found = [name for name in listing if containing in name] if containing else list(listing)
        return sorted(found) if directory in self._unsorted else found

    def search(self, directory: str, containing: str = "") -> list[str]:
        needle, found = containing.encode(), list[str]()
        for name, entry in self._entries(directory).items():
            if self._may_hold(folder := directory + name, needle, entry):
                found += [folder + item for item in self._entries(folder) if containing in item]
        return sorted(found)

    def seal(self, save: bool = True) -> bytes:
        """Return the root. With `save`, the new objects join those pending."""
        objects, edited = self._objects, self._edited
        for path in self._unsorted & edited.keys():
            edited[path] = self._found[path] = dict(sorted(edited[path].items()))
        for path, data in self._written.items():
            directory, name = _split(path)
            # A file that only changed its name is on disk already.
            if edited[directory][name][-20:] not in self._removed:
                objects.add(BLOB, data, save=save)
        for path in sorted(edited, key=len, reverse=True):
            listing = edited[path]
            directory, name = _split(path)
            old = edited[directory][name][-20:] if path else self._root
            objects.forget(old)
            raw = self._raw[path] = b"".join(listing.values())
            oid = objects.add(TREE, raw, old, save)
            objects.listings[oid] = listing
            if path:
                edited[directory][name] = b"40000 %b\0%b" % (name[:-1].encode(), oid)
            else:
                self._root = oid
        self._edited, self._written, self._removed, self._unsorted = {}, {}, set(), set()
        return self._root

    def _entries(self, path: str) -> Entries:
        listing = self._found.get(path)
        if listing is None:
            directory, name = _split(path)
            oid = self._entries(directory).get(name, EMPTY)[-20:] if path else self._root
            listing = self._found[path] = entries(self._objects, oid, path)
        return listing

    def _may_hold(self, path: str, needle: bytes, entry: bytes = EMPTY) -> bool:
        """Most directories are ruled out by their raw bytes, without being parsed."""
        raw = self._raw.get(path)
        if raw is None and (not path or path in self._edited):
            return True
        if raw is None and entry:  # which spares looking the directory up
            raw = self._raw[path] = self._objects.read(entry[-20:], path=path)
        return needle in (raw or self.read(path) or b"")

    def _edit(self, path: str) -> Entries:
        listing = self._edited.get(path)
        if listing is None:
            listing = self._entries(path).copy()
            if path:
                directory, name = _split(path)
                if name not in self._edit(directory):
                    self._put(directory, name, EMPTY)
            self._edited[path] = self._found[path] = listing
            self._raw.pop(path, None)
        return listing

    def _put(self, directory: str, name: str, entry: bytes) -> None:
        listing = self._edit(directory)
        # Most names are there already, or start with a position and so come last.
        if name not in listing and name < next(reversed(listing), ""):
            self._unsorted.add(directory)
        listing[name] = entry


@lru_cache(1024)
def _split(path: str) -> tuple[str, str]:
    cut = path.rfind("/", 0, -1) + 1
    return path[:cut], path[cut:]
