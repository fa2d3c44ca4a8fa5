"""Knowing released work again after a rebase, where the old commits are out of sight, as in CI.

Dates cannot tell a rebase from an amended edit. So a release records a fingerprint of each file's
unmerged change: its lines with one of context, which is what a clean rebase is sure to keep.
"""

import contextlib
from collections.abc import Sequence
from hashlib import sha256

from ensemble_git.project import branches, graph
from ensemble_git.project.base_branch import BaseBranch
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import patterns
from ensemble_git.rules.claims import Target
from ensemble_git.rules.events import Event
from ensemble_git.rules.records import Claim

_LABEL = "unmerged:"
_MOST_FILES = 1000


def of(history: graph.Graph, change: graph.Change) -> str:
    modes = [side and int(side.mode) for side in (change.old, change.new)]
    return sha256(ascii((change.path, modes, history.edit(change))).encode()).hexdigest()[:16]


def record(here: Worktree, base: BaseBranch, claims: Sequence[Claim]) -> str:
    """The body of the event that releases these claims."""
    history, copies = graph.of(here.common), branches.copies(here)
    names = {name for claim in claims for name in claim.branches}
    ends = {copy.tip for name in names for copy in copies.get(name, ()) if copy.is_local}
    targets = [Target(claim.path, claim.files_only) for claim in claims]
    anchors = frozenset(patterns.anchor(claim.path) for claim in claims)
    found = set[str]()
    for tip, end in ((tip, end) for tip in base.tips for end in ends):
        with contextlib.suppress(*graph.UNREADABLE):
            unmerged = graph.covered(history.unmerged(tip, end, anchors), targets)
            found.update(of(history, change) for change in unmerged[:_MOST_FILES])
    return " ".join([_LABEL, *sorted(found)[:_MOST_FILES]]) if found else ""


def recorded(event: Event) -> frozenset[str]:
    label, *found = event.body.split(" ")
    return frozenset(found if event.action == "release" and label == _LABEL else ())
