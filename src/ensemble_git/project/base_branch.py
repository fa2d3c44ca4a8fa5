"""The branch that work lands on."""

from typing import NamedTuple

from ensemble_git import git, gitconfig, gitfiles
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules.values import is_object_id

_ORIGIN = "refs/remotes/origin/"


class BaseBranch(NamedTuple):
    """Work has landed when it is in either copy. A copy that this clone lacks is ""."""

    name: str = ""
    local: str = ""
    remote: str = ""  # the remote-tracking branch

    @property
    def tips(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (self.local, self.remote))))


def find(here: Worktree, configured: str = "") -> BaseBranch:
    """The setting `base_branch`, else origin's default, else main or master.

    The name is "" when there is none of them. A configured branch may have no tips.
    """
    if configured:
        name = configured.removeprefix("refs/heads/").removeprefix("refs/remotes/")
        remote, _, rest = name.partition("/")
        if rest and f"remote.{remote}.url" in gitconfig.settings(here.common):
            return _copies(here, rest, remote)
        return _copies(here, name)
    found = (_copies(here, name) for name in (_default_of_origin(here), "main", "master") if name)
    return next((branch for branch in found if branch.tips), BaseBranch())


def _copies(here: Worktree, name: str, remote: str = "") -> BaseBranch:
    if ".." in name:  # not a branch, and as a file it may be anywhere
        return BaseBranch(name)
    remote = remote or gitconfig.settings(here.common).get(f"branch.{name}.remote", "origin")
    refs = (f"refs/heads/{name}", f"refs/remotes/{remote}/{name}")
    tips = (git.read_ref(here.common, ref) for ref in refs)
    return BaseBranch(name, *(tip if is_object_id(tip) else "" for tip in tips))


def _default_of_origin(here: Worktree) -> str:
    if gitfiles.uses_reftable(here.common):
        target = git.run(here.common, "symbolic-ref", "--quiet", f"{_ORIGIN}HEAD", check=False).text
    else:
        target = gitfiles.read(f"{here.common}/{_ORIGIN}HEAD").removeprefix("ref: ")
    return target.removeprefix(_ORIGIN) if target.startswith(_ORIGIN) else ""
