"""A full replay gives one verdict, however many processes share it."""

import os
import sys
from pathlib import Path

import pytest

from ensemble_git.errors import Damaged
from ensemble_git.store import commits, replayers, tree, verification
from ensemble_git.store.objects import BLOB, TREE


@pytest.fixture(autouse=True)
def three_processes(monkeypatch):
    monkeypatch.setattr(replayers, "_SHORTEST", 4)
    monkeypatch.setattr(os, "cpu_count", lambda: 3)


def history_with_faults(project, *positions):
    """Twelve events. Those at `positions` also change a file that they do not own up to."""
    ledger = project.ledger()
    with ledger.batch():
        for position in range(2, 13):
            if position in positions:
                transaction = ledger.store.transaction
                state, event = transaction.draft(), next(ledger.events())
                state.files.write("README.md", b"%d" % position)
                transaction.commit(state, event._replace(position=position))
            else:
                ledger.note(f"note {position}")
    return ledger.store.objects, ledger.tip().commit


@pytest.mark.parametrize("faults", [(), (4,), (5,), (8, 9), (12,)])
def test_the_first_fault_is_found_in_any_stretch(project, faults):
    objects, tip = history_with_faults(project, *faults)

    count, damage = verification.replay_all(objects, tip, lambda done, total: None)

    assert count == 12
    assert (damage and commits.read(objects, damage.last_valid).position + 1) == min(
        faults, default=None
    )


@pytest.mark.parametrize(
    ("python", "checked_here"),
    [(sys.executable, 4), ("false", 12), ("/absent", 12)],
    ids=["works", "fails", "is absent"],
)
def test_what_no_other_process_vouches_for_is_checked_here(
    project, monkeypatch, python, checked_here
):
    objects, tip = history_with_faults(project)
    project.write({"contextlib.py": "raise SystemExit", "pygit2.py": "raise SystemExit"})
    monkeypatch.chdir(project.path)
    monkeypatch.setattr(sys, "executable", python)
    fault, checked = verification.fault, []
    monkeypatch.setattr(verification, "fault", lambda *given: checked.append(1) or fault(*given))

    assert verification.replay_all(objects, tip, lambda done, total: None) == (12, None)
    assert len(checked) == checked_here


def test_a_tree_out_of_order_is_damage(project):
    objects = project.ledger().store.objects
    blob = objects.add(BLOB, b"")
    unsorted = objects.add(TREE, b"100644 b\0%b100644 a\0%b" % (blob, blob))

    with pytest.raises(Damaged, match="unsorted"):
        tree.Tree(objects, unsorted).read("a")


def test_only_a_full_check_reads_the_board_in_the_view(project):
    ledger = project.ledger()
    ledger.note("hello")
    next(Path(ledger.path(), "board").rglob("*.json")).unlink()

    def warned(**options):
        return [found.name for found in ledger.doctor(**options) if found.status == "warn"]

    assert (warned(), warned(full=True)) == ([], ["view"])
    ledger.doctor(fix=True)
    assert warned(full=True) == []


def test_doctor_names_claims_that_overlap(project):
    ledger = project.ledger("ann")
    ledger.claim("src", "docs/*.md", "README.md")
    with ledger.batch():
        transaction = ledger.store.transaction
        state, event = transaction.draft(), next(ledger.events())
        model = state.claims.on("README.md")[0]._replace(holder="ben")
        for path in ("src/auth/login.py", "docs/a.txt", "**/guide.md"):
            state.claims.put(model._replace(path=path))
        transaction.commit(state, event)

    (found,) = (finding for finding in ledger.doctor() if finding.name == "claims")
    assert (found.status, sorted(found.details)) == (
        "fail",
        ["ann's docs/*.md", "ann's src/", "ben's **/guide.md", "ben's src/auth/login.py"],
    )
