"""Questions about the user's commits and index. `git` answers them: libgit2 cannot read a sparse
or split index, nor a reftable repository."""

import os
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ensemble_git import git, gitfiles
from ensemble_git.errors import LedgerUnavailable, Unresolved
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import text
from ensemble_git.rules.values import is_object_id

# Without rename detection, a rename shows under both names.
RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative", "--ignore-submodules=dirty")
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
NO_OBJECT = "0" * 40
DELETED = f"000000 {NO_OBJECT}"
_MOST_PATHSPECS = 200

# What each changed path holds afterwards: its mode and object, or DELETED.
Contents = dict[str, str]


class Head(NamedTuple):
    branch: str
    commit: str


class Change(NamedTuple):
    before: str  # a commit, or "" when there is none
    contents: Contents
    after: str = ""  # a commit, once the change has been committed
    published: tuple[str, ...] = ()  # commits whose history is no part of the change

    @property
    def submodules(self) -> list[str]:
        return [path for path, content in self.contents.items() if content.startswith("160000")]


def pathspecs(paths: Collection[str]) -> list[str]:
    """Empty for many paths: git is then quicker to list everything."""
    return [f":(literal){path}" for path in paths] if len(paths) <= _MOST_PATHSPECS else []


def head(here: Worktree) -> Head:
    """Either is "" when there is none: on a detached head, or before the first commit."""
    if gitfiles.uses_reftable(here.common):
        ref = git.run(here.directory, "symbolic-ref", "--quiet", "HEAD", check=False).text
        commit = find_commit(here, "HEAD")
    else:
        value = gitfiles.read(f"{here.gitdir}/HEAD")
        ref = value.removeprefix("ref: ") if value.startswith("ref: ") else ""
        commit = gitfiles.ref(here.common, ref) if ref else value
    branch = text.visible(ref.removeprefix("refs/heads/"))
    return Head(branch, commit if is_object_id(commit) else "")


def find_commit(here: Worktree, revision: str) -> str:
    if "\0" in revision:
        return ""
    arguments = ("--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    found = git.run(here.directory, "rev-parse", *arguments, check=False).text
    return found if is_object_id(found) else ""


def commit(here: Worktree, revision: str) -> str:
    if found := find_commit(here, revision):
        return found
    raise Unresolved(
        f"{text.quoted(revision)} is not a commit in this repository",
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


def is_ancestor(here: Worktree, older: str, newer: str) -> bool:
    return not git.run(here.common, "merge-base", "--is-ancestor", older, newer, check=False).code


def merge_base(here: Worktree, first: str, *others: str) -> str:
    """Where `first` left the others; "" when this clone shows no such commit."""
    return git.run(here.common, "merge-base", first, *others, check=False).text


def staged(here: Worktree) -> Change:
    """What the next commit changes. `commit -a` and `--only` pass their own index to the hook."""
    index = os.environ.get("GIT_INDEX_FILE")
    return _in_index(here, os.path.abspath(index) if index else f"{here.gitdir}/index")


def uncommitted(here: Worktree) -> list[str]:
    """The paths that are staged, edited or untracked, and not ignored."""
    options = ("--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
    status = _in_checkout(here, "status", "--porcelain", "-z", *options)
    return [entry[3:].rstrip("/") for entry in status.fields]


def on_disk(here: Worktree, paths: Iterable[str]) -> Change:
    """What committing these paths would change. It writes no object, and a copy of the index."""
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as scratch:
        index = f"{scratch}/index"
        if os.path.exists(f"{here.gitdir}/index"):
            shutil.copy2(f"{here.gitdir}/index", index)
        update = ("update-index", "--add", "--remove", "--replace", "--info-only", "-z", "--stdin")
        names = b"".join(os.fsencode(path) + b"\0" for path in paths)
        _in_checkout(here, "-c", "core.splitIndex=false", *update, index=index, stdin=names)
        return _in_index(here, index)


def between(here: Worktree, before: str, after: str) -> Change:
    listed = git.run(here.common, "diff-tree", "-r", *RAW, before or EMPTY_TREE, after, "--")
    return Change(before, dict(entries(listed)), after)


def since_merge_base(here: Worktree, base: str, tip: str) -> Change:
    if start := merge_base(here, base, tip):
        return between(here, start, tip)
    raise LedgerUnavailable(
        f"could not check: {base[:12]} and {tip[:12]} have no common commit here",
        "in a shallow clone, add `--remote origin` to fetch the history that is needed",
    )


def pushed(here: Worktree, tip: str, replaced: str, remote: str, base: Iterable[str]) -> Change:
    """What a push of `tip` changes. A new branch is measured from where it left the remote's."""
    if replaced != NO_OBJECT and find_commit(here, replaced):
        return between(here, replaced, tip)
    known = (tip, "--not", f"--remotes={remote}", *base, "--")
    walk = git.run(here.common, "rev-list", "--boundary", "--topo-order", *known).text.split()
    edges = tuple(line[1:] for line in walk if line.startswith("-"))
    start = merge_base(here, tip, *edges) if edges else "" if walk else tip
    return between(here, start, tip)._replace(published=edges)


def entries(listing: git.Result) -> Iterator[tuple[str, str]]:
    """The path and new content of each line of RAW output. A commit's id comes with no content."""
    fields = iter(listing.fields)
    for field in fields:
        if field.lstrip("\n").startswith(":"):
            _, mode, _, oid, _ = field.split()
            yield next(fields), f"{mode} {oid}"
        else:
            yield field, ""


def _in_index(here: Worktree, index: str) -> Change:
    before = head(here).commit
    arguments = ("--cached", "--ita-invisible-in-index", *RAW, before or EMPTY_TREE, "--")
    return Change(before, dict(entries(_in_checkout(here, "diff-index", *arguments, index=index))))


def _in_checkout(
    here: Worktree, *arguments: str, index: str = "", stdin: bytes = b""
) -> git.Result:
    if not here.top:
        raise LedgerUnavailable(
            "could not check: a bare repository has no uncommitted changes",
            "run this in a worktree, or check a branch with `--base`",
        )
    # Named outright: a checkout that was given with `--work-tree` has no `.git`.
    place = {"GIT_DIR": here.gitdir, "GIT_WORK_TREE": here.top}
    env = place | {"GIT_INDEX_FILE": index} if index else place
    return git.run(here.top, *arguments, env=env, stdin=stdin)
