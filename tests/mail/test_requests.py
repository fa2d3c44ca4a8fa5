"""A request stays open until somebody closes it, and the other side hears how."""

import subprocess
import sys

import pytest

from ensemble_git import errors

TAKER = """
import sys
from ensemble_git import Ledger, errors
ledger = Ledger.open(agent=sys.argv[1])
print(flush=True); input()
try:
    while True:
        print(ledger.take().body)
except errors.NothingPending:
    pass
"""


def read(ledger):
    with ledger.reading() as box:
        return box.messages


def statuses(ledger, sent):
    return {copy.to: copy.status for copy in ledger.message(sent.id)}


@pytest.mark.parametrize(
    ("action", "status"), [("done", "done"), ("nack", "nacked"), ("blocked", "blocked")]
)
def test_an_outcome_reaches_the_sender(team, action, status):
    _, _, ann, ben = team
    sent = ann.send("ben", "work")
    ben.ack(sent.id[:10])
    assert statuses(ann, sent) == {"ben": "acked"}
    assert read(ann) == []
    ben.respond(action, [sent.id[4:12]], "the reason")
    assert [(m.reply_to, m.outcome, m.body) for m in read(ann)] == [(sent.id, status, "the reason")]
    assert ann.messages(open_only=True).rows == []
    assert statuses(ann, sent) == {"ben": status}
    assert ben.pending() == []


def test_a_cancellation_reaches_the_recipient_and_stops_the_work(team):
    _, lee, ann, ben = team
    sent = ann.send("ben", "work")
    with pytest.raises(errors.InvalidInput, match="cannot cancel"):
        ben.cancel(sent.id, reason="no")
    with pytest.raises(errors.InvalidInput, match="empty"):
        ann.cancel(sent.id, reason="")
    lee.cancel(sent.id, reason="plans changed")
    for side in (ann, ben):
        assert [(m.outcome, m.body) for m in side.inbox(unread_only=True).messages] == [
            ("cancelled", "plans changed")
        ]
    with pytest.raises(errors.Conflict, match="cancelled"):
        ben.done(sent.id)


def test_answering_again_changes_nothing(team):
    _, _, ann, ben = team
    sent = ann.send("ben", "work")
    for answer in (ben.ack, ben.done):
        answer(sent.id)
        tip = ben.tip()
        answer(sent.id)
        assert ben.tip() == tip


def test_several_ids_are_answered_together_or_not_at_all(alice, bob):
    one, two = (alice.json("send", "bob", "work")["messageId"] for _ in range(2))
    assert "no message" in bob.ensemble("done", one, "msg_ffffffffffff", code=4).stderr
    assert len(bob.json("messages", "--open")) == 2
    records = bob.json("done", one[4:12], two[4:12], "deadbeef", "is", "merged")
    assert [(r["messageId"], r["body"]) for r in records] == [
        (one, "deadbeef is merged"),
        (two, "deadbeef is merged"),
    ]


def test_an_ambiguous_prefix_is_refused(project):
    ledger, seen = project.ledger(), set()
    with ledger.batch():
        for key in range(2000):
            prefix = ledger.send("bob", "x", key=str(key)).id[:8]
            if prefix in seen:
                break
            seen.add(prefix)
    with pytest.raises(errors.InvalidInput, match="could be"):
        ledger.ack(prefix)


def test_a_reply_closes_its_parent_unless_it_is_a_request(team):
    _, _, ann, ben = team
    sent = ann.send("ben", "which port?", type="question")
    ben.send("ann", "for what?", type="question", reply_to=sent.id)
    assert statuses(ann, sent) == {"ben": "open"}
    ben.send("ann", "8080", type="result", reply_to=sent.id)
    assert statuses(ann, sent) == {"ben": "done"}
    assert [message.body for message in read(ann)] == ["for what?", "8080"]
    assert [m.body for m in ann.thread(sent.id).messages] == ["which port?", "for what?", "8080"]


def test_each_recipient_has_its_own_state(team):
    sam, lee, ann, ben = team
    assert [copy.to for copy in ann.send("@leads,@humans,lee", "x", type="note").copies] == [
        *("lee", "sam")
    ]
    sent = lee.send("@all", "rebase")
    ann.done(sent.id)
    ben.ack(sent.id)
    assert statuses(lee, sent) == {"ann": "done", "ben": "acked", "sam": "open"}
    ann.done(sent.id)
    with pytest.raises(errors.InvalidInput, match="not to zed"):
        sam.acting_as("zed").done(sent.id)
    lee.cancel(sent.id, reason="enough")
    assert statuses(lee, sent) == {"ann": "done", "ben": "cancelled", "sam": "cancelled"}


def test_an_overdue_request_is_reported_once(team, clock):
    _, _, ann, ben = team
    late = ann.send("ben", "a", ack_within="10m", due="2h")
    ben.ack(ann.send("ben", "b", ack_within="10m").id)
    clock.advance(599)
    assert ann.pending() == []
    clock.advance(1)
    tip = ann.tip()
    assert [item.noun for item in ann.pending()] == ["notice"]
    assert ann.tip() == tip
    (notice,) = read(ann)
    assert f"{late.id} to ben was not acknowledged" in notice.body
    clock.advance(3 * 3600)
    assert read(ann) == []


def test_a_question_shows_the_work_as_waiting_and_reminds_once(project, team, clock):
    sam, lee, ann, ben = team
    work = lee.send("ann", "work")
    question = ann.send("ben,sam", "which port?", type="question", about=work.id)
    assert (
        f"{work.id} waiting — lee → ann [handoff] on ben, sam"
        in project.ensemble("messages", "--open").stdout
    )
    clock.advance(300)
    ben.note("unrelated, though the reminder rides on it")
    assert lee.thread(work.id).notes == []
    assert [f"{work.id} is held up" in m.body for m in read(lee)] == [True]
    clock.advance(3000)
    assert read(lee) == []
    for asked in (ben, sam):
        asked.send("ann", "8080", type="result", reply_to=question.id)
    assert lee.waiting_on(lee.message(work.id)) == [[]]


def test_a_deferred_item_comes_back_even_if_it_was_cleared(team, clock):
    _, _, ann, ben = team
    sent = ann.send("ben", "later")
    read(ben)
    ben.defer(sent.id, "1h")
    assert (ben.pending(), read(ben), ben.inbox().deferred) == ([], [], 1)
    clock.advance(3600)
    assert [item.wakes for item in ben.pending()] == [True]
    assert [message.body for message in read(ben)] == ["later"]
    with pytest.raises(errors.InvalidInput, match="neither"):
        ann.defer(sent.id, "1h")


def test_field_notes_stay_with_their_request(alice, bob):
    work = alice.json("send", "bob", "work")["messageId"]
    for words in (["one", "--for", work], ["general"], ["two", "--for", work[:10]]):
        bob.ensemble("note", *words)
    bob.ensemble("done", work)
    assert [note["body"] for note in alice.json("board", "--for", work)["notes"]] == ["one", "two"]
    latest = alice.ensemble("board", "--limit", "1")
    assert "two" in latest.stdout and "general" not in latest.stdout
    assert latest.stderr == "note: 2 more notes not shown; --limit 0 shows all\n"
    assert len(alice.json("show", work)["notes"]) == 2


def test_sixteen_agents_take_each_of_a_hundred_requests_once(project):
    ledger = project.ledger()
    with ledger.batch():
        for number in range(100):
            ledger.send("@any", f"job{number}")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": project.path}
    takers = [subprocess.Popen([sys.executable, "-c", TAKER, f"a{n}"], **pipes) for n in range(16)]
    for taker in takers:
        taker.stdout.readline()
    for taker in takers:
        taker.stdin.write("\n")
        taker.stdin.flush()
    taken = [job for taker in takers for job in taker.communicate()[0].split()]
    assert sorted(taken) == sorted(f"job{number}" for number in range(100))
    project.ensemble("take", code=3)


def test_held_work_is_released_with_its_claim(team):
    _, lee, ann, ben = team
    first = lee.send("ann", "plan")
    second = lee.send("@any", "build", after=first.id, claims=["src"])
    third = lee.send("ann", "review", after=second.id)
    with pytest.raises(errors.NothingPending):
        ben.take()
    assert [message.body for message in read(ann)] == ["plan"]
    ann.done(first.id)
    assert ben.take().id == second.id
    assert [(claim.path, claim.holder) for claim in ben.claims().rows] == [("src/", "ben")]
    with pytest.raises(errors.Conflict, match="with ben"):
        ann.take(second.id)
    ben.done(second.id)
    assert [message.id for message in read(ann)] == [third.id]


def test_work_behind_a_failure_is_blocked_and_reported(team):
    _, lee, ann, ben = team
    first = lee.send("ann", "plan")
    second = lee.send("ben", "build", after=first.id)
    third = lee.send("ben", "review", after=second.id)
    ann.nack(first.id, reason="no")
    assert statuses(lee, second) == statuses(lee, third) == {"ben": "blocked"}
    assert (len(read(lee)), read(ben), ben.cleared_mail().rows) == (3, [], [])
    with pytest.raises(errors.Conflict, match="never be done"):
        lee.send("ben", "more", after=first.id)


def test_cancelling_held_work_does_not_trouble_its_recipient(team):
    _, lee, _, ben = team
    held = lee.send("ben", "build", after=lee.send("ann", "plan").id)
    lee.cancel(held.id, reason="no need")
    assert read(ben) == []


def test_a_claim_goes_with_the_work_in_one_commit(team):
    _, lee, ann, ben = team
    ann.claim("src")
    position = ann.tip().position
    ann.send("ben", "take over", claims=["src", "docs"])
    assert ann.tip().position == position + 1
    assert {claim.holder for claim in ann.claims().rows} == {"ben"}
    with pytest.raises(errors.Conflict):
        lee.send("ann", "take over", claims=["src"])
    assert (read(ann), len(read(ben))) == ([], 1)


def test_retiring_returns_held_requests_too(team):
    _, lee, _, _ = team
    first = lee.send("ben", "plan")
    second = lee.send("ben", "build", after=first.id)
    lee.retire("ben")
    assert statuses(lee, first) == statuses(lee, second) == {"ben": "returned"}


def test_a_result_after_a_reply_has_closed_the_request_is_not_lost(project, team):
    _, _, ann, ben = team
    sent = ann.send("ben", "work")
    ben.send("ann", "on it", type="ack", reply_to=sent.id)
    assert f"closes {sent.id} as done" in project.warnings[-1]
    for _ in range(2):
        ben.done(sent.id, body="the real result")
    assert [message.body for message in read(ann)] == ["on it", "the real result"]
    for refuse in (ben.nack, ben.blocked, ann.cancel):
        with pytest.raises(errors.Conflict, match="was done"):
            refuse(sent.id, reason="too late")


@pytest.mark.parametrize("action", ["nack", "cancel"])
def test_a_claim_goes_back_with_work_that_is_called_off(team, action):
    _, _, ann, ben = team
    sent = ann.send("ben", "port", claims=["src", "docs"])
    ben.claim("docs/guide.md")
    (ann if action == "cancel" else ben).respond(action, [sent.id], "no")
    assert [(claim.path, claim.holder) for claim in ann.claims().rows] == [
        *(("docs/", "ben"), ("docs/guide.md", "ben"), ("src/", "ann"))
    ]


def test_a_claim_that_cannot_go_with_the_work_is_named(project, team):
    _, lee, ann, ben = team
    lee.send("@any", "port", claims=["src", "docs"])
    lee.release("src")
    ann.claim("src")
    lee.claim("docs/guide.md")
    ben.take()
    assert project.warnings[-1] == "ben does not get the claim on src/, docs/"


def test_one_path_or_id_is_not_taken_letter_by_letter(team):
    _, _, ann, ben = team
    ann.claim("b.py")

    sent = ann.send("ben", "yours", claims="b.py")

    assert [(claim.path, claim.holder) for claim in ann.claims().rows] == [("b.py", "ben")]
    assert [copy.status for copy in ben.respond("done", sent.id)] == ["done"]


def test_lists_say_what_a_request_asks_and_a_bystander_is_warned(project, alice, bob):
    sent = alice.ledger().send("bob", "Port the\nlogin tests")

    for command in (["messages"], ["messages", "--open"], ["overview"]):
        assert "[handoff]: Port the login tests\n" in project.ensemble(*command).stdout
    assert "was sent to bob, not to sam" in project.ensemble("ack", sent.id).stderr
    assert not bob.ensemble("done", sent.id).stderr
