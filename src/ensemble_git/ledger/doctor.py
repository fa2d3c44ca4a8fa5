"""Checking a ledger's health, and mending it."""

from collections.abc import Callable

from ensemble_git.errors import Damaged, TooNew
from ensemble_git.ledger.base import Base, new_event_id
from ensemble_git.ledger.findings import FAIL, PASS, Finding
from ensemble_git.store.transaction import Transaction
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
                findings += health.of_state(self.state(), self.here, self.now(), self.clock())
                findings.append(health.of_view(self.store, fix))
            except Damaged as error:
                findings.append(Finding("tree", FAIL, error.message, error.hint))
        return findings + self._findings(fix)

    def _branch(self, fix: bool) -> Finding:
        from ensemble_git.store import repair

        if damage := repair.diagnose(self.store):
            return self._damage("branch", damage, fix)
        tip = self.tip()
        where = f"{self.store.ref} is at {tip.commit.hex()[:12]}"
        return Finding("branch", PASS, f"{where}, event {tip.position:,}")

    def _history_finding(self, fix: bool, progress: Progress) -> Finding:
        from ensemble_git.store import verification

        count, damage = verification.replay_all(self.store.objects, self.tip().commit, progress)
        if damage:
            return self._damage("history", damage, fix)
        return Finding("history", PASS, f"replaying {count:,} events gives the same trees")

    def _damage(self, name: str, damage: Damage, fix: bool) -> Finding:
        from ensemble_git.rules import engine, founding
        from ensemble_git.store import repair, verification

        def record(transaction: Transaction) -> None:
            turn, _ = self._turn(transaction, new_event_id())
            turn.arbiter = False
            skipped = [oid.hex() for oid in damage.commits]
            event, _ = engine.decide(
                turn, lambda t: founding.repair(t, damage.last_valid.hex(), skipped)
            )
            assert event is not None
            transaction.commit(turn.state, event)

        error = verification.explain(damage, self.store.ref)
        message = error.message + (f": {damage.reason}" if damage.reason else "")
        if fix and damage.last_valid:
            done = repair.mend(self.store, damage, record)
            return Finding(name, PASS, f"{message}; {done}", fixed=True)
        hint = error.hint.replace("--fix", "--full --fix") if name == "history" else error.hint
        return Finding(name, FAIL, message, hint)
