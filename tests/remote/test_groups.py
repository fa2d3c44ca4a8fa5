"""Writers of one clone that wait for the remote share one push."""

import os
import signal

import pytest
from crowding import DONE, KILLED, line_up, together
from workbench import until

from ensemble_git.store import line, upkeep

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def noting(names):
    return {name: lambda ledger, name=name: ledger.note(f"from {name}") for name in names}


def notes(host):
    return sorted(subject[-1] for subject in host.log() if " notes: from " in subject)


def test_one_push_carries_them_all_and_settles_their_refusals(web):
    ann = web.member("ann")
    web.requests()
    claims = dict.fromkeys("ab", lambda ledger: ledger.claim("src"))
    outcomes = together(ann, claims | noting("cde"))
    assert outcomes.pop("b").startswith("conflict") and set(outcomes.values()) == {DONE}
    assert web.requests() == ["push"]
    assert notes(web) == list("cde") and ann.tip == web.tip


def test_after_a_lost_race_each_decides_again(host, ann, ben):
    writers = line_up(ann, noting("ab") | {"c": lambda ledger: ledger.claim("src")})
    ben.ledger().claim("src")
    writers[0].go()
    assert [writer.outcome()[:8] for writer in writers] == [DONE, DONE, "conflict"]
    assert notes(host) == list("ab") and ann.holders() == {"src/": "ben"}


@pytest.mark.parametrize("fate", ["exit 1", "exit 0", "sleep 1"], ids=["lost", "lands", "late"])
def test_the_leader_is_killed_during_its_push(web, fate):
    ann = web.member("ann")
    writers = line_up(ann, noting("abcd"))
    web.hook("pre-receive", f'rm "$0"; kill -9 {writers[0].pid}; {fate}')
    writers[0].go()
    assert [writer.outcome() for writer in writers] == [KILLED, DONE, DONE, DONE]
    assert notes(web) == list("abcd") and ann.failures() == []


@pytest.mark.parametrize("culprit", "ac")
def test_a_commit_that_the_host_refuses_fails_only_its_own_writer(host, ann, culprit):
    check = f'read old new ref; ! git log "$old..$new" | grep -q "from {culprit}"'
    host.hook("pre-receive", check)
    outcomes = together(ann, noting("abc"))
    assert outcomes.pop(culprit).startswith("remote_refused")
    assert set(outcomes.values()) == {DONE} and notes(host) == list(outcomes)


@pytest.mark.parametrize("moment", ["before", "after"])
def test_the_host_dies_during_the_push(web, moment):
    ann = web.member("ann")
    web.die(moment)
    outcomes = together(ann, noting("abc") | {"d": lambda ledger: ledger.claim("src")})
    assert "not confirmed" in outcomes.pop("d") and set(outcomes.values()) == {DONE}
    web.restart()
    (web.repository.path / "refs/heads/ensemble.lock").unlink(missing_ok=True)
    ann.ledger().sync()
    assert notes(web) == list("abc") and ann.failures() == []


def test_a_repack_during_the_push_takes_nothing(host, ann):
    host.hook("post-receive", f'rm "$0"; env -i PATH="$PATH" git -C "{ann.path}" repack -adq')
    assert set(together(ann, noting("abcdef")).values()) == {DONE}
    ann.git("fsck", "--strict")


def test_nothing_is_sent_again_once_sharing_is_off(host, ann, tmp_path):
    def slow_to_return(ledger):
        take = line.Line._take

        def late(self, to_join):
            until(lambda: not self.doubt or (tmp_path / "off").exists())
            take(self, to_join)

        line.Line._take = late
        ledger.note("from b")

    leader, follower = line_up(ann, noting("a") | {"b": slow_to_return})
    host.hook("pre-receive", f'rm "$0"; kill -9 {leader.pid}; exit 1')
    leader.go()
    assert leader.outcome() == KILLED
    ann.ledger().unshare()
    (tmp_path / "off").touch()
    assert "may have been recorded" in follower.outcome() and notes(host) == []


def test_what_a_suspended_leader_has_published_is_not_kept_as_well(host, ann):
    def suspended(ledger):
        def suspend(*_):
            (ann.path / "suspended").touch()
            os.kill(os.getpid(), signal.SIGSTOP)

        upkeep.tidy = suspend
        ledger.note("from a")

    def impatient(ledger):
        def give_up(self, joined):
            self._held.close()
            until((ann.path / "suspended").exists)
            self._patience = 0.1
            return wait(self, joined)

        wait, line.Line._await = line.Line._await, give_up
        ledger.note("from b")

    leader, follower = line_up(ann, {"a": suspended, "b": impatient})
    leader.go()
    assert follower.outcome() == DONE
    os.kill(leader.pid, signal.SIGCONT)
    assert leader.outcome() == DONE
    ann.ledger().sync()
    assert notes(host) == ["a", "b"]
