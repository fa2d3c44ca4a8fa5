"""Commits that a claim has no say over, though no branch of the claim need have them: those from
before it, and those made in its holder's worktree.

A commit's age is its committer's date. Amending or rebasing renews that, so a later edit cannot
slip into an old commit. Rebased work is known by the reflogs, or by its fingerprints.
"""

import contextlib
from collections.abc import Collection, Iterable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from ensemble_git import git
from ensemble_git.project import branches, changes, discovery, fingerprints, graph, identity
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import patterns, times
from ensemble_git.rules.records import Claim

_MOST_COMMITS = 200
_MOST_LINES = 20


class Ended(NamedTuple):
    claim: Claim
    time: str
    unmerged: frozenset[str]  # fingerprints


class Earlier:
    """With `needs_claim`, age alone is not enough: the work must have had a claim of its own.

    The branches in `distrusted` are nobody's.
    """

    def __init__(
        self,
        here: Worktree,
        ended: Iterable[Ended],
        needs_claim: bool = False,
        distrusted: Collection[str] = (),
    ) -> None:
        self._here, self._ended = here, list(ended)
        self._needs_claim, self._distrusted = needs_claim, distrusted
        self._moves = cache(branches.moves)

    def released(self, paths: set[str], change: changes.Change) -> set[str]:
        """Those that are changed exactly as they were when an earlier claim was released."""
        known = frozenset[str]().union(*{ended.unmerged for ended in self._ended})
        history, found = graph.of(self._here.common), set[str]()
        if not (known and change.before):
            return found
        if change.after:  # a partial clone has yet to fetch the files, which only git can do
            ends = (change.before, change.after)
            self._git("diff-tree", "-r", "--shortstat", *ends, "--", *changes.pathspecs(paths))
        for path in paths:
            mode, oid = change.contents[path].split()
            new = None if oid == changes.NO_OBJECT else graph.Entry(int(mode, 8), oid)
            with contextlib.suppress(*graph.UNREADABLE):
                made = graph.Change(path, history.version(change.before, path), new)
                if fingerprints.of(history, made) in known:
                    found.add(path)
        return found

    def commits(self, claim: Claim, paths: set[str], start: str, end: str) -> dict[str, set[str]]:
        """The newest such commits that `start` lacks, with the paths that each can vouch for."""
        found: dict[str, set[str]] = {}

        def add(tips: list[str], about: set[str], until: int | None) -> None:
            for commit in self._touching(tips, about, start, until):
                found.setdefault(commit, set()).update(about)

        add(self._made_under(claim), paths, None)
        folded = {path: patterns.fold(path) for path in paths}
        lines: dict[tuple[tuple[str, ...], str], set[str]] = {}
        for old, time, _ in self._ended:
            if about := {p for p in paths if patterns.covers(old.path, old.files_only, folded[p])}:
                tips = (*self._tips_of(old), *self._made_under(old))
                lines.setdefault((tips, time), set()).update(about)
        for (tips, time), about in list(lines.items())[:_MOST_LINES]:
            add(list(tips), about, _second(time))
        if not self._needs_claim:
            # git counts in seconds, and a commit in the claim's own second may have come after it.
            began = _second(claim.previous_since or claim.since)
            add([*filter(None, [end]), *self._everything], paths, began - 1)
        return found

    def _tips_of(self, claim: Claim) -> list[str]:
        names = set(claim.branches).difference(self._distrusted)
        return [copy.tip for name in sorted(names) for copy in self._copies.get(name, ())]

    def _made_under(self, claim: Claim) -> list[str]:
        """What was committed in the holder's worktree, on whatever branch or on none."""
        home, since = self._worktrees.get(claim.worktree), _second(claim.since)
        # The main checkout is often shared, so there a branch that still exists says more.
        named = (copy for name in claim.branches for copy in self._copies.get(name, ()))
        if not home or (not home.is_linked and any(copy.is_local for copy in named)):
            return []
        return [move.commit for move in self._made(home) if move.time >= since]

    def _made(self, worktree: Worktree) -> list[branches.Move]:
        return [move for move in self._moves(worktree) if move.made_here][:_MOST_COMMITS]

    @cached_property
    def _everything(self) -> list[str]:
        """Reflogs still have a commit as it was before a rebase."""
        history = graph.of(self._here.common)
        found = [move.commit for home in self._worktrees.values() for move in self._made(home)]
        for tip in (copy.tip for copies in self._copies.values() for copy in copies):
            with contextlib.suppress(*graph.UNREADABLE):
                found += [] if history.commit(tip).is_event else [tip]
        return found

    @cached_property
    def _copies(self) -> Mapping[str, list[branches.Copy]]:
        return branches.copies(self._here)

    @cached_property
    def _worktrees(self) -> dict[str, Worktree]:
        listed = discovery.worktrees(self._here)
        return {identity.worktree_token(found) or found.gitdir: found for found in listed}

    def _touching(
        self, tips: list[str], paths: set[str], start: str, until: int | None
    ) -> list[str]:
        if not (tips and paths):
            return []
        options = ["--ignore-missing", "--full-history", f"--max-count={_MOST_COMMITS}"]
        options += [] if until is None else [f"--min-age={until}"]
        revisions = "".join(f"{tip}\n" for tip in [*tips, *[f"^{start}"] * bool(start)])
        among = changes.pathspecs(paths)
        found = self._git("rev-list", *options, "--stdin", "--", *among, stdin=revisions)
        return self._git("merge-base", "--independent", *found)[:_MOST_LINES] if found else []

    def _git(self, *arguments: str, stdin: str = "") -> list[str]:
        done = git.run(self._here.common, *arguments, stdin=stdin.encode(), check=False)
        return done.text.split()


def _second(instant: str) -> int:
    return int(times.epoch(instant))
