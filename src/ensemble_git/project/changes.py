"""Questions about the user's commits and index. `git` answers them: libgit2 cannot read a sparse
or split index, nor a reftable repository."""

import os
from typing import NamedTuple

from ensemble_git import git, gitfiles
from ensemble_git.errors import LedgerUnavailable, Unresolved
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import text

# Without rename detection, a rename shows under both names.
_NAMES = ("--name-only", "-z", "--no-renames", "--no-relative", "--ignore-submodules=dirty")


class Head(NamedTuple):
    branch: str
    commit: str


def head(here: Worktree) -> Head:
    """Either is "" when there is none: on a detached head, or before the first commit."""
    if gitfiles.uses_reftable(here.common):
        ref = git.run(here.directory, "symbolic-ref", "--quiet", "HEAD", check=False).text
        commit = find_commit(here, "HEAD")
    else:
        value = gitfiles.read(f"{here.gitdir}/HEAD")
        ref = value.removeprefix("ref: ") if value.startswith("ref: ") else ""
        commit = gitfiles.ref(here.common, ref) if ref else value
    return Head(text.visible(ref.removeprefix("refs/heads/")), commit if len(commit) == 40 else "")


def find_commit(here: Worktree, revision: str) -> str:
    if "\0" in revision:
        return ""
    arguments = ("--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    found = git.run(here.directory, "rev-parse", *arguments, check=False).text
    return found if len(found) == 40 else ""


def commit(here: Worktree, revision: str) -> str:
    if found := find_commit(here, revision):
        return found
    raise Unresolved(
        f"{text.excerpt(revision)!r} is not a commit in this repository",
        "check the name; commit or fetch it first",
    )


def has_path(here: Worktree, commit_id: str, path: str) -> bool:
    return git.run(here.directory, "cat-file", "-e", f"{commit_id}:{path}", check=False).code == 0


def branch_of(here: Worktree, revision: str) -> str:
    """The branch that a revision names, without its remote; "" for anything else."""
    arguments = ("--quiet", "--verify", "--symbolic-full-name", "--end-of-options", revision)
    ref = git.run(here.directory, "rev-parse", *arguments, check=False).text
    if ref.startswith("refs/remotes/"):
        return ref.split("/", 3)[-1]
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else ""


def staged(here: Worktree) -> list[str]:
    """What the next commit changes. `commit -a` and `--only` pass their own index to the hook."""
    index = os.environ.get("GIT_INDEX_FILE")
    env = {"GIT_INDEX_FILE": os.path.abspath(index)} if index else {}
    return git.run(here.directory, "diff", "--cached", *_NAMES, env=env).fields


def since_merge_base(here: Worktree, base: str, tip: str) -> list[str]:
    start = git.run(here.directory, "merge-base", base, tip, check=False).text
    if not start:
        raise LedgerUnavailable(
            f"could not check: {base[:12]} and {tip[:12]} have no common commit here",
            "in a shallow clone, run `git fetch --unshallow`",
        )
    return git.run(here.directory, "diff", *_NAMES, start, tip, "--").fields
