"""Telling work that a change only carries from work of its own.

Whoever merges, squashes, picks or rebases a holder's work changes the holder's paths, and so does
whoever catches up with the base branch. Neither is an edit, and no guard may stop it.
"""

from collections.abc import Callable, Collection, Mapping

from ensemble_git import git
from ensemble_git.project import branches, changes, graph, identity
from ensemble_git.project.base_branch import BaseBranch
from ensemble_git.project.changes import DELETED, RAW, Change, Contents
from ensemble_git.project.discovery import Worktree
from ensemble_git.project.earlier import Earlier
from ensemble_git.rules.guard import Verdict
from ensemble_git.rules.records import Claim
from ensemble_git.rules.values import is_object_id

_MOST_COMMITS = 1000
_MOST_MERGES = 20
# The user's `log.*` settings must not change what is listed.
_LOG = ("log", *RAW, "--format=", "--root", "--no-show-signature", "--no-follow", "--full-history")


def excuse(
    here: Worktree,
    verdict: Verdict,
    change: Change,
    base: BaseBranch,
    judged: Collection[str],
    earlier: Callable[[Verdict], Earlier],
    foreign: Collection[str] = (),
) -> Verdict:
    """`verdict` without what `change` took from the base branch, a holder, or `earlier` work.

    `judged` names the local branches that the change is on: they cannot vouch for it. No copy of a
    `foreign` branch can.
    """
    others = (*verdict.blocked, *verdict.warned)
    suspects = {hit.path for hit in others}.union(verdict.unclaimed)
    if not suspects:
        return verdict
    sources = _Sources(here, change, (base.remote,) if base.name in judged else base.tips)
    cleared = (suspects - change.contents.keys()) | sources.from_base(suspects)
    holders = _Holders(here, base, judged, foreign)
    wanted: dict[str, set[str]] = {}
    for path, claim in others:
        for tip in holders.tips(claim) if path not in cleared else ():
            wanted.setdefault(tip, set()).add(path)
    carried = sources.from_holders(wanted)
    verdict = verdict._replace(unclaimed=tuple(p for p in verdict.unclaimed if p not in cleared))
    verdict = verdict.without(
        lambda hit: (
            hit.path in cleared or any(hit.path in carried[tip] for tip in holders.tips(hit.claim))
        )
    )
    if not verdict.blocked:
        return verdict
    return _without_earlier(verdict, change, earlier(verdict), sources, holders)


def _without_earlier(
    verdict: Verdict, change: Change, earlier: Earlier, sources: "_Sources", holders: "_Holders"
) -> Verdict:
    def origin(claim: Claim) -> tuple[object, ...]:
        """Claims that were made together are asked about together."""
        return claim.since, claim.previous_since, claim.worktree, claim.branches

    groups: dict[tuple[object, ...], tuple[Claim, set[str]]] = {}
    for path, claim in verdict.blocked:
        groups.setdefault(origin(claim), (claim, set()))[1].add(path)
    passed: dict[tuple[object, ...], set[str]] = {}
    for key, (claim, paths) in groups.items():
        released = earlier.released(paths, change)
        commits = earlier.commits(claim, paths - released, change.before, change.after)
        passed[key] = released | sources.from_commits(commits, holders.tips(claim))
    return verdict.without(lambda hit: hit.path in passed.get(origin(hit.claim), ()))


class _Holders:
    """Where a holder's work is, as far as this clone knows."""

    def __init__(
        self, here: Worktree, base: BaseBranch, judged: Collection[str], foreign: Collection[str]
    ) -> None:
        self._here, self._base, self._judged, self._foreign = here, base, judged, foreign
        self._clone, self._worktree = identity.clone_token(here), identity.worktree_token(here)
        self._copies = branches.copies(here)

    def tips(self, claim: Claim) -> list[str]:
        return [
            tip
            for name in claim.branches
            for tip, is_local in self._copies.get(name, ())
            if name not in self._foreign and self._is_holders(claim, name, is_local)
        ]

    def _is_holders(self, claim: Claim, name: str, is_local: bool) -> bool:
        if name == self._base.name:
            # Everybody has a base branch. It is the holder's only where the holder works on it.
            works_here = claim.worktree == self._worktree and claim.branches[-1] == name
            return is_local and works_here and bool(self._base.local)
        if is_local and name in self._judged:
            return claim.clone == self._clone
        return True


class _Sources:
    """Each test is tried only on the paths that the cheaper ones before it have left."""

    def __init__(self, here: Worktree, change: Change, base: Collection[str]) -> None:
        self._here, self._change = here, change
        self._base = [tip for tip in base if tip]

    def from_base(self, paths: set[str]) -> set[str]:
        change, found = self._change, set[str]()
        if self._base:
            # Of two copies, the one that lags is no measure. Going back to the fork is an undo.
            newest = self._git("merge-base", "--independent", *self._base).text.split()
            fork = changes.merge_base(self._here, change.before, *newest) if change.before else ""
            for tip, theirs in self._differences([*newest, fork]).items():
                found |= self._same(paths, theirs)
                if tip != fork:
                    found |= self._landed((paths - found) & theirs.keys(), tip)
        if change.after and set(self._base) - {change.before}:
            found |= self._untouched(paths - found, change.after)
        return found

    def from_holders(self, wanted: Mapping[str, set[str]]) -> dict[str, set[str]]:
        carried = {tip: set[str]() for tip in wanted}
        for tip, theirs in self._differences(wanted).items():
            paths = wanted[tip] & theirs.keys()
            # A branch also lacks the files that were added after it began.
            found = {path for path in self._same(paths, theirs) if theirs[path] != DELETED}
            found |= self._landed(paths - found, tip)
            carried[tip] = found | self._picked(paths - found, [tip])
        return carried

    def from_commits(self, vouching: Mapping[str, set[str]], holders: list[str]) -> set[str]:
        """What comes from these commits, also when it is mixed with the holders' work."""
        found = set[str]()
        for commit, paths in vouching.items():
            found |= self._landed(paths - found, commit)
        alike: dict[tuple[str, ...], set[str]] = {}
        for path in set[str]().union(*vouching.values()) - found:
            commits = [commit for commit, paths in vouching.items() if path in paths]
            alike.setdefault((*commits, *holders), set()).add(path)
        for tips, paths in alike.items():
            found |= self._picked(paths, tips)
        return found

    def _differences(self, commits: Collection[str]) -> dict[str, Contents]:
        """How each commit differs from the start of the change, with one process for them all."""
        before = self._change.before
        commits = [commit for commit in dict.fromkeys(commits) if commit not in ("", before)]
        if not before or not commits:
            return {tip: changes.between(self._here, "", tip).contents for tip in commits}
        pairs = "".join(f"{commit} {before}\n" for commit in commits).encode()
        found: dict[str, Contents] = {}
        current: Contents = {}
        listing = self._git("diff-tree", "--stdin", "-r", *RAW, stdin=pairs)
        for name, content in changes.entries(listing):
            if content:
                current[name] = content
            else:
                current = found.setdefault(name, {})
        return found

    def _same(self, paths: set[str], theirs: Contents) -> set[str]:
        ours = self._change.contents
        return {path for path in paths & theirs.keys() if ours.get(path) == theirs[path]}

    def _landed(self, paths: set[str], tip: str) -> set[str]:
        """Those that are as one of the branch's commits left them, or as merging it would."""
        ours, before = self._change.contents, self._change.before
        rows = self._log(paths, f"--max-count={_MOST_COMMITS}", "--format=%H", "-m", tip) or []
        found = {path for path, content in rows if path in paths and ours.get(path) == content}
        # Where only the branch has changed a file, a merge gives one of those versions.
        fork = before and paths - found and graph.of(self._here.common).merge_base(before, tip)
        if not fork or fork == before:
            return found
        both = (paths - found) & changes.between(self._here, fork, before).contents.keys()
        # The branch may have moved on since it was merged.
        touching, commit = [], ""
        for name, content in rows:
            commit = commit if content else name
            touching += [commit] * (bool(content) and name in both)
        for commit in list(dict.fromkeys(touching))[:_MOST_MERGES]:
            if both - found:
                found |= self._same(both, self._merged(commit))
        return found

    def _merged(self, commit: str) -> Contents:
        """What merging a commit would change. A file in conflict has the markers."""
        before = self._change.before
        tree = self._git("merge-tree", "--write-tree", before, commit).text.partition("\n")[0]
        return changes.between(self._here, before, tree).contents if is_object_id(tree) else {}

    def _picked(self, paths: set[str], tips: Collection[str]) -> set[str]:
        """Those that only commits merged from `tips`, or picked from one of them, changed."""
        found, after = set[str](), self._change.after
        for tip in tips if after else ():
            own = [f"{tip}...{after}", *(f"^{other}" for other in tips if other != tip)]
            found |= self._untouched(paths - found, "--cherry-pick", "--right-only", *own)
        return found

    def _untouched(self, paths: set[str], *own_commits: str) -> set[str]:
        """Those that none of these commits changed. A merge changes what was done to it by hand."""
        settled = [f"^{tip}" for tip in (*self._base, *self._change.published)]
        touched = self._log(paths, "--remerge-diff", *own_commits, *settled)
        # Anything but a change is git's remark that it skipped an octopus merge.
        if touched is None or not all(content for _, content in touched):
            return set()
        return paths - {path for path, _ in touched}

    def _log(self, paths: set[str], *arguments: str) -> list[tuple[str, str]] | None:
        """What the commits that are new since the start did; None if git could not say."""
        if not paths:
            return []
        start = [f"^{self._change.before}"] if self._change.before else []
        # With paths, git would compare patches for --cherry-pick on those paths alone: as we want.
        listing = self._git(*_LOG, *arguments, *start, "--", *changes.pathspecs(paths))
        is_whole = not listing.code and listing.output[-1:] in (b"", b"\0")
        return list(changes.entries(listing)) if is_whole else None

    def _git(self, *arguments: str, stdin: bytes = b"") -> git.Result:
        return git.run(self._here.common, *arguments, stdin=stdin, check=False)
