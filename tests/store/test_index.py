"""Whatever state the index is in, it answers as a walk of all history would."""

import random
import sqlite3

import pytest
from workbench import Project

from ensemble_git.ledger.audit import Filter
from ensemble_git.rules import patterns, times
from ensemble_git.store import commits, history, index, tables, upkeep

PATHS = ("src/a.py", "src/deep/b.py", 'odd "\\name"/😀.txt', "docs")
WORDS = ("Straße", "nul\0byte", "100%_", "é")


def work(ledger, clock, count, seed=0):
    chance = random.Random(seed)
    with ledger.batch():
        for number in range(count):
            clock.advance(chance.choice([60] * 30 + [-9000, 9000]))
            if number % 3:
                ledger.acting_as(chance.choice("abc")).note(f"{chance.choice(WORDS)} {number}")
            else:
                ledger.claim(path := chance.choice(PATHS))
                ledger.release(path)


def assert_as_walked(ledger, clock):
    objects, tip, found = ledger.store.objects, ledger.tip().commit, ledger.store.index
    walked = [(commit.oid, commit.event()) for commit in history.everything(objects, tip)]
    instants = sorted(event.time for _, event in walked)[:: len(walked) // 5]
    for keys in (["*"], ["by:a", "action:note"], ["path:src/*", 'path:odd "\\name"/😀.txt/'], []):
        for since, words in zip(["", "", *instants], ["STRASSE", "", "", *WORDS], strict=False):
            assert [commit.oid for commit in found.find(tip, keys, since, words)] == [
                oid
                for oid, event in walked
                if event.time >= since
                and patterns.fold(words) in patterns.fold(event.body)
                and any(
                    key == one or (one.endswith("*") and key.startswith(one[:-1]))
                    for key in event.mentions()
                    for one in keys
                )
            ]
    assert found.count(tip, ["action:note"]) == sum(e.action == "note" for _, e in walked)
    for instant in (*instants, times.stamp(0), times.stamp(clock())):
        line = history.lineage(objects, tip)
        assert found.last_until(tip, instant) == next(
            (commit for commit in line if commit.trailer("Time") <= instant), None
        )


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(index, "_LONGEST_WALK", 50)
    monkeypatch.setattr(tables, "_MOST_AT_ONCE", 70)


@pytest.fixture
def reads(monkeypatch):
    """The commits that are read."""
    read, seen = commits.read, []
    monkeypatch.setattr(
        commits, "read", lambda *given, **how: seen.append(given[1]) or read(*given)
    )
    return seen


@pytest.mark.parametrize("condition", ["current", "lagging", "deleted", "out of reach"])
def test_it_answers_as_a_walk(project, clock, condition):
    ledger, path = project.ledger(clock=clock), project.git_dir / "ensemble" / "index.sqlite"
    work(ledger, clock, 200)
    if condition == "lagging":
        assert_as_walked(ledger, clock)
        work(ledger, clock, 5)
    elif condition != "current":
        path.unlink()
    if condition == "out of reach":
        path.mkdir()
    assert_as_walked(ledger, clock)
    assert_as_walked(ledger.at("ensemble~70"), clock)
    assert_as_walked(project.ledger(), clock)


def test_a_merge_is_indexed_once(project, clock, reads):
    ledger = project.ledger(clock=clock)
    work(ledger, clock, 40)
    fork = project.git("rev-parse", "ensemble")
    work(ledger, clock, 110, seed=1)
    first = project.git("rev-parse", "ensemble")
    for ref in ("refs/heads/ensemble", "refs/ensemble/verified"):
        project.git("update-ref", ref, fork)
    work(ledger, clock, 110, seed=2)
    project.git("update-ref", "refs/heads/ensemble", first)
    ledger.doctor(fix=True)
    assert next(ledger.events()).action == "merge"

    assert_as_walked(ledger, clock)
    reads.clear()
    assert project.ledger().search("no such text").rows == []
    assert len(reads) < 10
    assert_as_walked(ledger.at("ensemble^2"), clock)
    assert_as_walked(ledger, clock)


def test_it_takes_in_the_past_of_a_clone_that_is_deepened(project, clock, tmp_path):
    project.ledger().note("the first word")
    work(project.ledger(clock=clock), clock, 60)
    project.git("clone", "-q", "--depth=50", "-b", "ensemble", project.path.as_uri(), "../cut")
    cut = Project(tmp_path / "cut")
    assert cut.ledger().audit(Filter(action="init")).rows == []
    with sqlite3.connect(cut.git_dir / "ensemble" / "index.sqlite") as database:
        assert database.execute("SELECT count(*) FROM entry").fetchone() == (50,)

    cut.git("fetch", "-q", "--unshallow")

    assert [event.position for event in cut.ledger().search("first word").rows] == [2]


def test_questions_of_time_and_text_read_little_of_history(project, clock, reads):
    ledger = project.ledger(clock=clock)
    clock.advance(-30 * 86_400)
    with ledger.batch():
        for number in range(500):
            clock.advance(60)
            ledger.note(f"note {number}.")
    long_ago = times.stamp(clock() - 450 * 60)
    reads.clear()

    ledger = project.ledger()
    assert [event.action for event in ledger.audit(Filter(since="1d")).rows] == ["init"]
    assert ledger.at(long_ago).board().rows[-1].body == "note 49."
    assert [event.position for event in ledger.search("NOTE 7.").rows] == [9]
    assert len(reads) < 100


def test_messages_that_are_left_out_are_counted_only_while_they_are_few(project, monkeypatch):
    monkeypatch.setattr(index, "_MOST_COUNTED", 20)
    ledger = project.ledger()
    for expected in (15, None):
        with ledger.batch():
            for _ in range(20):
                ledger.send("bob", "hello")
        assert ledger.messages(limit=5).omitted == expected
        assert ledger.messages(limit=0).omitted == ledger.messages(limit=50).omitted == 0


@pytest.mark.parametrize("fault", ["deleted", "garbage", "empty"])
def test_it_is_rebuilt(project, fault, monkeypatch):
    monkeypatch.setattr(upkeep, "INTERVAL", 8)
    ledger = project.ledger()
    first = ledger.send("bob", "first", type="note", key="k")
    for number in range(40):
        ledger.note(f"note {number}")
    file = project.git_dir / "ensemble" / "index.sqlite"
    assert file.exists()
    if fault == "deleted":
        file.unlink()
    else:
        file.write_bytes(b"" if fault == "empty" else b"garbage" * 1000)
    assert project.ledger().send("bob", "first", type="note", key="k") == first._replace(
        repeated=True
    )


def test_it_stops_where_a_clone_is_cut_just_after_its_last_event(project):
    ledger = project.ledger()
    ledger.note("before the cut")
    ledger.store.index.catch_up(ledger.tip().commit)
    ledger.note("after the cut")
    (project.git_dir / "shallow").write_text(project.git("rev-parse", "ensemble") + "\n")
    assert [event.body for event in project.ledger().search("the cut").rows] == ["after the cut"]


def test_whether_a_name_has_written_is_looked_up_no_further_back_than_the_name(project, reads):
    ledger = project.ledger()
    with ledger.batch():
        for _ in range(60):
            ledger.note("hello")
    ledger.send("bbo", "hello")
    (project.git_dir / "ensemble" / "index.sqlite").unlink(missing_ok=True)
    fresh = project.ledger()
    reads.clear()
    assert [row.agent.name for row in fresh.agents() if fresh.has_only_received(row)] == ["bbo"]
    assert len(reads) < 5
