"""Finding the repository and its worktrees. The quiet hook uses this, so it reads files only."""

from __future__ import annotations

import os

from ensemble_git import gitfiles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

VIEW_NAME = "ensemble.view"
MAIN_NAME = ".main"  # git gives no linked worktree a name that starts with a dot
_TOP_NOTE = "ensemble/main-checkout"


class Worktree:
    """One checkout of a repository. A bare repository has an empty `top`."""

    __slots__ = ("common", "gitdir", "top")

    def __init__(self, gitdir: str, top: str) -> None:
        shared = gitfiles.read(f"{gitdir}/commondir")
        self.gitdir = gitdir
        self.common = os.path.realpath(os.path.join(gitdir, shared)) if shared else gitdir
        self.top = top

    @property
    def is_linked(self) -> bool:
        return self.gitdir != self.common

    @property
    def name(self) -> str:
        return os.path.basename(self.gitdir) if self.is_linked else MAIN_NAME

    @property
    def directory(self) -> str:
        """Where to run git for this worktree."""
        return self.top or self.gitdir


def configured_root(env: Mapping[str, str], start: str | None = None) -> str | None:
    """The repository that the environment names, unless `start` is in it already.

    `start` is by default the current directory. A root that is set once for a whole team must
    not put all of them in one worktree.
    """
    root = env.get("ENSEMBLE_ROOT") or env.get("PI_ENSEMBLE_ROOT")
    named = root and discover(root)
    return None if named and holds_cwd(named, start) else root or None


def holds_cwd(repository: Worktree, start: str | None = None) -> bool:
    try:
        inside = discover(start)
    except FileNotFoundError:
        return False
    return inside is not None and inside.common == repository.common


def discover(start: str | None = None) -> Worktree | None:
    """The worktree that holds `start`. Without one: where git itself would look."""
    found = _enclosing(os.path.realpath(start or "."))
    named = "" if start else os.environ.get("GIT_DIR", "")
    if named and _is_git_dir(named):
        gitdir, top = os.path.realpath(named), os.environ.get("GIT_WORK_TREE", "")
        if top or found is None or found.gitdir != gitdir:
            return Worktree(gitdir, os.path.realpath(top) if top else _top_of(gitdir))
    if found and found.name == VIEW_NAME:
        return Worktree(found.common, _top_of(found.common))
    return found


def locate(here: Worktree, path: str) -> tuple[Worktree, str] | None:
    """The worktree of this repository that holds the absolute `path`, and the path within it.

    Symbolic links are followed, unless they lead out of the repository.
    """
    if found := _locate(here, os.path.realpath(path)):
        return found
    parent, name = os.path.split(plain := os.path.normpath(path))
    return _locate(here, os.path.join(os.path.realpath(parent), name)) or _locate(here, plain)


def worktrees(here: Worktree) -> list[Worktree]:
    """The main checkout and the linked ones, without the view. A `top` may no longer exist."""
    found = [here if not here.is_linked else Worktree(here.common, _top_of(here.common))]
    registry = f"{here.common}/worktrees"
    for name in sorted(os.listdir(registry)) if os.path.isdir(registry) else ():
        if name != VIEW_NAME and (top := _top_of(f"{registry}/{name}")):
            found.append(Worktree(f"{registry}/{name}", top))
    return found


def note_top(here: Worktree, write: Callable[[str, str], None]) -> None:
    """git does not know the main checkout of a `--separate-git-dir` clone, so we keep a note."""
    note = f"{here.gitdir}/{_TOP_NOTE}"
    if here.top and not _top_of(here.gitdir) and gitfiles.read(note) != here.top:
        write(note, here.top)


def _locate(here: Worktree, path: str) -> tuple[Worktree, str] | None:
    top = path
    while True:
        owner = here if top == here.top else _checkout_at(top)
        if owner and owner.common == here.common:
            return owner, path[len(top) :].lstrip("/")
        if top == "/":
            return None
        top = top.rpartition("/")[0] or "/"


def _enclosing(directory: str) -> Worktree | None:
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(":")
    while True:
        if found := _checkout_at(directory):
            return found
        if _is_git_dir(directory):
            return Worktree(directory, _top_of(directory))
        # A worktree whose link is broken must not be taken for the repository around it.
        is_broken = os.path.isfile(f"{directory}/.git")
        if is_broken or directory == "/" or (directory := os.path.dirname(directory)) in ceilings:
            return None


def _checkout_at(top: str) -> Worktree | None:
    if not os.access(f"{top}/.git", os.F_OK):
        return None
    entry = os.path.join(top, ".git")
    if os.path.isfile(entry):
        entry = os.path.join(top, gitfiles.read(entry).removeprefix("gitdir: "))
    return Worktree(os.path.realpath(entry), top) if _is_git_dir(entry) else None


def _is_git_dir(path: str) -> bool:
    return os.path.isfile(f"{path}/HEAD") and (
        os.path.isdir(f"{path}/objects") or os.path.isfile(f"{path}/commondir")
    )


def _top_of(gitdir: str) -> str:
    if os.path.isfile(f"{gitdir}/commondir"):
        link = gitfiles.read(f"{gitdir}/gitdir")
        return link and os.path.dirname(os.path.realpath(os.path.join(gitdir, link)))
    if os.path.basename(gitdir) == ".git":
        return os.path.dirname(gitdir)
    # A submodule's git directory names its checkout.
    for line in gitfiles.read(f"{gitdir}/config").splitlines():
        key, _, value = line.partition("=")
        if (key.strip(), value.strip()) == ("bare", "true"):
            return ""
        if key.strip() == "worktree":
            return os.path.realpath(os.path.join(gitdir, value.strip().strip('"')))
    noted = gitfiles.read(f"{gitdir}/{_TOP_NOTE}")
    checkout = _checkout_at(noted) if noted else None
    return noted if checkout and checkout.gitdir == gitdir else ""
