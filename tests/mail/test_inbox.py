"""Mail is shown exactly once, and marked only after it has been shown."""

import collections
import os
import subprocess
import sys

import pytest

SENDER = """
import sys
from ensemble_git import Ledger
ledger = Ledger.open(agent=sys.argv[1])
for number in range(250):
    ledger.send("bob", f"{sys.argv[1]} {number}", type="note")
"""


def bodies(checkout, *arguments):
    return [message["body"] for message in checkout.json("inbox", *arguments)["messages"]]


def test_four_senders_and_a_clearing_reader_show_each_message_once(project, bob):
    command = [sys.executable, "-c", SENDER]
    senders = [
        subprocess.Popen([*command, f"s{n}"], cwd=project.path, stderr=subprocess.DEVNULL)
        for n in range(4)
    ]
    shown = []
    while True:
        finished = all(sender.poll() is not None for sender in senders)
        shown += (batch := bodies(bob))
        if finished and not batch:
            break
    assert [sender.returncode for sender in senders] == [0] * 4
    assert collections.Counter(shown) == {f"s{n} {i}": 1 for n in range(4) for i in range(250)}
    assert [body for body in shown if body.startswith("s0")] == [f"s0 {i}" for i in range(250)]


def test_what_arrives_between_showing_and_marking_stays_unread(alice, bob, clock):
    alice.ledger().send("bob", "first")
    clock.advance(-86_400)
    with bob.ledger().reading() as box:
        alice.ledger(clock=clock).send("bob", "late, with an old time")
    assert [message.body for message in box.messages] == ["first"]
    assert bodies(bob, "--since-last-read") == ["late, with an old time"]


def test_read_states(alice, bob):
    def counts():
        (row,) = [row for row in bob.json("status")["agents"] if row["agent"] == "bob"]
        return row["pending"], row["unread"], row["stale"]

    alice.ledger().send("bob", "one")
    assert (bodies(bob, "--no-clear"), counts()) == (["one"], (1, 0, 1))
    alice.ledger().send("bob", "two")
    assert (bodies(bob, "--since-last-read"), counts()) == (["two"], (2, 0, 2))
    alice.ledger().send("bob", "three")
    assert (bodies(bob, "--since-last-read", "--clear"), counts()) == (["three"], (2, 0, 2))
    assert bodies(bob, "--history") == ["three"]
    assert (bodies(bob), counts()) == (["one", "two"], (0, 0, 0))
    assert bodies(bob, "--history") == ["one", "two", "three"]
    ids = ", ".join(row["messageId"] for row in bob.json("messages", "--mine"))
    assert bob.ensemble("inbox").stdout.endswith(f"no mail; 3 requests still open: {ids} -->\n")
    assert alice.json("messages", "--mine") == []


def test_counting_and_listing_mark_nothing(alice, bob):
    sent = alice.ledger().send("bob", "one")
    for command in ("status", "overview", "messages", "pending", "agents", f"show {sent.id}"):
        bob.ensemble(*command.split())
    assert len(bob.log()) == 2


@pytest.mark.parametrize("sink", ["/dev/full", "closed pipe"])
def test_nothing_is_marked_when_the_output_cannot_be_written(alice, bob, sink):
    alice.ledger().send("bob", "one")
    if sink == "closed pipe":
        reader, output = os.pipe()
        os.close(reader)
    elif os.path.exists(sink):
        output = os.open(sink, os.O_WRONLY)
    else:
        pytest.skip("no /dev/full")
    with bob.start("inbox", stdout=output) as process:
        assert "Traceback" not in process.stderr.read()
    os.close(output)
    assert process.returncode != 0
    assert bodies(bob, "--since-last-read") == ["one"]


def test_the_inbox_is_bounded_and_keeps_what_it_left_out(alice, bob):
    ledger = alice.ledger()
    with ledger.batch():
        for number in range(70):
            ledger.send("bob", f"m{number}", type="note")
    assert "20 more not shown" in bob.ensemble("inbox").stdout
    assert bodies(bob) == [f"m{number}" for number in range(50, 70)]
    for letter in "abc":
        ledger.send("bob", letter * 40_000)
    assert [body[0] for body in bodies(bob)] == ["a", "b"]


def test_a_typo_and_mail_to_oneself_warn(alice, bob):
    assert alice.ensemble("send", "bobb", "x").stderr == (
        "warning: bobb is a new agent; did you mean bob?\n"
    )
    assert bodies(alice, "--agent", "bobb") == ["x"]
    assert "alice is you" in alice.ensemble("send", "alice", "x").stderr
    assert alice.ensemble("send", "BOB", "x").stderr == ""


def test_a_key_makes_one_message_however_often_it_is_sent(alice, bob):
    racers = [alice.start("send", "bob", "once", "--key", "k") for _ in range(4)]
    assert len({racer.communicate()[0].split()[-1] for racer in racers}) == 1
    (message,) = bob.json("inbox")["messages"]
    bob.ensemble("done", message["messageId"])
    before = bob.log()
    assert alice.json("send", "bob", "once", "--key", "k")["messageId"] == message["messageId"]
    assert "other content" in alice.ensemble("send", "bob", "twice", "--key", "k", code=4).stderr
    assert bob.log() == before
    assert bob.json("send", "bob", "once", "--key", "k")["messageId"] != message["messageId"]


def test_a_mistyped_name_is_not_taken_for_an_empty_inbox(alice, bob):
    alice.ledger().send("bob", "hello")

    for command, code in ((["inbox"], 0), (["wait", "--timeout", "0"], 3)):
        said = alice.ensemble(*command, "--agent", "bobx", code=code).stderr
        assert "there is no agent bobx yet; did you mean bob?" in said
    assert not alice.ensemble("inbox", "--agent", "newcomer").stderr


def test_a_negative_limit_means_all(team):
    _, _, ann, ben = team
    for body in "abc":
        ann.send("ben", body)

    assert len(ben.inbox(limit=-1).messages) == len(ben.messages(limit=-1).rows) == 3


def test_a_send_to_many_new_names_warns_of_the_first_few(alice):
    said = alice.ensemble("send", ",".join(f"new{n}" for n in range(40)), "hello").stderr

    assert said.count("is a new agent") == 10
    assert len(alice.json("agents")) >= 40


def test_a_sender_s_name_is_not_taken_for_a_kind_of_mail(team):
    _, lee, ann, ben = team
    request = ben.send("ann", "first")
    ann.acting_as("result").send("ben", "why?", type="question", reply_to=request.id)
    ann.acting_as("halt").send("ben", "second")
    halt = lee.ping("halt", to="ben")

    ben.mark_answers(ann.done(request.id))

    assert [message.id for message in ben.inbox(limit=1).messages] == [halt.id]
    assert [m.body for m in ben.inbox(unread_only=True).messages] == ["why?", "second", ""]
