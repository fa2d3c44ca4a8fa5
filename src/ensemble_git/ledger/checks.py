"""Checking paths, the index or a branch against the open claims. A check writes no event."""

import os
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import TYPE_CHECKING

from ensemble_git.errors import InvalidInput, LedgerUnavailable, NoLedger, Unresolved
from ensemble_git.ledger.base import StrPath
from ensemble_git.ledger.sharing import Sharing
from ensemble_git.project import changes, identity
from ensemble_git.rules import guard, holding, leases, patterns
from ensemble_git.rules.guard import Verdict
from ensemble_git.rules.records import TOUCHED, Claim
from ensemble_git.store import history
from ensemble_git.store.transaction import Tip

if TYPE_CHECKING:
    from ensemble_git.project.changes import Change
    from ensemble_git.project.earlier import Ended

_MOST_EVENTS = 300


class Checks(Sharing):
    def check(self, *paths: StrPath, require_claim: bool = False) -> Verdict:
        """May this agent change these files, or anything in these directories and globs?"""
        state, now, clone = self.state(), self.now(), identity.clone_token(self.here)
        for path in (os.fspath(typed) for typed in paths):
            if "\n" in path and not os.path.lexists(os.path.join(self.directory, path)):
                raise InvalidInput("a path holds a newline", "give each as an argument of its own")
        targets = [target for path in paths for target in self._asked_about(path)]
        is_mine = self._is_mine()
        self._check_slips(paths)
        files = {t.path for t in targets if t.files_only and not patterns.is_glob(t.path)}
        probes = [self._probe(target) for target in targets if target.path not in files]
        hits = [hit for probe in probes for hit in guard.overlapping(state, probe, now, clone)]
        of_files = self._judge(sorted(files), is_mine, require_claim)
        others = len(probes) - (len(targets) - len(paths))
        return self._standing(guard.combine(of_files, guard.sort(others, hits, is_mine)))

    def check_staged(self, *, require_claim: bool = False) -> Verdict:
        """Check what the next commit would change, and that this worktree is nobody else's."""
        return self._standing(self._judge_staged(require_claim))

    def check_worktree(self) -> Verdict:
        """Check this worktree's uncommitted changes, staged or not, and its untracked files."""
        verdict = self._judge(changes.uncommitted(self.here), self._is_mine())
        if suspects := {hit.path for hit in (*verdict.blocked, *verdict.warned)}:
            change = changes.on_disk(self.here, sorted(suspects))
            verdict = self._excuse(verdict, change, [changes.head(self.here).branch])
        return self._standing(verdict)

    def check_branch(
        self,
        base: str,
        head: str = "HEAD",
        *,
        branches: Collection[str] = (),
        remote: str = "",
        require_claim: bool = False,
    ) -> Verdict:
        """Check what `head` changes since its merge base with `base`.

        No agent is inferred. A claim is the change's own if it is held by the agent that this
        ledger was opened with, or was used on one of `branches`: by default the branch that CI
        names, else that of `head`. With `remote`, the ledger and missing history come from there.
        """
        from ensemble_git.project import proposal

        try:
            ledger = self.at_remote(remote) if remote else self.snapshot()
        except NoLedger as error:
            hint = error.hint if remote else "to read a shared ledger, add `--remote origin`"
            raise NoLedger(error.message, hint) from None
        trunk = ledger._base_branch().name
        branches = [branches] if isinstance(branches, str) else branches
        try:
            proposed = proposal.read(self.here, self.env, base, head, branches, trunk, remote)
        except Unresolved as error:
            raise LedgerUnavailable(f"could not check: {error.message}", error.hint) from None

        def is_own(claim: Claim) -> bool:
            return claim.held_by(self._named) or not proposed.owners.isdisjoint(claim.branches)

        verdict = ledger._judge_change(proposed.change, is_own, require_claim)
        return ledger._standing(proposed.excuse(self.here, verdict, ledger._ended))

    def _is_mine(self) -> Callable[[Claim], bool]:
        me = self.whoami().name
        return lambda claim: claim.held_by(me)

    def _judge_staged(self, require_claim: bool = False) -> Verdict:
        state, is_mine, clone = self.state(), self._is_mine(), identity.clone_token(self.here)
        change = changes.staged(self.here)
        verdict = self._judge_change(change, is_mine, require_claim)
        closed = guard.on_worktree(state, self.here.name, self.now(), clone)
        verdict = self._excuse(verdict, change, [changes.head(self.here).branch])
        return guard.combine(guard.sort(0, closed, is_mine), verdict)

    def _judge_change(
        self, change: "Change", is_own: Callable[[Claim], bool], require_claim: bool = False
    ) -> Verdict:
        verdict = self._judge(change.contents, is_own, require_claim)
        if not (moved := change.submodules):
            return verdict
        state, now, clone = self.state(), self.now(), identity.clone_token(self.here)
        hits = [hit for path in moved for hit in guard.inside(state, path, now, clone)]
        return guard.combine(verdict, guard.sort(0, hits, is_own)) if hits else verdict

    def _judge(
        self, paths: Iterable[str], is_own: Callable[[Claim], bool], require_claim: bool = False
    ) -> Verdict:
        clone = identity.clone_token(self.here)
        verdict = guard.judge(self.state(), paths, is_own, self.now(), clone)
        return verdict if require_claim else verdict._replace(unclaimed=())

    def _excuse(self, verdict: Verdict, change: "Change", judged: Collection[str]) -> Verdict:
        if not (verdict.blocked or verdict.warned or verdict.unclaimed):
            return verdict
        from ensemble_git.project import carrying
        from ensemble_git.project.earlier import Earlier

        def earlier(left: Verdict) -> Earlier:
            return Earlier(self.here, self._ended(left))

        return carrying.excuse(self.here, verdict, change, self._base_branch(), judged, earlier)

    def _ended(self, verdict: Verdict) -> "list[Ended]":
        """The claims that the blocked paths had before, as they last stood. Newest first."""
        from ensemble_git.project import fingerprints
        from ensemble_git.project.earlier import Ended

        objects, found = self.store.objects, list[Ended]()
        paths = {patterns.fold(hit.path) for hit in verdict.blocked}
        above = map(patterns.anchors_above, {path.rpartition("/")[0] for path in paths})
        keys = sorted(map(holding.anchor_key, paths.union(*above)))
        for commit in islice(self.store.index.find(self.tip().commit, keys), _MOST_EVENTS):
            previous = history.predecessor(commit)
            if not commit.trailer("Drop") or not objects.has(previous):
                continue
            event = commit.event()
            state = self.store.state(Tip.at(objects, previous))
            unmerged = fingerprints.recorded(event)
            for drop in event.steps_of(holding.Drop):
                if (old := state.claims.get(drop.path, drop.id)) and old.mode != TOUCHED:
                    used = (use.branch for use in event.steps_of(leases.Use) if use.id == old.id)
                    old = old._replace(branches=(*old.branches, *used))
                    found.append(Ended(old, event.time, unmerged))
        return found

    def _standing(self, verdict: Verdict) -> Verdict:
        """Without the claims that are finished: those block nobody. With what a hint needs."""
        if not verdict.blocked:
            return verdict
        from ensemble_git.project.finished import Survey

        base = self._base_branch()
        survey = Survey(self.here, base)
        blockers = {hit.claim.id: hit.claim for hit in verdict.blocked}
        finished = {claim.id for claim in blockers.values() if survey.why_finished(claim)}
        verdict = verdict.without(lambda hit: hit.claim.id in finished)
        if not verdict.blocked:
            return verdict
        claim, branch = verdict.blocked[0].claim, changes.head(self.here).branch
        is_local = claim.clone == identity.clone_token(self.here)
        return verdict._replace(
            may_ask=holding.may_ask(self.state(), self.whoami().name, claim.holder),
            is_merging=os.path.exists(f"{self.here.gitdir}/MERGE_HEAD"),
            is_on_own_branch=is_local and branch != base.name and claim.branches[-1:] == (branch,),
        )
