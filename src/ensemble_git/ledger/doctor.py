"""Checking a ledger's health, and mending it."""

from collections.abc import Callable

from ensemble_git.errors import Damaged, TooNew
from ensemble_git.ledger.base import Base
from ensemble_git.ledger.findings import FAIL, PASS, Finding
from ensemble_git.store.verification import Damage

Progress = Callable[[int, int], None]


class Doctor(Base):
    def doctor(
        self,
        *,
        full: bool = False,
        fix: bool = False,
        progress: Progress = lambda done, total: None,
    ) -> list[Finding]:
        """Check the ledger. `full` replays all history; `fix` mends what it can."""
        from ensemble_git.ledger import health

        try:
            findings = [self._branch(fix)]
            if findings[-1].status != FAIL and full:
                findings.append(self._history_finding(fix, progress))
        except TooNew as error:
            return [Finding("protocol-version", FAIL, error.message, error.hint)]
        findings += health.of_repository(self.store, self.here, fix)
        if findings[0].status != FAIL:
            try:
                findings += health.of_state(self.store.state(), self.here, self.now(), self.clock())
                findings.append(health.of_view(self.store, fix, full))
            except Damaged as error:
                findings.append(Finding("tree", FAIL, error.message, error.hint))
        return findings + self._findings(fix)

    def _branch(self, fix: bool) -> Finding:
        from ensemble_git.store import repair

        if damage := repair.diagnose(self.store):
            return self._damage("branch", damage, fix)
        self.store.tip()
        tip = self.store.branch_tip()
        where = f"{self.store.ref} is at {tip.commit.hex()[:12]}"
        return Finding("branch", PASS, f"{where}, event {tip.position:,}")

    def _history_finding(self, fix: bool, progress: Progress) -> Finding:
        from ensemble_git.store import verification

        tip = self.store.branch_tip().commit
        count, damage = verification.replay_all(self.store.objects, tip, progress)
        if damage:
            return self._damage("history", damage, fix)
        return Finding("history", PASS, f"replaying {count:,} events gives the same trees")

    def _damage(self, name: str, damage: Damage, fix: bool) -> Finding:
        from ensemble_git.store import repair, verification

        error = verification.explain(damage, self.store.ref)
        message = error.message + (f": {damage.reason}" if damage.reason else "")
        if fix and damage.last_valid:
            if self.remote and name == "history":
                done = self._mend_shared_history(damage)
            else:
                done = repair.mend(self.store, damage, self._record)
            return Finding(name, PASS, f"{message}; {done}", fixed=True)
        hint = error.hint.replace("--fix", "--full --fix") if name == "history" else error.hint
        return Finding(name, FAIL, message, hint)

    def _mend_shared_history(self, damage: Damage) -> str:
        from ensemble_git.store.remote import restoring

        link = self.store.link()
        with link.exclusive():
            restoring.reconcile(link, self._record, known=damage)
        return f"a repair event on {link.name} now skips what was made by hand"
