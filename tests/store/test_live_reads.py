"""Live state is read without pygit2 where that can be done, and is the same either way."""

import json
import random
import sys

import pytest

from ensemble_git.rules.state import Table
from ensemble_git.store import upkeep


def loads_pygit2(project, *arguments):
    done = project.run(sys.executable, "-X", "importtime", "-m", "ensemble_git", *arguments)
    return any(line.endswith(" pygit2") for line in done.stderr.splitlines())


def test_everyday_commands_leave_pygit2_unloaded(project, alice):
    alice.ledger().claim("src")
    request = project.ledger().send("alice", "Review the login flow").id
    commands = (
        *("status", "claims", "board", "agents", "messages --open", "check --staged", "path"),
        *("inbox", f"ack {request[:9]} soon", f"done {request}", "send sam hello", "note hello"),
        *("ping review commit:HEAD --to sam", "renew", "release src", "claim resource:port"),
    )
    assert [line for line in commands if loads_pygit2(alice, *line.split())] == []
    assert loads_pygit2(alice, "timeline")


def test_a_decision_looks_past_no_packed_commit_that_the_index_has(project, monkeypatch):
    monkeypatch.setattr(upkeep, "INTERVAL", 3)
    ledger = project.ledger()
    while not list(project.git_dir.glob("objects/pack/*.pack")):
        ledger.note("hello")
    ledger.note("the first loose one")
    assert not loads_pygit2(project, "ping", "review", "commit:HEAD", "--to", "bob")


def test_a_packed_tip_reads_the_same(project, alice):
    alice.ledger().claim("src")
    loose = project.json("status")
    project.git("gc", "--quiet")
    assert loads_pygit2(project, "status") and project.json("status") == loose


def test_a_loose_tip_that_is_too_long_for_one_read_is_read_whole(project):
    names = [random.Random(n).randbytes(100).hex() for n in range(1000)]
    project.ledger().claim(*names)
    (pack,) = project.git_dir.glob("objects/pack/*.pack")
    moved = pack.rename(project.path / "moved.pack")
    pack.with_suffix(".idx").unlink()
    project.run("sh", "-c", f"git unpack-objects -q < {moved.name}")
    tip = project.git("rev-parse", "ensemble")
    assert (project.git_dir / "objects" / tip[:2] / tip[2:]).stat().st_size > 1 << 16
    assert sorted(project.json("claims")) == sorted(names)


@pytest.mark.parametrize("harm", ["deleted", "emptied", "cut short"])
def test_a_lost_tip_is_reported_though_the_view_is_whole(project, harm):
    project.ledger().note("hello")
    tip = project.git("rev-parse", "ensemble")
    file = project.git_dir / "objects" / tip[:2] / tip[2:]
    start = file.read_bytes()[: 100 * (harm == "cut short")]
    file.unlink()
    if harm != "deleted":
        file.write_bytes(start)
    assert "missing or unreadable" in project.ensemble("note", "again", code=6).stderr


class TestLongListsOfClaims:
    @pytest.fixture
    def listed(self, project):
        project.ledger("alice").claim(*(f"src/a{n}.py" for n in range(250)), reason="naïve")
        first = project.json("claims")
        assert len(first) == 250 and (project.git_dir / "ensemble/claims-listed").exists()
        return first

    def test_they_follow_each_change(self, project, listed):
        assert project.json("claims") == listed
        alice = project.ledger("alice")
        project.ledger("bob").claim("docs")
        alice.release("src/a1.py")
        alice.transfer("src/a2.py", to="bob")
        alice.renew("src/a3.py", ttl="never")
        now = project.json("claims")
        assert now.keys() ^ listed.keys() == {"src/a1.py", "docs/"}
        assert (now["src/a2.py"]["agent"], now["src/a3.py"]["expires"]) == ("bob", None)
        assert sorted(alice.claims().rows) == sorted(alice.state().claims.all())

    def test_only_a_new_claim_is_read(self, project, listed, monkeypatch):
        project.ledger("bob").claim("docs")
        load, read = Table.load, []
        monkeypatch.setattr(Table, "load", lambda *given: read.append(given[2]) or load(*given))
        assert len(project.ledger().claims().rows) == 251
        assert ["docs@bob" in path for path in read] == [True]

    def test_they_leave_out_what_has_lapsed(self, project, listed, clock):
        clock.advance(2 * 86_400)
        assert project.ledger(clock=clock).claims() == ([], 0)

    @pytest.mark.parametrize(
        "harm",
        [lambda data: data[:900], lambda data: data.replace(b"alice", b"carol"), bytes.upper],
    )
    def test_a_damaged_copy_is_not_believed(self, project, listed, harm):
        file = project.git_dir / "ensemble/claims-listed"
        file.write_bytes(harm(file.read_bytes()))
        assert json.loads(project.ensemble("claims").stdout) == listed
