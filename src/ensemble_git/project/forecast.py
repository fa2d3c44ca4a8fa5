"""What `git merge` would say to each pair of worktrees, if their work were committed now.

Each worktree is committed into a scratch object directory, through a scratch index, and git's
own merge runs on those commits. The repository is only read.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import combinations, takewhile
from typing import NamedTuple

from ensemble_git import git, gitfiles
from ensemble_git.project import changes, discovery, graph
from ensemble_git.project.base_branch import BaseBranch
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import patterns, text

_WORKERS = 8
_SETTINGS = {
    "core.fsync": "none",
    "core.looseCompression": "1",
    "core.splitIndex": "false",  # its shared half would be written beside the real index
    "core.fsmonitor": "false",
    "core.safecrlf": "false",
    "advice.addEmbeddedRepo": "false",
    "commit.gpgSign": "false",
}


class Side(NamedTuple):
    """A worktree as it is now, or the base branch."""

    name: str
    branch: str
    agents: tuple[str, ...] = ()
    is_base: bool = False

    @property
    def label(self) -> str:
        if self.is_base:
            return f"the base branch {self.name}"
        return f"{', '.join(self.agents) or self.name} ({self.branch or 'detached'})"


class Pair(NamedTuple):
    first: Side
    second: Side
    clean: bool
    conflicts: tuple[str, ...]  # may be empty although not clean: a directory moved two ways
    overlaps: tuple[str, ...]  # changed on both sides, and merged without a conflict


class Outlook(NamedTuple):
    """The pairs that have something to report, those that conflict first."""

    sides: tuple[Side, ...]
    pairs: tuple[Pair, ...]

    @property
    def clear(self) -> bool:
        return all(pair.clean for pair in self.pairs)


class _Snapshot(NamedTuple):
    side: Side
    commit: str


def outlook(
    here: Worktree,
    base: BaseBranch,
    agents_in: Callable[[Worktree], tuple[str, ...]],
    warn: Callable[[str], None],
) -> Outlook:
    worktrees = [found for found in discovery.worktrees(here) if os.path.isdir(found.top)]
    with tempfile.TemporaryDirectory(prefix="ensemble-") as directory:
        scratch = _Scratch(here, directory)
        with ThreadPoolExecutor(_WORKERS) as pool:
            taken = pool.map(lambda w: scratch.snapshot(w, agents_in(w), warn), worktrees)
            snapshots = [snapshot for snapshot in taken if snapshot]
        history = graph.Graph(here.common, scratch.objects)
        if base.tips:
            behind = not base.local or (
                base.remote and history.is_ancestor(base.local, base.remote)
            )
            tip = base.remote if behind else base.local
            snapshots = [s for s in snapshots if not _is_copy(s, base)]
            snapshots.append(_Snapshot(Side(base.name, base.name, is_base=True), tip))
        pairs = sorted(_pairs(scratch, history, snapshots, warn), key=lambda pair: pair.clean)
    return Outlook(tuple(snapshot.side for snapshot in snapshots), tuple(pairs))


def _is_copy(snapshot: _Snapshot, base: BaseBranch) -> bool:
    """A clean checkout of the base branch has nothing of its own to merge."""
    return snapshot.side.branch == base.name and snapshot.commit in base.tips


class _Scratch:
    def __init__(self, here: Worktree, directory: str) -> None:
        self._here, self._directory = here, directory
        self.objects = f"{directory}/objects"
        self.parents: dict[str, list[str]] = {}
        os.mkdir(self.objects)
        # A link, because the list of alternates cannot hold every directory name.
        os.symlink(f"{here.common}/objects", f"{directory}/project")
        settings = _SETTINGS | {"lfs.storage": f"{directory}/lfs"}
        self._options = [word for item in settings.items() for word in ("-c", "=".join(item))]
        self._env = {
            "GIT_OBJECT_DIRECTORY": self.objects,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": f"{directory}/project",
            **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "ensemble"),
            **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "forecast@invalid"),
        }

    def snapshot(
        self, worktree: Worktree, agents: tuple[str, ...], warn: Callable[[str], None]
    ) -> _Snapshot | None:
        """What `git add --all` and `git commit` would make. None before the first commit."""
        head, index = changes.head(worktree), f"{self._directory}/index-{worktree.name}"
        if not head.commit:
            return None
        side = Side(os.path.basename(worktree.top), head.branch, agents)
        if not os.path.exists(f"{worktree.gitdir}/index"):  # added with --no-checkout
            return _Snapshot(side, head.commit)
        # With its time, by which git tells which entries it cannot trust.
        shutil.copy2(f"{worktree.gitdir}/index", index)

        def run(*arguments: str, check: bool = True) -> git.Result:
            env = self._env | {"GIT_INDEX_FILE": index}
            return git.run(worktree.top, *self._options, *arguments, check=check, env=env)

        added = run("add", "--all", "--sparse", "--ignore-errors", check=False)
        if added.code:
            warn(f"some of the work in {side.name} was left out: {text.excerpt(added.errors, 200)}")
        tree = run("write-tree", "--missing-ok").text
        parents = [head.commit, *gitfiles.read(f"{worktree.gitdir}/MERGE_HEAD").split()]
        if len(parents) == 1 and tree == graph.of(worktree.common).commit(head.commit).tree:
            return _Snapshot(side, head.commit)
        lineage = [word for parent in parents for word in ("-p", parent)]
        commit = run("commit-tree", *lineage, "-m", worktree.name, tree).text
        self.parents[commit] = parents
        return _Snapshot(side, commit)

    def merge(self, pairs: list[tuple[str, str]]) -> Iterator[tuple[bool, tuple[str, ...]]]:
        """For each pair of commits: whether they merge cleanly, and the files that do not."""
        options = ("--write-tree", "--stdin", "-z", "--name-only", "--no-messages")
        lines = "".join(f"{first} {second}\n" for first, second in pairs).encode()
        arguments = (*self._options, "merge-tree", *options)
        fields = iter(git.run(self._here.directory, *arguments, stdin=lines, env=self._env).fields)
        for status in fields:
            _tree, *paths = takewhile(bool, fields)
            yield status == "1", tuple(paths)


class _Work:
    """What one side has changed since the commit where it left the other."""

    def __init__(self, history: graph.Graph, start: str, end: str) -> None:
        found = history.changes(start, end)
        self.files = {change.path for change in found}
        self._directories = {d for path in self.files for d in patterns.anchors_above(path)[:-1]}
        self._deletes = any(change.new is None for change in found)
        line = history.first_parents(end, start)
        self._has_merges = any(len(history.commit(commit).parents) > 1 for commit in line)

    def is_apart_from(self, other: "_Work") -> bool:
        """Whether their merge is sure to be clean, so that git need not be asked.

        A deletion may be part of a move, and merges on both sides may give a second merge base.
        """
        return not (
            self._deletes
            or other._deletes
            or (self._has_merges and other._has_merges)
            or self.files & (other.files | other._directories)
            or other.files & self._directories
        )


def _pairs(
    scratch: _Scratch, history: graph.Graph, snapshots: list[_Snapshot], warn: Callable[[str], None]
) -> Iterator[Pair]:
    @cache
    def work(start: str, end: str) -> _Work:
        return _Work(history, start, end)

    def fork(first: str, second: str) -> str:
        """Asked of the project's own commits, of which many pairs are the same."""
        ours, theirs = (scratch.parents.get(end, [end]) for end in (first, second))
        found = {history.merge_base(a, b) for a in ours for b in theirs} - {""}
        older = {a for a in found for b in found if a != b and history.is_ancestor(a, b)}
        return min(found - older, default="")

    diverged = []
    for first, second in combinations(snapshots, 2):
        start = fork(first.commit, second.commit)
        if not start and (second.side.is_base or not snapshots[-1].side.is_base):
            warn(f"{first.side.label} and {second.side.label} have no commit in common")
        if start and start not in (first.commit, second.commit):
            ours, theirs = work(start, first.commit), work(start, second.commit)
            if not ours.is_apart_from(theirs):
                diverged.append((first, second, ours.files & theirs.files))
    merges = scratch.merge([(first.commit, second.commit) for first, second, _ in diverged])
    for (first, second, common), (clean, conflicts) in zip(diverged, merges, strict=True):
        overlaps = common - set(conflicts)
        if overlaps or not clean:
            yield Pair(first.side, second.side, clean, conflicts, tuple(sorted(overlaps)))
