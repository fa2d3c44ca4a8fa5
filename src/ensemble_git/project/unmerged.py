"""Changes to a path that sit on another branch. A release does not mean that work has merged."""

import contextlib
import os
from collections.abc import Sequence
from typing import NamedTuple

from ensemble_git import gitfiles
from ensemble_git.project import branches, changes, graph
from ensemble_git.project.base_branch import BaseBranch
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import patterns, text
from ensemble_git.rules.claims import Target
from ensemble_git.rules.values import is_object_id

_ABANDONED_AFTER = 30 * 86_400
_BRANCHES_COMPARED = 50
_DETACHED = "worktrees/"


class Unmerged(NamedTuple):
    branch: str
    paths: tuple[str, ...]
    is_base: bool = False
    is_detached: bool = False  # `branch` then names the worktree

    def sentence(self) -> str:
        names = text.listing([text.one_line(path) for path in self.paths])
        advice = "merge or rebase before you edit" if self.is_base else "your edits may conflict"
        kind = "worktree" if self.is_detached else "branch"
        return f"{kind} {text.one_line(self.branch)} has changes to {names} that you lack; {advice}"


def elsewhere(
    here: Worktree, targets: Sequence[Target], base: BaseBranch, now: float
) -> list[Unmerged]:
    """Each change is reported once: for the base branch if that has it, else for its own."""
    head = changes.head(here)
    if not head.commit:
        return []
    history = graph.of(here.common)
    anchors = frozenset(patterns.anchor(target.path) for target in targets)
    found, seen = [], set[tuple[str, graph.Entry | None]]()
    for ref, tip in _candidates(here, head, base, now):
        is_base = branches.name(ref) == base.name
        with contextlib.suppress(*graph.UNREADABLE):
            # To learn that a branch such as gh-pages is unrelated, all history would be read.
            if history.names(tip).isdisjoint(history.names(head.commit)):
                continue
            lacking = graph.covered(history.unmerged(head.commit, tip, anchors), targets)
            lacking = [change for change in lacking if (change.path, change.new) not in seen]
            for landed in base.tips if lacking and not is_base else ():
                waiting = {change.path for change in history.unmerged(landed, tip, anchors)}
                lacking = [change for change in lacking if change.path in waiting]
            if lacking and history.merge_base(head.commit, tip):
                seen.update((change.path, change.new) for change in lacking)
                paths = tuple(change.path for change in lacking)
                is_detached = ref.startswith(_DETACHED)
                name = ref.split("/")[1] if is_detached else branches.short(ref)
                found.append(Unmerged(name, paths, is_base, is_detached))
    return found


def _detached(here: Worktree) -> dict[str, str]:
    """The linked worktrees that are on no branch, by git's name for their heads."""
    registry = f"{here.common}/{_DETACHED}"
    names = os.listdir(registry) if os.path.isdir(registry) else []
    heads = {f"{_DETACHED}{name}/HEAD": gitfiles.read(f"{registry}{name}/HEAD") for name in names}
    return {ref: tip for ref, tip in heads.items() if is_object_id(tip)}


def _candidates(
    here: Worktree, head: changes.Head, base: BaseBranch, now: float
) -> list[tuple[str, str]]:
    """The base branch, and then the others that are in use, newest first."""
    history, ranked = graph.of(here.common), []
    for ref, tip in (branches.tips(here) | _detached(here)).items():
        is_base = branches.name(ref) == base.name
        # The pushed copy of one's own branch differs after every amend or rebase.
        if tip == head.commit or (branches.name(ref) == head.branch and not is_base):
            continue
        try:
            commit = history.commit(tip)
        except graph.UNREADABLE:
            continue
        if not commit.is_event and (is_base or now - commit.committed < _ABANDONED_AFTER):
            ranked.append((not is_base, -commit.committed, ref, tip))
    return [(ref, tip) for *_, ref, tip in sorted(ranked)[:_BRANCHES_COMPARED]]
