"""git's index of the view, for `git status` and `git grep` there.

Writes leave it alone, since its cost grows with the tree.
"""

import contextlib
import os

from ensemble_git import git, gitfiles
from ensemble_git.project import changes
from ensemble_git.project.discovery import Worktree
from ensemble_git.store import disk, glance, view

# Live trees are scattered over all packs, and git would keep every part that it read mapped.
_SMALL_WINDOWS = (
    *("-c", "core.packedGitWindowSize=4m", "-c", "core.packedGitLimit=16m"),
    *("-c", "core.deltaBaseCacheLimit=8m"),
)


def update(common: str, root: bytes) -> None:
    """Make it list the tree `root`. The caller holds the index's lock."""
    checkout = Worktree(view.registry(common), glance.directory(common))
    # Among the copies of trees, so that it goes when the view is rebuilt.
    note = glance.tree_copy(common, "index")
    index = f"{checkout.gitdir}/index"
    listed, _, stamp = gitfiles.read(note).partition(" ")
    is_untouched = stamp == gitfiles.stamp(index)
    if is_untouched and listed == root.hex():
        return
    if not (is_untouched and _amend(checkout, listed, root.hex())):
        _git(checkout, *_SMALL_WINDOWS, "read-tree", "--no-sparse-checkout", root.hex())
    disk.overwrite(note, f"{root.hex()} {gitfiles.stamp(index)}".encode())


def _amend(checkout: Worktree, old: str, new: str) -> bool:
    """False if it cannot be done, as when the old tree has been pruned."""
    with contextlib.suppress(git.GitFailed):
        changed = changes.between(checkout, old, new).contents
        lines = os.fsencode("".join(f"{entry}\t{path}\0" for path, entry in changed.items()))
        _git(checkout, "update-index", "-z", "--index-info", stdin=lines)
        return True
    return False


def _git(checkout: Worktree, *arguments: str, stdin: bytes = b"") -> None:
    # Named outright: if the view has lost its `.git`, git would find the user's own index.
    place = {"GIT_DIR": checkout.gitdir, "GIT_WORK_TREE": checkout.top}
    git.run(checkout.top, *arguments, env=place, stdin=stdin)
