"""Writers that share one sync: each is answered truly, whatever befalls the others."""

import contextlib
import errno
import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from crowding import DONE, KILLED, line_up, together
from faults.sabotage import sabotage
from workbench import Project, until

from ensemble_git import errors
from ensemble_git.store import leftovers, line, refs
from ensemble_git.store.glance import Glance

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def noting(body):
    return lambda ledger: ledger.note(body)


def notes(project):
    return sorted(note.body for note in project.ledger().board(limit=0).rows)


def test_writers_in_line_move_the_branch_once(project, monkeypatch, tmp_path):
    moves, finish = tmp_path / "moves", refs.Move.finish

    def record(move, *arguments, **options):
        with moves.open("a") as file:
            file.write(move._name + "\n")
        return finish(move, *arguments, **options)

    monkeypatch.setattr(refs.Move, "finish", record)
    outcomes = together(project, {name: noting(name) for name in "abcdef"})
    assert set(outcomes.values()) == {DONE}
    assert moves.read_text().split().count("refs/heads/ensemble") == 1
    assert notes(project) == list("abcdef") and len(project.log()) == 7
    project.git("fsck", "--strict")
    assert project.json("doctor", "--full")["ok"]


@pytest.mark.parametrize("answering_first", ["", "a", "b", "ab"])
def test_the_view_follows_a_group_whoever_puts_it_off(project, answering_first):
    def write(ledger):
        is_put_off = ledger.whoami().name in answering_first
        if is_put_off:
            ledger.store.put_off_view()
        ledger.note("hello")
        assert is_put_off or Glance(ledger.here.common).is_current()
        ledger.store.update_view()

    assert together(project, dict.fromkeys("ab", write)) == {"a": DONE, "b": DONE}
    assert Glance(str(project.git_dir)).is_current()


def test_each_decides_on_what_those_before_it_did(project):
    outcomes = together(project, dict.fromkeys("abc", lambda ledger: ledger.claim("src")))
    assert outcomes["a"] == DONE
    assert all(outcomes[name].startswith("conflict: src/ is claimed by a") for name in "bc")


def test_a_refusal_does_not_rest_on_a_commit_that_was_never_published(project):
    def claim_and_die(ledger):
        refs.Move.finish = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        ledger.claim("src")

    outcomes = together(project, {"a": claim_and_die, "b": lambda ledger: ledger.claim("src")})
    assert outcomes == {"a": KILLED, "b": DONE}
    assert [claim.holder for claim in project.ledger().claims().rows] == ["b"]


def test_a_suspended_leader_holds_nobody_up_for_long_and_doubles_nothing(project, monkeypatch):
    def suspended(ledger):
        served = line.Line._all_served

        def suspend(self, timeout):
            if timeout:
                os.kill(os.getpid(), signal.SIGSTOP)
            return served(self, timeout)

        line.Line._all_served = suspend
        ledger.note("a")

    def impatient(ledger):
        wait = line.Group.wait
        line.Group.wait = lambda group, timeout: wait(group, min(timeout, 0.2))
        ledger.note("b")

    leader, follower = line_up(project, {"a": suspended, "b": impatient})
    leader.go()
    assert follower.outcome() == DONE and notes(project) == ["b"]
    os.kill(leader.pid, signal.SIGCONT)
    assert leader.outcome() == DONE and notes(project) == ["a", "b"]


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def disk_error():
    raise OSError(errno.EIO, "Input/output error")


@pytest.mark.parametrize("victim", ["leader", "follower"])
@pytest.mark.parametrize("fail", [kill, disk_error])
def test_a_failure_at_each_step(project, monkeypatch, tmp_path, victim, fail):
    monkeypatch.setattr(leftovers, "_OURS_DEAD_AFTER", 0)
    monkeypatch.setattr(leftovers, "_UNOWNED_DEAD_AFTER", 0)
    together(project, {name: noting("first") for name in ("leader", "follower", "third")})
    reached, seen = tmp_path / "reached", set()
    for step in itertools.count():

        def failing(ledger, step=step):
            sabotage(setattr, step, lambda: (reached.open("w").close(), fail()))
            ledger.note(f"{victim} {step}")

        operations = {name: noting(f"{name} {step}") for name in ("leader", "follower", "third")}
        outcomes = together(project, operations | {victim: failing})
        written, outcome = notes(project), outcomes.pop(victim)
        assert set(outcomes.values()) == {DONE}, step
        assert [written.count(f"{name} {step}") for name in outcomes] == [1, 1], step
        possible = {0, 1} if outcome == KILLED or "may have been" in outcome else {outcome == DONE}
        assert written.count(f"{victim} {step}") in possible and "crash" not in outcome, step
        seen.add(written.count(f"{victim} {step}"))
        # What a failed writer left is not published later.
        project.ledger().note("later")
        assert notes(project) == sorted([*written, "later"])
        if not reached.exists():
            break
        reached.unlink()
    assert seen == {0, 1}
    project.git("fsck", "--strict", "--no-dangling")
    assert project.json("doctor", "--full")["ok"]


def test_a_batch_lets_an_open_group_end_first(project):
    def slow_to_return(ledger):
        served = line.Line._all_served

        def wait_for_the_batch(self, timeout):
            until(lambda: not timeout or (project.path / "met").exists())
            return served(self, timeout)

        line.Line._all_served = wait_for_the_batch
        ledger.note("a")

    def meeting(ledger):
        wait = line.Group.wait

        def report(group, timeout):
            (project.path / "met").touch()
            return wait(group, timeout)

        line.Group.wait = report
        with ledger.batch():
            ledger.note("batch")

    outcomes = together(project, {"a": slow_to_return, "b": noting("b"), "c": meeting})
    assert set(outcomes.values()) == {DONE}
    assert project.log()[1:] == ["a notes: a", "b notes: b", "c notes: batch"]


def test_threads_that_share_one_ledger_lose_nothing(project):
    ledger = project.ledger()

    def work(name):
        own, won = ledger.acting_as(name), 0
        for number in range(25):
            own.note(f"{name} {number}")
            with contextlib.suppress(errors.Conflict):
                won += bool(own.claim(f"{number}.py"))
            assert f"{name} {number}" in [note.body for note in own.board(limit=0).rows]
        return won

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(work, "abcdef")) == 25
    assert len(project.log()) == 1 + 6 * 25 + 25
    project.git("fsck", "--strict", "--no-dangling")
    assert project.json("doctor", "--full")["ok"]


@pytest.mark.tools
@pytest.mark.parametrize("moment", ["before", "after"])
def test_with_a_reftable_a_leader_that_is_killed_doubles_nothing(tmp_path, newest_git, moment):
    project = Project.create(tmp_path / "project", "--ref-format=reftable")
    project.ledger().init()

    def dying(ledger):
        finish = refs.Move.finish
        refs.Move.finish = lambda *given: (moment == "after" and finish(*given), kill())
        ledger.note("a")

    outcomes = together(project, {"a": dying, "b": noting("b"), "c": noting("c")})
    assert outcomes == {"a": KILLED, "b": DONE, "c": DONE} and notes(project) == list("abc")
    assert project.json("doctor", "--full")["ok"]
