"""Whether a claim still protects any work. In any doubt, it does."""

import os
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from itertools import islice, takewhile

from ensemble_git import git, gitfiles
from ensemble_git.project import base_branch, branches, changes, discovery, graph, identity
from ensemble_git.project.discovery import Worktree
from ensemble_git.project.graph import covered
from ensemble_git.rules import patterns, times
from ensemble_git.rules.claims import Target
from ensemble_git.rules.records import Claim

_Comparison = Callable[[str, str, frozenset[str]], list[graph.Change]]

_COMMITS_TRIED = 2000
_UNDER_WAY = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "BISECT_LOG")


def is_gone(here: Worktree, token: str) -> bool:
    """Whether the token's worktree was a linked one of this clone, and has been removed."""
    clone, _, linked = token.partition(".")
    if not linked or clone != identity.clone_token(here) or token == identity.worktree_token(here):
        return False
    # A copy of a clone on another machine has its token, and has never seen its later worktrees.
    if not identity.last_place(here, token):
        return False
    home = _home(here, token)
    return home is None or _was_deleted(home)


def _was_deleted(worktree: Worktree) -> bool:
    """Not if it was renamed, or went with its parent: that may be a move, or a disk not mounted."""
    if os.path.isdir(worktree.top) or os.path.exists(f"{worktree.gitdir}/locked"):
        return False
    try:
        parent = os.path.dirname(worktree.top)
        links = [gitfiles.read(f"{parent}/{name}/.git") for name in os.listdir(parent)]
    except OSError:
        return False
    return not any(link.endswith(f"/worktrees/{worktree.name}") for link in links)


def _home(here: Worktree, token: str) -> Worktree | None:
    """The worktree that has this token. After an `mv`, git no longer knows where that is."""
    place = identity.last_place(here, token)
    known = discovery.discover(place) if os.path.isdir(place) else None
    if known and identity.worktree_token(known) == token:
        return known
    listed = discovery.worktrees(here)
    return next((found for found in listed if identity.worktree_token(found) == token), None)


class Survey:
    """Holds claims against a base branch. It reads each thing once, so keep it only briefly."""

    def __init__(self, here: Worktree, base: base_branch.BaseBranch) -> None:
        self._here, self._base, self._history = here, base, graph.of(here.common)
        self._clone = identity.clone_token(here)
        self._head, self._moves = cache(changes.head), cache(branches.moves)
        self._uncommitted = cache(_uncommitted)
        self._is_gone, self._home = cache(partial(is_gone, here)), cache(partial(_home, here))

    def why_finished(self, claim: Claim) -> str:
        """`landed`, `vanished` or "". What is in progress in another clone cannot be seen from
        here, so its claims are never finished."""
        if not self._is_local(claim):
            return ""
        if self._is_gone(claim.worktree):
            return "vanished" if self._left_nothing(claim) else ""
        return "landed" if self.has_landed(claim) else ""

    def has_landed(self, claim: Claim) -> bool:
        """Something was committed under the claim, all of it has landed, and no more is begun."""
        # A commit straight onto the base branch is no sign that the work is complete.
        if claim.path.startswith(patterns.NAMESPACES) or claim.branches == (self._base.name,):
            return False
        try:
            if not self._may_have_landed(claim):
                return False
            latest = self._nothing_unmerged(claim) and next(self._work(claim), "")
            tests = (self._history.unmerged, self._history.unpicked)
            if not latest or not all(self._is_in(claim, latest, test) for test in tests):
                return False
        except graph.UNREADABLE:
            return False
        begun = (self._uncommitted(worktree) for worktree in self._checkouts(claim))
        return all(found is not None and not covered(found, _scope(claim)[0]) for found in begun)

    @cached_property
    def _worktrees(self) -> list[Worktree]:
        return [found for found in discovery.worktrees(self._here) if os.path.isdir(found.top)]

    @cached_property
    def _copies(self) -> dict[str, list[branches.Copy]]:
        return branches.copies(self._here)

    def _may_have_landed(self, claim: Claim) -> bool:
        """Usually not, which is cheap to see: the base branch has not changed its paths."""
        anchor, differs = patterns.anchor(claim.path), self._history.differs
        return any(not claim.base or differs(claim.base, tip, anchor) for tip in self._base.tips)

    def _left_nothing(self, claim: Claim) -> bool:
        try:
            # What was done inside a submodule shows only as a move of the whole.
            if outer := claim.base and self._history.submodule_above(claim.base, claim.path):
                claim = claim._replace(path=outer, files_only=True)
            return self._nothing_unmerged(claim, *self._heirs(claim))
        except graph.UNREADABLE:
            return False

    def _heirs(self, claim: Claim) -> list[str]:
        """Where work may be kept that was on a detached head, or on a branch since renamed."""
        local = {name: c.tip for name, cs in self._copies.items() for c in cs if c.is_local}
        if claim.branches and local.keys() >= set(claim.branches):
            return []
        since, commit = int(times.epoch(claim.since)), self._history.commit
        skipped = (self._base.name, self._head(self._here).branch)
        tips = (tip for name, tip in local.items() if name not in skipped)
        return [tip for tip in tips if tip == claim.base or commit(tip).committed >= since]

    def _nothing_unmerged(self, claim: Claim, *more: str) -> bool:
        ends = (*self._ends(claim), *more)
        return all(self._is_in(claim, end, self._history.unmerged) for end in ends)

    def _is_in(self, claim: Claim, commit: str, lacking: _Comparison) -> bool:
        """Whether the base branch has what `commit` changed under the claim."""
        targets, anchors = _scope(claim)
        tips = self._base.tips or filter(None, [claim.base])
        return any(not covered(lacking(tip, commit, anchors), targets) for tip in tips)

    def _checkouts(self, claim: Claim) -> list[Worktree]:
        """The claim's own worktree, and those that have one of its branches checked out."""
        used = self._branches(claim)
        others = [found for found in self._worktrees if self._head(found).branch in used]
        return list({w.gitdir: w for w in [*self._own_worktree(claim), *others]}.values())

    def _own_worktree(self, claim: Claim) -> list[Worktree]:
        home = self._home(claim.worktree) if self._is_local(claim) else None
        return [home] if home else []

    def _branches(self, claim: Claim) -> list[str]:
        return [name for name in claim.branches if name != self._base.name]

    def _ends(self, claim: Claim) -> list[str]:
        """The newest commits of each line of work that the claim was used on."""
        ends = [self._head(worktree).commit for worktree in self._own_worktree(claim)]
        # The copy that counts is the holder's own; the other may be from before a rebase.
        local = self._is_local(claim)
        for name in self._branches(claim):
            copies = self._copies.get(name, [])
            ends += [c.tip for c in copies if c.is_local == local] or [c.tip for c in copies]
        return list(dict.fromkeys(filter(None, ends)))

    def _is_local(self, claim: Claim) -> bool:
        return bool(self._clone) and claim.clone == self._clone

    def _work(self, claim: Claim) -> Iterator[str]:
        """The commits that were made under the claim, newest first."""
        since, history = int(times.epoch(claim.since)), self._history
        checkouts = self._checkouts(claim) if self._is_local(claim) else []
        moves = [move for worktree in checkouts for move in self._moves(worktree)]
        if moves:
            # Only a reflog tells the holder's commits from those that a pull brought along.
            moves.sort(key=lambda move: -move.time)
            made = [move.commit for move in moves if move.made_here and move.time >= since]
        else:
            made = [commit for end in self._ends(claim) for commit in self._on_branch(end, since)]
        targets, anchors = _scope(claim)
        for commit in made:
            touches = covered(history.own_changes(commit, anchors), targets)
            if touches and not (claim.base and history.is_ancestor(commit, claim.base)):
                yield commit

    def _on_branch(self, end: str, since: int) -> list[str]:
        """A branch's own recent commits. After a fast-forward, they are the base branch's too."""
        history = self._history

        def line(tip: str) -> Iterator[str]:
            commits = islice(history.first_parents(tip), _COMMITS_TRIED)
            return takewhile(lambda commit: history.commit(commit).committed >= since, commits)

        mainline = {commit for tip in self._base.tips for commit in line(tip)}
        own = [commit for commit in line(end) if commit not in mainline] or line(end)
        found = ((commit, history.commit(commit)) for commit in own)
        return [
            oid for oid, commit in found if len(commit.parents) < 2 and commit.authored >= since
        ]


def _scope(claim: Claim) -> tuple[list[Target], frozenset[str]]:
    return [Target(claim.path, claim.files_only)], frozenset({patterns.anchor(claim.path)})


def _uncommitted(worktree: Worktree) -> list[graph.Change] | None:
    """Staged, edited and untracked files. None when a rebase or a move may hide some."""
    is_busy = any(os.path.exists(f"{worktree.gitdir}/{name}") for name in _UNDER_WAY)
    if is_busy or not os.path.isdir(worktree.top):
        return None
    try:
        return [graph.Change(path, None, None) for path in changes.uncommitted(worktree)]
    except git.GitFailed:
        return None
