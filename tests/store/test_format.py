"""A ledger in format 1 opens, whole, for ever. The export holds every step. Never regenerate it."""

import subprocess
from pathlib import Path

from ensemble_git.rules.events import STEPS

EXPORT = Path(__file__).with_name("format-1.export")


def test_format_1_replays_and_takes_new_events(unstarted, clock):
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=unstarted.path, input=EXPORT.read_bytes(), check=True
    )
    clock.now = 1_798_877_000
    ledger = unstarted.ledger("ben", clock=clock)
    findings = {found.name: found.status for found in ledger.doctor(full=True)}
    assert findings["history"] == "pass"
    events = ledger.audit(limit=0).rows
    assert len(events) == 28
    assert {type(step).__name__ for event in events for step in event.steps} == set(STEPS)
    assert [(claim.path, claim.holder) for claim in ledger.claims().rows] == [
        ("Docs/É*.md", "ann"),
        ("lib", "cy"),
        ("resource:db", "ben"),
        ("src/auth/login.py", "ben"),
    ]
    requests = ledger.messages(open_only=True).rows
    assert [(request.status, request.body) for request in requests] == [
        ("open", "work \x1b[2J "),
        ("acked", "later"),
        ("open", ""),
    ]
    assert ledger.done(requests[1].id)[0].status == "done"
