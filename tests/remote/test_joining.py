"""Ledgers that were started apart, or that went apart."""

import pytest

from ensemble_git.store import commits


@pytest.fixture
def apart(host):
    clones = host.clone("ann"), host.clone("ben")
    for clone in clones:
        clone.ledger(clone.path.name).init(bind=True)
    return clones


def event_ids(clone):
    return {event.id for event in clone.ledger().events()}


def test_two_ledgers_become_one_and_no_event_is_lost(host, apart):
    ann, ben = apart
    ann.ledger().claim("src/")
    ann.ledger().note("from ann")
    ledger = ben.ledger()
    ledger.claim("src/app.py", "docs/")
    ledger.note("from ben")
    ledger.set_setting("lease", "2h")
    finished = ledger.send("cat", "finished").id
    ben.ledger("cat").done(finished, body="merged")
    sent = [ledger.send("ann", f"task {number}").id for number in range(5)]
    ben.ledger("cat").claim("docs/", queue=True)
    before = event_ids(ann) | event_ids(ben)

    assert ann.ledger().share("origin") == ["pushed"]
    first = host.tip
    assert ben.json("remote", "set", "origin")["joined"] is True

    assert host.repository.git("rev-parse", "ensemble^1") == first
    assert ann.holders() == {"docs/": "ben", "src/": "ann"}
    assert "Your claim on src/app.py gave way to a claim in the shared ledger." in ben.bodies()
    joined = ann.ledger()
    assert len(event_ids(ann) - before) == 1
    assert before < event_ids(ann)
    assert joined.tip().position == len(before) + 1
    assert [note.body for note in joined.state().board.latest(0)] == ["from ann", "from ben"]
    assert joined.settings().lease == "2h"
    assert [waiter.agent for waiter in joined.queue()] == ["cat"]
    assert joined.message(finished)[0].status == "done"
    sent.append(ledger.send("ann", "after the merge").id)
    assert [message.id for message in ann.fresh().inbox().messages] == sent
    assert joined.done(sent[0])[0].status == "done"
    assert ann.failures() == ben.failures() == []


def test_two_agents_that_happen_to_share_a_name_stay_two(host):
    first, second = host.clone("first"), host.clone("second")
    for clone in first, second:
        clone.ledger().init()
        clone.ledger().claim("src/", f"{clone.path.name}.txt")
    for clone in first, second:
        clone.ledger().share("origin")
    assert second.ledger().whoami().name == "sam-2"
    assert first.holders() == {"first.txt": "sam", "second.txt": "sam-2", "src/": "sam"}
    assert (len(first.bodies()), len(second.bodies())) == (0, 1)


def test_a_clone_that_went_on_alone_brings_back_nothing_that_ended(ann, ben):
    ann.ledger().claim("ann-releases", "stays")
    ben.ledger().claim("ben-releases")
    closed = ann.ledger().send("ben", "closed by ben").id
    pooled = ann.ledger().send("@any", "taken twice").id
    ben.ledger().send("ann", "cleared by ann", type="note")
    ben.ledger().unshare()

    ann.ledger().release("ann-releases")
    ann.ledger().take()
    with ann.ledger().reading():
        pass
    ben.ledger().release("ben-releases")
    ben.ledger().claim("new")
    ben.ledger().take()
    ben.ledger().done(closed)
    assert ben.ledger().share("origin") == ["joined"]

    assert ann.holders() == {"new": "ben", "stays": "ann"}
    assert [(r.id, r.to) for r in ann.ledger().messages(open_only=True).rows] == [(pooled, "ann")]
    assert ann.ledger().message(pooled)[0].to == "ann"
    assert "cleared by ann" not in ann.bodies()
    assert any("is not yours" in body for body in ben.bodies())
    assert ann.failures() == []


def test_a_local_branch_replaced_by_another_ledger_is_joined(apart):
    ann, ben = apart
    ann.ledger().claim("src/")
    ben.ledger().claim("docs/")
    ann.git("fetch", "--quiet", str(ben.path), "+ensemble:ensemble")
    assert "replaced" in ann.ensemble("claims", code=6).stderr
    assert ann.failures(fix=True) == []
    assert ann.holders() == {"docs/": "ben", "src/": "ann"}


@pytest.mark.parametrize("has_moved_on", [False, True])
def test_sharing_again_reads_only_what_has_happened_since(ann, ben, monkeypatch, has_moved_on):
    ledger = ann.ledger()
    with ledger.batch():
        for number in range(100):
            ledger.note(str(number))
    ledger.unshare()
    ledger.note("alone")
    if has_moved_on:
        ben.ledger().note("meanwhile")
    read, original = set(), commits.read
    monkeypatch.setattr(commits, "read", lambda *a, **k: read.add(a[1]) or original(*a, **k))

    assert ledger.share("origin") == ["joined" if has_moved_on else "pushed"]
    assert 0 < len(read) < 20
