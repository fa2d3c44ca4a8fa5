"""`doctor`."""

import sys
from functools import partial

import click

from ensemble_git.cli.session import Session, colour, command
from ensemble_git.ledger.findings import FAIL, INFO, PASS, WARN, Finding
from ensemble_git.present import shapes
from ensemble_git.rules import text

_MARKS = {PASS: ("✓", "green"), INFO: ("i", "cyan"), WARN: ("!", "yellow"), FAIL: ("✗", "red")}


@command()
@click.option("--full", is_flag=True, help="Also replay all of history, and compare.")
@click.option("--fix", is_flag=True, help="Mend what can be mended. No event is lost.")
def doctor(session: Session, full: bool, fix: bool) -> int:
    """Check the ledger, its hooks and the runtimes. Exit 1 if a check fails."""
    from ensemble_git.runtimes import health

    ledger = session.ledger
    findings = ledger.doctor(full=full, fix=fix, progress=session.progress("replaying"))
    findings += health.findings(ledger.here, ledger.env)
    summary = {status: sum(found.status == status for found in findings) for status in _MARKS}
    ok = not summary[FAIL]
    if session.as_json:
        checks = list(map(_check, findings))
        session.write(
            session.json({"root": ledger.root, "ok": ok, "summary": summary, "checks": checks})
        )
        return int(not ok)
    counts = ", ".join(f"{count} {status}" for status, count in summary.items())
    session.write(f"root: {ledger.root}\nok: {'yes' if ok else 'no'}\nsummary: {counts}")
    for found in findings:
        mark, tint = _MARKS[found.status]
        line = f"{mark} {found.name}: {'fixed: ' * found.fixed}{text.one_line(found.message)}"
        session.write(
            line, str if found.status == PASS else partial(colour, name=tint, stream=sys.stdout)
        )
        if found.hint:
            session.write(f"  hint: {text.one_line(found.hint)}")
    return int(not ok)


def _check(found: Finding) -> shapes.Json:
    head = {"name": found.name, "status": found.status, "message": found.message}
    return head | shapes.given(hint=found.hint, details=found.details, fixed=found.fixed)
