"""Writers of one clone that wait for the remote share one push."""

import pytest
from crowding import DONE, KILLED, line_up, together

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
