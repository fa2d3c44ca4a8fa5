"""Whether a claim still protects any work."""

import os

from ensemble_git.project import discovery, identity
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules.records import Claim
from ensemble_git.rules.settings import Settings


def is_gone(here: Worktree, token: str) -> bool:
    """Whether the token's worktree was a linked one of this clone, and has been removed."""
    clone, _, linked = token.partition(".")
    if not linked or clone != identity.clone_token(here):
        return False
    return not any(
        identity.worktree_token(worktree) == token
        # A locked worktree may be on a disk that is not mounted.
        and (os.path.isdir(worktree.top) or os.path.exists(f"{worktree.gitdir}/locked"))
        for worktree in discovery.worktrees(here)
    )


def why_finished(here: Worktree, claim: Claim, config: Settings) -> str:
    """`vanished` for a claim that was used on no branch and whose worktree is gone, else ""."""
    return "vanished" if not claim.branches and is_gone(here, claim.worktree) else ""
