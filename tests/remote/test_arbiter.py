"""The remote decides: stale copies, the cost of a write, refreshing, and clocks."""

import threading
import time

import pytest
from importing.folders import Folder

from ensemble_git.errors import Conflict, NothingPending
from ensemble_git.store import contact, upkeep


def test_a_write_from_a_stale_copy_is_decided_again(ann, ben):
    ann.ledger().claim("src/")
    with pytest.raises(Conflict, match="claimed by ann"):
        ben.ledger().claim("src/app.py")
    ann.ledger().release("src/")
    assert ben.ledger().claim("src/app.py").claims
    assert ann.holders() == {"src/app.py": "ben"}


def test_a_stale_clone_neither_revives_nor_confirms_a_lost_claim(ann, ben):
    ann.ledger().claim("src/", "docs/")
    ben.ledger().claim("src/", force=True)
    with pytest.raises(Conflict, match="claimed by ben"):
        ann.ledger().claim("src/")
    ann.ledger().release("docs/")
    ben.ledger().note("written on a copy in which ann holds docs/")
    assert ann.holders() == {"src/": "ben"}


def test_one_of_two_clones_takes_a_request(ann, ben):
    ann.ledger().send("@any", "work")
    ben.ledger().take()
    with pytest.raises(NothingPending):
        ann.ledger().take()


def test_a_write_is_one_push_and_so_are_fifty_acknowledgements(web, clock):
    ledger = web.member("ann").fresh(clock=clock)
    with ledger.batch():
        ids = [ledger.acting_as("ben").send("ann", f"task {n}").id for n in range(50)]
    web.requests()
    ledger.claim("src/")
    assert web.requests() == ["push"]
    ledger.ack(*ids)
    assert web.requests() == ["push"]
    assert sum("acknowledges" in subject for subject in web.log()) == 50


def test_reads_refresh_an_old_copy_and_share_one_fetch(web, clock):
    ann, ben = web.member("ann"), web.member("ben")
    ben.fresh(clock=clock)
    ann.ledger().send("ben", "hello")
    web.requests()
    assert ben.ledger(clock=clock).inbox().messages == []
    assert not contact.is_stale(str(ben.git_dir), clock())

    clock.advance(6)
    assert contact.is_stale(str(ben.git_dir), clock())
    assert ben.ledger(clock=clock, offline=True).inbox().messages == []
    assert web.requests() == []

    seen = []
    readers = [
        threading.Thread(target=lambda: seen.extend(ben.ledger(clock=clock).inbox().messages))
        for _ in range(6)
    ]
    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()
    assert [message.body for message in seen] == ["hello"] * 6
    assert web.requests() == ["fetch"]


def test_wait_wakes_for_mail_from_another_machine(ann, ben):
    ann.ledger().set_setting("refresh", "1s")
    ben.fresh()
    waiter = ben.start("wait", "--timeout", "60")
    ann.ledger().send("ben", "hello")
    assert "ben" in waiter.communicate()[0]
    assert waiter.returncode == 0


@pytest.mark.parametrize("error", [-86_400, 86_400])
def test_a_wrong_clock_loses_no_mail(ann, ben, error):
    wrong = ann.ledger(clock=lambda: time.time() + error)
    wrong.send("ben", "first")
    with ben.fresh().reading(clear=False) as inbox:
        assert len(inbox.messages) == 1
    ann.ledger().send("ben", "second")
    wrong.send("ben", "third")
    unread = ben.fresh().inbox(unread_only=True).messages
    assert [message.body for message in unread] == ["second", "third"]


def test_others_wait_out_the_skew_of_a_lease(ann, ben, clock):
    ann.ledger(clock=clock).claim("src/", ttl="10m")
    clock.advance(11 * 60)
    with pytest.raises(Conflict):
        ben.ledger(clock=clock).claim("src/")
    clock.advance(61)
    assert ben.ledger(clock=clock).claim("src/").claims


@pytest.mark.parametrize(("error", "status"), [(0, "pass"), (60, "info"), (900, "warn")])
@pytest.mark.parametrize("sign", [1, -1])
def test_doctor_reports_the_skew_that_it_can_see(ann, ben, error, status, sign):
    ann.ledger(clock=lambda: time.time() + sign * error).claim("src/")
    (finding,) = (found for found in ben.ledger().doctor() if found.name == "clocks")
    assert finding.status == status
    assert error == 0 or "ann's" in finding.message


def test_an_import_from_a_stale_copy_arrives_once(ann, ben):
    folder = Folder(ann.path / ".pi-ensemble", ann.path)
    folder.send("ann", "ben", "from before")
    ben.ledger().note("meanwhile")
    assert ann.ledger().import_folder(folder.path).added
    ben.ledger().import_folder(folder.path)
    assert ben.bodies() == ["from before"]


def test_lost_races_leave_no_heap_of_loose_objects(ann, ben, monkeypatch):
    def loose():
        return int(ann.git("count-objects").split()[0])

    monkeypatch.setattr(upkeep, "INTERVAL", 4)
    mine, theirs, before = ann.ledger(), ben.ledger(), loose()
    for number in range(12):
        theirs.note(f"theirs {number}")
        mine.note(f"mine {number}")
    assert loose() - before < 25
    ann.git("fsck", "--strict")
