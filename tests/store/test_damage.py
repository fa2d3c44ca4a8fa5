"""Whatever is done to the branch by hand is noticed, and mended with no event lost."""

import pytest
from workbench import Project


@pytest.fixture
def busy(project):
    project.ledger("alice").claim("src")
    project.ledger("alice").note("keep this")
    return project


def commit_by_hand(project, *options):
    hand = Project(project.path.parent / "hand")
    project.git("worktree", "add", "--quiet", str(hand.path), "ensemble")
    hand.git("rm", "-rq", "claims")
    hand.git("commit", "--quiet", *options)
    project.git("worktree", "remove", str(hand.path))


DAMAGE = {
    "deleted": lambda p: p.git("branch", "-D", "ensemble"),
    "moved back": lambda p: p.git("branch", "-f", "ensemble", "ensemble~2"),
    "replaced": lambda p: p.git("branch", "-C", "main", "ensemble"),
    "replaced by": lambda p: commit_by_hand(p, "--amend", "--no-edit"),
    "made by hand": lambda p: commit_by_hand(p, "-m", "tidy up"),
    "commit made by hand": lambda p: commit_by_hand(p, "-C", "HEAD"),
}


@pytest.mark.parametrize("what", DAMAGE)
def test_damage_stops_commands_until_it_is_mended(busy, what):
    DAMAGE[what](busy)
    busy.git("reflog", "expire", "--expire=now", "--all")
    busy.git("gc", "--quiet", "--prune=now")
    for command in (["claim", "src"], ["check", "src"], ["init"], ["pending"]):
        assert what in busy.ensemble(*command, code=6).stderr
    assert "doctor --fix" in busy.ensemble("doctor", code=1).stdout
    assert "fixed" in busy.ensemble("doctor", "--fix").stdout
    busy.ensemble("claim", "src", code=1)
    assert [note.body for note in busy.ledger().board().rows] == ["keep this"]
    assert busy.json("doctor", "--full")["ok"]
    assert [e["action"] for e in busy.json("audit")][:3] == ["init", "claim", "note"]


def test_a_repair_only_moves_forward_and_names_what_it_skips(busy):
    commit_by_hand(busy, "-m", "tidy up")
    by_hand = busy.git("rev-parse", "ensemble")
    busy.ensemble("doctor", "--fix")
    assert busy.git("rev-parse", "ensemble~1") == by_hand
    assert busy.json("audit", "--action", "repair")[0]["steps"][-1]["skipped"] == [by_hand]


def test_without_the_mark_the_tip_is_still_verified(busy):
    commit_by_hand(busy, "-C", "HEAD")
    busy.git("update-ref", "-d", "refs/ensemble/verified")
    busy.ensemble("claims", code=6)
    busy.ensemble("doctor", "--fix")
    assert list(busy.json("claims")) == ["src/"]


def test_a_full_replay_finds_a_fault_under_later_events(busy):
    commit_by_hand(busy, "-C", "HEAD")
    busy.git("update-ref", "refs/ensemble/verified", "ensemble")
    busy.ledger("bob").note("written on top")
    assert busy.json("doctor")["ok"]
    assert "--full --fix" in busy.ensemble("doctor", "--full", code=1).stdout
    busy.ensemble("doctor", "--full", "--fix")
    assert list(busy.json("claims")) == ["src/"]
    assert [note.body for note in busy.ledger().board().rows] == ["keep this", "written on top"]
    assert busy.json("doctor", "--full")["ok"]


def test_doctor_warns_of_a_checkout_and_a_stray_folder(busy):
    busy.git("worktree", "add", "--quiet", "../reading", "ensemble")
    busy.write({"src/.pi-ensemble/config.yaml": "version: 1\n"})
    warned = {c["name"]: c for c in busy.json("doctor")["checks"] if c["status"] == "warn"}
    assert warned["checked-out"]["details"] == [str(busy.path.parent / "reading")]
    assert warned["nested-ledgers"]["details"] == [str(busy.path / "src" / ".pi-ensemble")]
    assert all(check["hint"] for check in warned.values())
