"""A branch that is proposed for merging: what it changes, and whose claims it may use."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from ensemble_git.project import base_branch, carrying, changes, ci
from ensemble_git.project.base_branch import BaseBranch
from ensemble_git.project.changes import Change
from ensemble_git.project.discovery import Worktree
from ensemble_git.project.earlier import Earlier, Ended
from ensemble_git.project.fetching import Source
from ensemble_git.rules.guard import Verdict
from ensemble_git.rules.records import Claim


class Proposal(NamedTuple):
    change: Change
    base: BaseBranch
    judged: frozenset[str]  # the branches that the change is on
    owners: frozenset[str]  # those of them whose claims are its own
    foreign: frozenset[str]  # a fork's branches, which only share a name with ours
    beneath: str  # the project's base branch, when the change is stacked on another
    source: Source | None

    def excuse(
        self, here: Worktree, verdict: Verdict, ended: Callable[[Verdict], list[Ended]]
    ) -> Verdict:
        """`verdict` without the work that the change only carries. A shallow checkout has yet to
        get the holders' branches for that."""
        nobodys = self.foreign | {self.base.name}

        def fetch(claims: list[Claim]) -> None:
            wanted = sorted({name for claim in claims for name in claim.branches} - nobodys)
            if self.source and wanted:
                self.source.deepen(self.change.after, self.source.branches(wanted))

        def earlier(left: Verdict) -> Earlier:
            found = ended(left)
            fetch([old.claim for old in found])
            return Earlier(here, found, needs_claim=True, distrusted=nobodys)

        def against(base: BaseBranch, left: Verdict) -> Verdict:
            return carrying.excuse(
                here, left, self.change, base, self.judged, earlier, self.foreign
            )

        fetch([hit.claim for hit in verdict.blocked])
        verdict = against(self.base, verdict)
        if verdict.clear or not self.beneath:
            return verdict
        if self.source:
            self.source.deepen(self.change.after, self.source.branches([self.beneath]))
        trunk = base_branch.find(here, self.beneath)
        return against(BaseBranch(trunk.name, remote=trunk.remote or trunk.local), verdict)


def read(
    here: Worktree,
    env: Mapping[str, str],
    base: str,
    head: str,
    branches: Collection[str],
    trunk: str,
    remote: str,
) -> Proposal:
    """`trunk` is the project's base branch, which a stacked change's `base` is not."""
    tip, local = changes.commit(here, head), changes.branch_of(here, head)
    source = Source(here, remote) if remote else None
    target, start = source.base(base) if source else ("", changes.commit(here, base))
    target = target or changes.branch_of(here, base)
    if source:
        source.deepen(tip, [start])
    job = ci.job(env) or ci.Job()
    named = {name.removeprefix("refs/heads/") for name in branches} - {""}
    # CI's variables describe its checkout, and no other branch that is given as the head.
    inferred = {(job.branch or local) if head == "HEAD" else (local or job.branch)}
    if source and job.queued_pull:
        named.update(source.branches_of_pull(job.queued_pull))
    foreign = {job.branch, local} if job.is_fork else set()
    owners = (named or inferred) - foreign - {"", target, trunk, job.target, job.default_branch}
    judged, trunk = frozenset(named | inferred | {local}), trunk or job.default_branch
    return Proposal(
        changes.since_merge_base(here, start, tip),
        BaseBranch(trunk or target or job.target, remote=start),
        judged,
        frozenset(owners),
        frozenset(foreign),
        trunk if target and trunk not in {target, *judged} else "",
        source,
    )
