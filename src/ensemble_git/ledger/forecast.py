"""Claims beside the project's branches: what has landed, what has not, and what would conflict."""

from typing import TYPE_CHECKING

from ensemble_git.errors import Unresolved
from ensemble_git.ledger.base import StrPath
from ensemble_git.ledger.claims import Claims
from ensemble_git.project import changes, identity
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import claims, patterns, text
from ensemble_git.rules.claims import Claimed, Released, Target

if TYPE_CHECKING:
    from ensemble_git.project.forecast import Outlook
    from ensemble_git.project.unmerged import Unmerged

_WARNINGS = 3


class Forecast(Claims):
    def conflicts(self) -> "Outlook":
        """Merge each pair of worktrees, and each with the base branch, without changing any."""
        from ensemble_git.project import forecast

        state = self.state()
        seated: dict[str, list[str]] = {}
        for agent in state.agents.all():
            if agent.token:
                seated.setdefault(agent.token.partition(":")[0], []).append(agent.name)
        for claim in state.claims.all():  # an agent that is named by a variable has no seat
            if claim.worktree:
                seated.setdefault(claim.worktree, []).append(claim.holder)

        def agents_in(worktree: Worktree) -> tuple[str, ...]:
            return tuple(dict.fromkeys(seated.get(identity.worktree_token(worktree), ())))

        base = self._base_branch()
        if not base.tips:
            self.warn(f"{_no_base(base.name)}, so worktrees are compared only with each other")
        return forecast.outlook(self.here, base, agents_in, self.warn)

    def unmerged_elsewhere(self, *paths: StrPath) -> "list[Unmerged]":
        """The branches with changes to these paths that this worktree's commit lacks."""
        return self._unmerged(self._targets(paths))

    def release_merged(self, into: str = "") -> Released:
        """End every agent's claims whose work has landed on the base branch, or in `into`."""
        from ensemble_git.project import base_branch, finished

        state, base = self.state(), self._base_branch()
        if into:
            name = changes.branch_of(self.here, into) or base.name
            base = base_branch.BaseBranch(name, changes.commit(self.here, into))
        if not base.tips:
            raise Unresolved(
                _no_base(base.name),
                "name it with --into, or `ensemble config set base_branch NAME`",
            )
        survey = finished.Survey(self.here, base)
        landed = [claim for claim in state.claims.all() if survey.has_landed(claim)]
        return self._write(lambda turn: claims.release_finished(turn, landed))

    def _after_claim(self, claimed: Claimed) -> None:
        found = self._unmerged([Target(held.path, held.files_only) for held in claimed.claims])
        for branch in found[:_WARNINGS]:
            self.warn(branch.sentence())
        if len(found) > _WARNINGS:
            rest = text.listing([other.branch for other in found[_WARNINGS:]])
            self.warn(f"more such changes are on {text.one_line(rest)}")

    def _unmerged(self, targets: list[Target]) -> "list[Unmerged]":
        files = [target for target in targets if not target.path.startswith(patterns.NAMESPACES)]
        if not files:
            return []
        from ensemble_git.project import unmerged

        return unmerged.elsewhere(self.here, files, self._base_branch(), self.clock())


def _no_base(name: str) -> str:
    return f"the base branch {name} is not in this clone" if name else "there is no base branch"
