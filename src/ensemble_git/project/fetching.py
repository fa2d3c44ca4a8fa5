"""Fetching as much of the project's history as a check needs, into the checkout that CI has."""

import os
from collections.abc import Collection, Iterable
from functools import cached_property

from ensemble_git import git, gitfiles
from ensemble_git.errors import RemoteError, Unresolved
from ensemble_git.project import branches, changes
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import text
from ensemble_git.rules.values import is_object_id

_STEPS = ("--deepen=32", "--deepen=256", "--deepen=4096", "--unshallow")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")


class Source:
    """A remote. Only its tracking branches are written, and no clone ends up with less history."""

    def __init__(self, here: Worktree, remote: str) -> None:
        self._here, self._remote = here, remote

    def base(self, revision: str) -> tuple[str, str]:
        """Fetch `main`, `origin/main`, a tag or a commit id. Returns the branch and the commit."""
        prefixes = ("refs/heads/", f"refs/remotes/{self._remote}/", f"{self._remote}/")
        for name in (revision, *map(revision.removeprefix, prefixes)):
            if name in self._branches:
                return name, self.branches([name])[0]
        for step in _STEPS if revision.startswith(("HEAD^", "HEAD~")) else ():
            if self._first_depth and not changes.find_commit(self._here, revision):
                self._fetch([changes.commit(self._here, "HEAD")], step)
        if not changes.find_commit(self._here, revision):
            tags = self._list(f"refs/tags/{revision}")
            revision = next(iter(tags.values()), revision)
            if not is_object_id(revision) or revision == changes.NO_OBJECT:
                raise Unresolved(
                    f"{text.quoted(revision)} is no commit here, nor a branch of {self._remote}",
                    "give --base a branch, a tag or a full commit id",
                )
            self._fetch([revision], *self._first_depth)
        return "", changes.commit(self._here, revision)

    def branches(self, names: Iterable[str]) -> list[str]:
        """Fetch those of the branches that the remote has. Returns their commits."""
        refs = {n: f"refs/remotes/{self._remote}/{n}" for n in names if n in self._branches}
        known = branches.tips(self._here)
        stale = [name for name, ref in refs.items() if known.get(ref) != self._branches[name]]
        # A depth would cut off the history of a commit that is here already.
        asked = "".join(f"{self._branches[name]}\n" for name in stale).encode()
        answer = git.run(self._here.common, "cat-file", "--batch-check", stdin=asked).text
        absent = {line[:40] for line in answer.splitlines() if line.endswith(" missing")}
        for is_new in (True, False):
            wanted = [n for n in stale if (self._branches[n] in absent) == is_new]
            depth = self._first_depth if is_new else ()
            self._fetch([f"+refs/heads/{name}:{refs[name]}" for name in wanted], *depth)
        known = branches.tips(self._here) if stale else known
        return [known[ref] for ref in refs.values()]

    def deepen(self, tip: str, others: Collection[str]) -> None:
        """Fetch history until it is certain where `tip` left each of the other commits."""
        for step in _STEPS:
            others = [other for other in others if self._is_cut(tip, other)]
            if not others:
                return
            # The remote may not have `tip`. It deepens whatever it knows of our history anyway.
            try:
                self._fetch([tip, *others], step)
            except RemoteError:
                self._fetch(others, step)

    def branches_of_pull(self, number: str) -> list[str]:
        """The branches that stand at a GitHub pull request's head. A fork's has none here."""
        heads = self._list(f"refs/pull/{number}/head").values()
        return [name for name, tip in self._branches.items() if tip in heads]

    @cached_property
    def _branches(self) -> dict[str, str]:
        listed = self._list("refs/heads/*", "--heads")
        return {ref.removeprefix("refs/heads/"): tip for ref, tip in listed.items()}

    @property
    def _first_depth(self) -> tuple[str, ...]:
        return ("--depth=1",) if os.path.exists(f"{self._here.common}/shallow") else ()

    def _is_cut(self, tip: str, other: str) -> bool:
        edge = set(gitfiles.read(f"{self._here.common}/shallow").split())
        fork = edge and changes.merge_base(self._here, tip, other)
        if not edge or fork in (tip, other):
            return False
        apart = git.run(self._here.common, "rev-list", f"{tip}...{other}", "--").text.split()
        return not edge.isdisjoint(apart)

    def _list(self, pattern: str, *options: str) -> dict[str, str]:
        rows = self._git("ls-remote", *options, "--", self._remote, pattern).text.split("\n")
        return {row[41:]: row[:40] for row in rows if row}

    def _fetch(self, wanted: Collection[str], *options: str) -> None:
        if wanted:
            lines = os.fsencode("\n".join(wanted) + "\n")
            plain = ("--no-prune", "--refmap=", "--stdin", "--", self._remote)
            self._git(*_FETCH, *options, *plain, stdin=lines)

    def _git(self, *arguments: str, stdin: bytes = b"") -> git.Result:
        # From the checkout: a remote's URL may be relative to it.
        done = git.run(self._here.directory, *arguments, stdin=stdin, check=False)
        if done.code:
            raise RemoteError(
                f"could not check: git {arguments[0]} failed: {text.excerpt(done.errors, 300)}",
                f"see that `git fetch {self._remote}` works in this job",
            )
        return done
