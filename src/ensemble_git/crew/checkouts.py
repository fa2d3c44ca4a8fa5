"""A member's worktree and branch. Neither is removed while it holds work."""

import contextlib
import os

from ensemble_git import git
from ensemble_git.crew.members import Member
from ensemble_git.project import changes, discovery
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import text

_BRANCHES = "crew/"


def directory_for(here: Worktree, name: str) -> str:
    """Beside the main checkout, where its searches and test runners do not look."""
    return f"{discovery.worktrees(here)[0].directory.removesuffix('.git')}.crew/{name}"


def branch_for(name: str) -> str:
    return _BRANCHES + name


def in_the_way(here: Worktree, name: str) -> str:
    """What a new member of this name would collide with, or ""."""
    if os.path.lexists(directory_for(here, name)):
        return f"{directory_for(here, name)} exists"
    return f"the branch {branch_for(name)} exists" if tip(here, branch_for(name)) else ""


def make(here: Worktree, member: Member) -> None:
    """Make the worktree, and the branch unless it was kept."""
    if _registered(here, member):  # its directory was deleted by hand
        git.run(here.common, "worktree", "remove", member.directory)
    new = () if tip(here, member.branch) else ("--no-track", "-b", member.branch)
    start = member.base if new else member.branch
    git.run(here.common, "worktree", "add", "--quiet", *new, member.directory, start)


def remove(here: Worktree, member: Member) -> str:
    """Remove both, or say why they are kept."""
    worktree, branch = _registered(here, member), tip(here, member.branch)
    if worktree and os.path.isdir(worktree.top):
        listing = ("status", "--porcelain", "-z", "--untracked-files=normal", "--no-renames")
        if changed := git.run(worktree.top, *listing).fields:
            return text.count(len(changed), "uncommitted change")
    tips = [branch, changes.head(worktree).commit if worktree else ""]
    if unmerged := _unmerged(here, list(filter(None, tips)), member.base):
        return text.count(unmerged, "unmerged commit")
    steps = [("worktree", "remove", member.directory)] if worktree else []
    for step in [*steps, *([("branch", "-D", member.branch)] if branch else [])]:
        if (result := git.run(here.common, *step, check=False)).code:
            return text.excerpt(result.errors, 200)
    with contextlib.suppress(OSError):
        os.rmdir(os.path.dirname(member.directory))
    return ""


def _unmerged(here: Worktree, tips: list[str], base: str) -> int:
    """Commits that no branch outside the crew has."""
    others = ("--not", base, f"--exclude={_BRANCHES}*", "--branches", "--")
    counting = ("rev-list", "--count", "--ignore-missing", *tips, *others)
    return int(git.run(here.common, *counting).text) if tips else 0


def _registered(here: Worktree, member: Member) -> Worktree | None:
    wanted = os.path.realpath(member.directory)
    return next((one for one in discovery.worktrees(here)[1:] if one.top == wanted), None)


def tip(here: Worktree, branch: str) -> str:
    return git.read_ref(here.common, f"refs/heads/{branch}")
