"""The outbox, and remotes that die, stall, refuse or want a password."""

import os
import pty
import subprocess
from pathlib import Path

import pytest
from workbench import until

from ensemble_git.errors import RemoteError
from ensemble_git.store.glance import Glance


def test_what_needs_the_arbiter_fails_offline(ann, ben):
    ann.ledger().claim("src/")
    ben.ledger().claim("docs/")
    ben.ledger().send("@any", "work")
    ledger = ann.fresh()
    ann.cut_off()
    before = ledger.tip()
    for attempt in (
        lambda: ledger.claim("README.md"),
        lambda: ledger.claim("src/"),
        lambda: ledger.claim("docs/"),
        lambda: ledger.claim("docs/", queue=True),
        lambda: ledger.release("docs/", force=True),
        lambda: ledger.transfer("src/", to="ben"),
        lambda: ledger.send("ben", "with a claim", claims=["src/"]),
        lambda: ledger.renew(ttl="7d"),
        lambda: ledger.set_setting("lease", "1h"),
        lambda: ledger.retire("ben"),
        ledger.take,
    ):
        with pytest.raises(RemoteError, match="out of reach"):
            attempt()
    assert ledger.tip() == before
    assert "hint:" in ann.ensemble("claim", "README.md", code=7).stderr


def test_the_rest_waits_and_goes_out_once_in_order(host, ann, ben):
    ann.ledger().claim("src/")
    task = ben.ledger().send("ann", "task").id
    ben.ledger().claim("src/", queue=True)
    accepted = ann.fresh().tip().commit.hex()
    ann.cut_off()

    assert "kept here" in ann.ensemble("note", "offline").stderr
    local = ann.ledger().send("neighbour", "same machine").id
    ann.ledger().ack(task)
    ann.ledger().release("src/")
    queued = [event.id for event in ann.ledger().audit(limit=4).rows]
    assert ann.tip == accepted
    assert [message.id for message in ann.ledger("neighbour").inbox().messages] == [local]
    assert ann.ledger().claims().rows == []
    view = Glance(str(ann.git_dir))
    assert view.is_current()
    assert view.names("claims/") == []
    assert ann.json("remote", "status", code=7)["queued"] == 4
    ann.git("gc", "--quiet", "--prune=now")

    ben.ledger().note("meanwhile")
    ann.reconnect()
    assert ann.json("sync")["sent"] == 4
    assert ann.json("sync")["sent"] == 0
    ids = [event.id for event in ben.fresh().audit(limit=0).rows]
    assert [event_id for event_id in ids if event_id in queued] == queued
    assert ben.holders() == {"src/": "ben"}
    assert ann.tip == host.tip
    assert ann.failures() == []


def test_a_read_says_how_old_its_copy_is_and_later_sends_the_outbox(ann, ben, clock):
    ann.fresh(clock=clock)
    ann.cut_off()
    clock.advance(600)
    ann.ledger(clock=clock).claims()
    assert ann.warnings[-1].endswith("this copy is 10 min old")
    ann.ledger(clock=clock).send("ben", "hello")
    ann.reconnect()
    clock.advance(6)
    ann.ledger(clock=clock).claims()
    assert ben.bodies() == ["hello"]


def test_an_overtaken_event_is_recorded_without_effect(host, ann, ben):
    ann.ledger().claim("src/")
    ann.cut_off()
    ann.ledger().release("src/")
    ann.ledger().send("ben", "after")
    ben.ledger().claim("src/", force=True)
    ann.reconnect()
    assert any("It had no effect" in body for body in ann.bodies())
    assert host.log()[-2:] == ["ann is too late: releases src/", "ann hands off to ben: after"]
    assert ben.holders() == {"src/": "ben"}
    assert ben.failures() == []


def test_one_key_on_two_machines_is_one_message(ann, ben):
    ann.cut_off()
    for clone in ann, ben:
        clone.ledger("bot").send("ben", "nightly", type="note", key="run-7")
    ann.reconnect()
    ann.fresh()
    assert ben.bodies() == ["nightly"]


def test_a_batch_waits_whole_or_not_at_all(ann, ben):
    ann.cut_off()
    with pytest.raises(RemoteError), ann.ledger().batch() as ledger:
        ledger.send("ben", "dropped")
        ledger.claim("src/")
    with ann.ledger().batch() as ledger:
        ledger.send("ben", "one")
        ledger.send("ben", "two")
    ann.reconnect()
    ann.ledger().send("ben", "three")
    assert ben.bodies() == ["one", "two", "three"]


@pytest.mark.parametrize("scheme", ["http", "git"])
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_server_that_dies_during_a_push_loses_and_doubles_nothing(serve, scheme, moment):
    host = serve(scheme)
    ann, ben = host.member("ann"), host.member("ben")
    ann.fresh()
    host.die(moment)
    sent = ann.ledger().send("ben", "once")
    assert "kept here" in ann.warnings[-1]
    host.restart()
    ben.ledger().note("meanwhile")
    ann.ledger().sync()
    assert [message.id for message in ben.fresh().inbox().messages] == [sent.id]

    host.die(moment)
    with pytest.raises(RemoteError, match="not confirmed"):
        ann.ledger().claim("src/")
    assert ann.ledger(offline=True).claims().rows == []
    host.restart()
    ann.ledger().sync()
    ann.ledger().claim("src/")
    assert host.log().count("ann claims src/") == 1
    assert ann.failures() == []


def test_a_lost_answer_is_found_again_at_once(host, ann):
    host.hook("reference-transaction", '[ "$1" != committed ] || { rm "$0"; kill -9 $PPID; }')
    assert ann.ledger().note("once").body == "once"
    assert not (host.repository.path / "hooks/reference-transaction").exists()
    assert host.log().count("ann notes: once") == 1
    assert ann.warnings == []


def test_a_lost_answer_keeps_its_id_whatever_upkeep_rode_on_it(web, clock):
    ann = web.member("ann")
    ann.ledger(clock=clock).claim("src/", ttl="1m")
    clock.advance(600)
    web.die("after")
    sent = ann.ledger(clock=clock).send("ben", "once")
    web.restart()
    assert [message.id for message in ann.fresh("ben").inbox().messages] == [sent.id]


def test_a_stalled_remote_costs_one_time_out(web, clock):
    ann = web.member("ann")
    ann.git("config", "ensemble.timeout", "0.5")
    (web.root / "stall").touch()
    ledger = ann.ledger(clock=clock)
    with pytest.raises(RemoteError, match=r"no answer in 0\.5 s"):
        ledger.claim("src/")
    web.requests()
    with pytest.raises(RemoteError, match=r"no answer in 0\.5 s"):
        ledger.claim("src/")
    ledger.note("kept")
    assert ledger.claims().rows == []
    assert web.requests() == []

    (web.root / "stall").unlink()
    ann.git("config", "ensemble.timeout", "60")
    clock.advance(120)
    ledger.claim("src/")
    assert web.log()[-2:] == ["ann notes: kept", "ann claims src/"]


def test_a_push_under_way_does_not_hold_up_the_hook_before_an_edit(web):
    ann = web.member("ann")
    ann.git("config", "ensemble.timeout", "120")
    gate = web.root / "gate"
    web.hook("pre-receive", f"touch {gate}; while [ -e {gate} ]; do sleep 0.05; done")
    pusher = ann.start("claim", "src/")
    until(gate.exists)
    local = ann.ledger("neighbour", offline=True)
    local.note("during the push")
    assert local.claims().rows == []
    web.hook("pre-receive")
    gate.unlink()
    assert pusher.wait() == 0
    ann.fresh()
    assert web.log()[-2:] == ["ann claims src/", "neighbour notes: during the push"]


def test_a_refusal_is_one_clear_error_and_nothing_is_held(host, ann):
    host.hook("pre-receive", "printf 'protected \\033[31mbranch\\n'; exit 1")
    lines = ann.ensemble("claim", "src/", code=7).stderr.splitlines()
    assert [line.partition(":")[0] for line in lines] == ["error", "hint"]
    assert "origin refused refs/heads/ensemble: protected" in lines[0]
    assert "\033" not in lines[0]
    with pytest.raises(RemoteError, match="refused"):
        ann.ledger().note("would block the outbox for good")
    assert ann.holders() == {}
    assert ann.ledger().remote_status().queued == 0


def test_no_credential_is_printed_or_stored(web):
    ann = web.member("ann")
    (web.root / "password").write_text("hunter2")
    ann.git("remote", "set-url", "origin", web.url.replace("://", "://user:hunter2@"))
    said = [ann.ensemble("remote", "set", "origin"), ann.ensemble("claim", "src/")]
    (web.root / "password").write_text("changed")
    for url in web.url.replace("://", "://hunter2@"), f"{web.url}?token=hunter2":
        ann.git("remote", "set-url", "origin", url)
        said += [ann.ensemble("remote", "status", code=7), ann.ensemble("note", "kept")]
    assert not [done.args for done in said if "hunter2" in done.stdout + done.stderr]
    files = [path for path in ann.git_dir.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"hunter2" in path.read_bytes()] == ["config"]


def test_a_password_is_never_asked_for_even_on_a_terminal(web):
    ann = web.member("ann")
    (web.root / "password").write_text("hunter2")
    ours, theirs = pty.openpty()
    done = subprocess.run(
        ["ensemble", "claim", "src/"],
        cwd=ann.path,
        stdin=theirs,
        capture_output=True,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: Path(os.ttyname(theirs)).open().close(),
    )
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 7
    assert "terminal prompts disabled" in done.stderr


def test_work_lined_up_behind_a_request_starts_when_its_queued_answer_arrives(ann, ben):
    first, second = (ben.ledger().send("ann", body).id for body in ("first", "second"))
    ann.fresh()
    ann.cut_off()
    ann.ledger().done(first)
    ann.ledger().nack(second, reason="no")
    for earlier in first, second:
        ben.ledger().send("cat", f"after {earlier}", after=earlier)
    ann.reconnect()
    assert "had been held behind" in ann.bodies()[-1]
    assert ben.bodies("cat") == [f"after {first}"]
    assert ben.ledger().message(second)[0].is_open


def test_a_name_that_another_machine_bound_meanwhile_stays_that_machines(host, ann):
    first, second = host.clone("first"), host.clone("second")
    for clone in first, second:
        clone.ledger().init()
    first.cut_off()
    for clone in first, second:
        clone.ledger().note("hello")
    first.reconnect()
    assert [clone.fresh().whoami().name for clone in (first, second)] == ["sam-2", "sam"]


def test_a_clone_that_may_only_read_still_reads_when_upkeep_is_due(host, ann, clock):
    ann.ledger(clock=clock).claim("src/", ttl="1m")
    host.hook("pre-receive", "exit 1")
    clock.advance(600)
    with ann.ledger(clock=clock).reading() as inbox:
        assert inbox.messages == []


def test_the_lock_of_a_fetch_that_was_killed_is_not_taken_for_an_outage(ann, ben):
    ann.ledger().note("new")
    (ben.git_dir / "refs/ensemble/fetched.lock").touch()
    assert ben.ledger().claim("src/").claims


def test_a_queued_release_serves_the_queue_when_another_write_carries_it_out(ann, ben):
    ann.ledger().claim("src/")
    ben.ledger().claim("src/", queue=True)
    ann.cut_off()
    ann.ledger().release("src/")
    ann.reconnect()
    ann.ledger().note("back")
    assert ben.holders() == {"src/": "ben"}
