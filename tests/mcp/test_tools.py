"""The tools, called as the server calls them."""

import os
import re

import pytest

from ensemble_git.runtimes.mcp.tool import REPLY_LIMIT
from ensemble_git.runtimes.mcp.tools import TOOLS


def reply(project, name, **arguments):
    tool = next(tool for tool in TOOLS if tool.name == name)
    return tool.call(project.ledger, os.environ, arguments)


def call(project, name, fails=False, **arguments):
    result = reply(project, name, **arguments)
    assert result.failed == fails, result.text
    if result.delivered:
        result.delivered()
    return result.text


def timeless(words):
    return re.sub(r"\d+ s ago", "", words).strip()


def test_a_refusal_and_a_verdict_read_as_on_the_command_line(alice, bob):
    call(alice, "claim", paths=["src/"], reason="rework")
    refused = call(bob, "claim", fails=True, paths=["src/app.py"])
    assert timeless(refused) == timeless(bob.ensemble("claim", "src/app.py", code=1).stderr)
    verdict = call(bob, "check", fails=True, paths=["src/app.py"])
    assert timeless(verdict) in timeless(bob.ensemble("check", "src/app.py", code=1).stdout)


def test_queue_shared_and_ttl(alice, bob):
    call(alice, "claim", paths="src/", ttl="30m", shared=True)
    assert alice.ledger().claims().rows[0].ttl == 1800
    assert "\nwarning: src/app.py is shared by" in call(bob, "check", paths=["src/app.py"])
    assert call(bob, "claim", paths=["src/app.py"], queue=True).startswith("queued for src/app.py")
    assert "queued: bob for src/app.py" in call(alice, "overview")
    call(alice, "release", fails=True)
    assert call(alice, "release", all=True) == "released src/"
    assert "1 unread message" in call(bob, "wait")
    assert call(bob, "release", paths=["src/app.py"]) == "released src/app.py"


def test_a_request_from_the_pool_to_its_outcome(alice, bob):
    asked = call(alice, "send", to="@any", body="Port the tests", due="1h").split()[-1]
    assert "still open after 0 s" in call(alice, "wait", id=asked, seconds=0)
    assert "to take from the pool" in call(bob, "wait", seconds=0)
    assert "nothing new came" in call(bob, "wait", seconds=0)
    assert "Port the tests" in call(bob, "request", action="take")
    assert call(bob, "request", action="defer", id=asked, body="1h").startswith("deferred")
    assert call(bob, "request", action="done", id=asked, body="Ported").startswith(f"{asked} done")
    assert "Ported" in call(alice, "wait", id=asked)
    assert alice.ledger().pending() == []
    assert "[done]" in call(alice, "request", action="show", id=asked)


def test_a_ping_and_its_refusal(alice, bob):
    asked = call(alice, "ping", verb="review", ref="commit:HEAD", to="bob").split()[0]
    assert "nacked" in call(bob, "ping", verb="nack", reply_to=asked)
    assert "nacked" in call(alice, "wait", fails=True, id=asked)


def test_only_mail_that_was_returned_is_marked(project, alice, bob):
    for number in range(5):
        bob.ledger().send("alice", f"part {number} " + "word " * 1400, type="note")
    project.ledger().ping("halt", to="alice")
    first = reply(alice, "inbox")
    assert len(first.text) <= REPLY_LIMIT
    assert "halt" in first.text and "3 more not shown" in first.text
    assert len(alice.ledger().pending()) == 6
    bob.ledger().send("alice", "part 5", type="note")
    first.delivered()
    rest = call(alice, "inbox") + call(alice, "inbox")
    assert re.findall(r"part (\d)", first.text + rest) == list("012345")


def test_a_long_message_is_returned_whole_and_other_replies_are_cut(alice, bob):
    sent = bob.ledger().send("alice", "word " * 12_000 + "end")
    assert "word end" in call(alice, "inbox")
    shown = call(alice, "request", action="show", id=sent.id)
    assert len(shown) < REPLY_LIMIT + 200 and "more characters not shown" in shown


def test_the_board_keeps_its_newest_notes(alice):
    for number in range(4):
        assert call(alice, "board", note=f"note {number} " + "word " * 1400) == "noted"
    shown = call(alice, "board")
    assert re.findall(r"note (\d)", shown) == ["2", "3"]
    assert "2 earlier notes not shown" in shown


def test_the_overview_always_has_ones_own_claims(alice, bob):
    alice.ledger().claim(*(f"a/{number}.py" for number in range(60)))
    bob.ledger().claim("z.py")
    shown = call(bob, "overview")
    assert shown.startswith("you are bob (agent)\n")
    assert "z.py" in shown and "(20 more not shown)" in shown


def test_a_failure_of_the_disk_gets_an_error_and_a_hint(project):
    (project.git_dir / "config").unlink()
    ledger = project.ledger()
    (project.git_dir / "config").symlink_to("config")
    result = TOOLS[0].call(lambda: ledger, os.environ, {"paths": ["src/"]})
    assert result.failed and result.text.endswith("hint: run `ensemble doctor`")


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("claim", {"paths": ["src/"], "force": True}, "there is no argument 'force'"),
        ("claim", {"paths": []}, "claim needs paths"),
        ("claim", {"paths": [1]}, "paths must be a list of strings"),
        ("claim", {"paths": ["a"], "queue": "no"}, "queue must be of type boolean"),
        ("claim", {"paths": ["../../elsewhere"]}, "outside this repository"),
        ("send", {"to": "sam", "body": None}, "send needs body"),
        ("send", {"to": "sam", "body": "x" * 70_000}, "over the limit"),
        ("request", {"action": "close"}, "action must be one of take, ack"),
        ("request", {"action": "done"}, "done needs an id"),
    ],
)
def test_bad_arguments_get_an_error_and_a_hint(project, name, arguments, cause):
    error, hint = call(project, name, fails=True, **arguments).splitlines()
    assert cause in error and hint.startswith("hint: ")
    assert len(project.log()) == 1
