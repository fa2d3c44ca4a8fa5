"""Comparing the project's commits without starting git: a claim cannot afford a process.

Only the object database is opened, so the format of refs and of the index does not matter.
Answers are cached by object id, and cannot go stale.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby, islice
from typing import NamedTuple

import pygit2
from pygit2.enums import FileMode

from ensemble_git import git, libgit2
from ensemble_git.rules import patterns
from ensemble_git.rules.claims import Target

# What reading an object raises when a partial or shallow clone lacks it.
UNREADABLE = (KeyError, pygit2.GitError)
EVERYTHING = frozenset({""})

_ENTRY = re.compile(rb"\d+ [^\0]+\0.{20}", re.DOTALL)
_VERSIONS_TRIED = 500


class Entry(NamedTuple):
    mode: int
    oid: str


class Change(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None


class Commit(NamedTuple):
    tree: str
    parents: tuple[str, ...]
    authored: int
    committed: int
    is_event: bool  # of a ledger


class Graph:
    def __init__(self, common: str, extra_objects: str = "") -> None:
        libgit2.tune()
        self._common = common
        self._database = pygit2.Odb(f"{common}/objects")
        if extra_objects:
            self._database.add_disk_alternate(extra_objects)
        self._repository = pygit2.Repository()
        self._repository.set_odb(self._database)
        self.commit = lru_cache(20_000)(self._commit)
        self.merge_base = lru_cache(4096)(self._merge_base)
        self._level = lru_cache(4096)(self._compare_level)
        self._has = lru_cache(4096)(self._find_change)

    def changes(self, old: str, new: str, anchors: frozenset[str] = EVERYTHING) -> list[Change]:
        """The files that differ between two commits, at or below the folded `anchors`.

        An `old` of "" has no files. A rename shows under both names.
        """
        old_tree = old and self.commit(old).tree
        found = (self._below(old_tree, self.commit(new).tree, "", anchor) for anchor in anchors)
        return sorted({change for changes in found for change in changes}, key=lambda c: c.path)

    def differs(self, old: str, new: str, anchor: str) -> bool:
        return any(self._below(self.commit(old).tree, self.commit(new).tree, "", anchor))

    def unmerged(self, ours: str, theirs: str, anchors: frozenset[str]) -> list[Change]:
        """What `theirs` changed that `ours` has not got, by merge, rebase or squash."""
        differing = {change.path for change in self.changes(ours, theirs, anchors)}
        if not differing:
            return []
        start = self.merge_base(ours, theirs)
        return [
            change
            for change in self.changes(start, theirs, anchors)
            if change.path in differing and not self._has(ours, start, change)
        ]

    def own_changes(self, commit: str, anchors: frozenset[str]) -> list[Change]:
        return self.changes(next(iter(self.commit(commit).parents), ""), commit, anchors)

    def unpicked(self, ours: str, commit: str, anchors: frozenset[str]) -> list[Change]:
        """As `unmerged`, for one commit alone. It may undo part of what `ours` has got."""
        start = self.merge_base(ours, commit)
        made = self.own_changes(commit, anchors) if start != commit else []
        return [change for change in made if not self._has(ours, start, change)]

    def edit(self, change: Change) -> list[tuple[str, bytes]]:
        """The changed lines, with one of context. For what is not text: the two objects."""
        sides = [side for side in (change.old, change.new) if side]
        if len(sides) == 2 and all(side.mode != FileMode.COMMIT for side in sides):
            old, new = (self._database.read(side.oid)[1] for side in sides)
            patch = pygit2.Patch.create_from(old, new, context_lines=1)
            if not patch.delta.is_binary:
                return [(row.origin, row.raw_content) for hunk in patch.hunks for row in hunk.lines]
        return [(side.oid, b"") for side in sides]

    def version(self, commit: str, path: str) -> Entry | None:
        tree = self._repository[self.commit(commit).tree].peel(pygit2.Tree)
        return Entry(tree[path].filemode, str(tree[path].id)) if path in tree else None

    def submodule_above(self, commit: str, path: str) -> str:
        """The submodule that holds `path`, or ""."""
        for folder in accumulate(path.split("/")[:-1], os.path.join):
            if (entry := self.version(commit, folder)) is None or entry.mode != FileMode.TREE:
                return folder if entry and entry.mode == FileMode.COMMIT else ""
        return ""

    def first_parents(self, tip: str, stop: str = "") -> Iterator[str]:
        """From `tip` back to `stop`, to the first commit, or to where a shallow clone ends."""
        while tip and tip != stop and self._database.exists(tip):
            yield tip
            tip = next(iter(self.commit(tip).parents), "")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.merge_base(older, newer) == older

    def names(self, commit: str) -> set[str]:
        """The entries of a commit's top directory, folded."""
        return set(self._level("", self.commit(commit).tree))

    def _commit(self, oid: str) -> Commit:
        found = self._repository[oid].peel(pygit2.Commit)
        parents, committer = tuple(map(str, found.parent_ids)), found.committer
        is_event = committer.raw_email.endswith(b"@ensemble.invalid")
        return Commit(str(found.tree_id), parents, found.author.time, committer.time, is_event)

    def _merge_base(self, first: str, second: str) -> str:
        """It is "" for unrelated commits."""
        if os.path.exists(f"{self._common}/shallow"):  # only git knows where history is cut off
            return git.run(self._common, "merge-base", first, second, check=False).text
        return str(self._repository.merge_base(first, second) or "")

    def _below(self, old: str, new: str, directory: str, anchor: str) -> Iterator[Change]:
        level = self._level(old, new)
        first, _, rest = anchor.partition("/")
        for entries in [level.get(first, [])] if first else level.values():
            for name, before, after in entries:
                files = [None if _subtree(entry) else entry for entry in (before, after)]
                if any(files) and not rest:
                    yield Change(directory + name, *files)
                if _subtree(before) or _subtree(after):
                    inside = f"{directory}{name}/"
                    yield from self._below(_subtree(before), _subtree(after), inside, rest)

    def _compare_level(self, old: str, new: str) -> dict[str, list[Change]]:
        """The entries that differ between two trees, by folded name."""
        before, after = (
            set(_ENTRY.findall(self._database.read(tree)[1]) if tree and old != new else ())
            for tree in (old, new)
        )
        lost, gained = dict(map(_entry, before - after)), dict(map(_entry, after - before))
        level: dict[str, list[Change]] = {}
        for name in lost.keys() | gained.keys():
            change = Change(name, lost.get(name), gained.get(name))
            level.setdefault(patterns.fold(name), []).append(change)
        return level

    def _find_change(self, ours: str, start: str, change: Change) -> bool:
        """Later commits may have edited the same lines again, so earlier versions count too."""
        commits = islice(self.first_parents(ours, start), _VERSIONS_TRIED)
        undoing = Change(change.path, change.new, change.old)
        for version, _ in groupby(self.version(commit, change.path) for commit in commits):
            if self._includes(version, change):
                return True
            if self._includes(version, undoing):  # those lines are as they were before
                return False
        return False

    def _includes(self, version: Entry | None, change: Change) -> bool:
        """Whether merging the change into this version of the file would leave it as it is."""
        if version == change.new:
            return True
        if not (version and change.old and change.new):
            return False
        try:
            old, ours, new = (
                pygit2.IndexEntry("file", pygit2.Oid(hex=side.oid), FileMode(side.mode))
                for side in (change.old, version, change.new)
            )
            merged = self._repository.merge_file_from_index(old, ours, new)
            same = merged.contents.encode() == self._database.read(version.oid)[1]
            return merged.automergeable and merged.mode == version.mode and same
        except (*UNREADABLE, ValueError):  # not text in UTF-8
            return False


@lru_cache(maxsize=8)
def of(common: str) -> Graph:
    return Graph(common)


def covered(found: list[Change], targets: Sequence[Target]) -> list[Change]:
    return [
        change
        for change in found
        if any(patterns.covers(t.path, t.files_only, patterns.fold(change.path)) for t in targets)
    ]


def _entry(raw: bytes) -> tuple[str, Entry]:
    mode, _, name = raw[:-21].partition(b" ")
    return os.fsdecode(name), Entry(int(mode, 8), raw[-20:].hex())


def _subtree(entry: Entry | None) -> str:
    return entry.oid if entry and entry.mode == FileMode.TREE else ""
