"""Checking paths, the index or a branch against the open claims. A check writes no event."""

from ensemble_git.errors import LedgerUnavailable, Unresolved
from ensemble_git.ledger.base import StrPath
from ensemble_git.ledger.claims import Claims
from ensemble_git.project import changes, identity
from ensemble_git.rules import guard, patterns
from ensemble_git.rules.guard import Verdict
from ensemble_git.rules.records import Claim


class Checks(Claims):
    def check(self, *paths: StrPath) -> Verdict:
        """May this agent change these files, or anything in these directories and globs?"""
        state, now, clone = self.state(), self.now(), identity.clone_token(self.here)
        me, targets = self._identify(state).name, [self.target(path) for path in paths]
        files = {t.path for t in targets if t.files_only and not patterns.is_glob(t.path)}
        verdict = guard.judge(state, sorted(files), lambda claim: claim.held_by(me), now, clone)
        hits = [*verdict.blocked, *verdict.warned, *verdict.own]
        for target in targets:
            if target.path not in files:
                hits += guard.overlapping(state, self._probe(target), now, clone)
        return guard.sort(len(targets), hits, lambda claim: claim.held_by(me))

    def check_staged(self) -> Verdict:
        """Check what the next commit would change."""
        state = self.state()
        me, clone = self._identify(state).name, identity.clone_token(self.here)
        staged = changes.staged(self.here)
        return guard.judge(state, staged, lambda claim: claim.held_by(me), self.now(), clone)

    def check_branch(self, base: str, head: str = "HEAD") -> Verdict:
        """Check what `head` changes since its merge base with `base`.

        No agent is inferred: a claim is the change's own if it was used on its branch, or is held
        by the agent that this ledger was opened with.
        """
        state = self.state()
        try:
            ends = changes.commit(self.here, base), changes.commit(self.here, head)
        except Unresolved as error:
            raise LedgerUnavailable(f"could not check: {error.message}", error.hint) from None
        branches = {changes.branch_of(self.here, head)} - {changes.branch_of(self.here, base)}

        def is_own(claim: Claim) -> bool:
            return claim.held_by(self._named) or not branches.isdisjoint(claim.branches)

        changed = changes.since_merge_base(self.here, *ends)
        return guard.judge(state, changed, is_own, self.now(), identity.clone_token(self.here))
