"""The project's branches and reflogs. Their files are read directly, which takes no process."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from ensemble_git import git, gitfiles
from ensemble_git.project.discovery import Worktree

LOCAL, REMOTE = "refs/heads/", "refs/remotes/"

_BRANCH = re.compile(r"^([0-9a-f]{40}) (refs/(?:heads|remotes)/.+)$", re.MULTILINE)
_LOGGED = re.compile(r"^\w{40} (\w{40}) .*> (\d+) [-+]\d+\t(.*)$", re.MULTILINE)
_SHOWN = re.compile(r"^(\w{40}) HEAD@\{(\d+)\} (.*)$", re.MULTILINE)
# The entries that git writes for a commit that was made here, and not fetched or merged.
_MADE = re.compile(
    r"commit(?! \(merge)|cherry-pick|revert|am\b"
    r"|(?:rebase|pull)[^:]*\((?:pick|continue|squash|fixup|reword|edit)\)"
)


class Move(NamedTuple):
    """One entry of a reflog."""

    commit: str
    time: int
    made_here: bool


class Copy(NamedTuple):
    """A branch as this clone has it, or as it last saw it on a remote."""

    tip: str
    is_local: bool


def copies(here: Worktree) -> dict[str, list[Copy]]:
    """By the branch's name."""
    found: dict[str, list[Copy]] = {}
    for ref, tip in tips(here).items():
        found.setdefault(name(ref), []).append(Copy(tip, ref.startswith(LOCAL)))
    return found


def tips(here: Worktree) -> dict[str, str]:
    """The commit of each local and remote-tracking branch, by full name."""
    common = here.common
    if gitfiles.uses_reftable(common):
        listing = git.run(common, "for-each-ref", "--format=%(objectname) %(refname)").text
        return {ref: tip for ref, tip in _listed(listing).items() if not ref.endswith("/HEAD")}
    # Loose first: `pack-refs` writes before it deletes.
    loose = [
        f"{gitfiles.read(f'{directory}/{name}')} {directory[len(common) + 1 :]}/{name}"
        for top in (LOCAL, REMOTE)
        for directory, _, names in os.walk(f"{common}/{top.rstrip('/')}")
        for name in names
        if not name.endswith(".lock")
    ]
    return {**_packed(gitfiles.read(f"{common}/packed-refs")), **_listed("\n".join(loose))}


def short(ref: str) -> str:
    """`main`, or `origin/main`."""
    return ref.split("/", 2)[2]


def name(ref: str) -> str:
    """`main`, also for a remote's."""
    return ref.split("/", 3 if ref.startswith(REMOTE) else 2)[-1]


def moves(worktree: Worktree) -> list[Move]:
    """Where a worktree's HEAD has been, newest first. It outlives the branches that it names."""
    if gitfiles.uses_reftable(worktree.common):
        arguments = ("--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gd %gs")
        found = _SHOWN.findall(git.run(worktree.directory, "log", *arguments, check=False).text)
    else:
        found = _LOGGED.findall(gitfiles.read(f"{worktree.gitdir}/logs/HEAD"))[::-1]
    return [Move(commit, int(time), bool(_MADE.match(what))) for commit, time, what in found]


def _listed(listing: str) -> Mapping[str, str]:
    return {ref: tip for tip, ref in _BRANCH.findall(listing)}


_packed = lru_cache(maxsize=2)(_listed)
