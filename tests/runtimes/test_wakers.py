"""The process that waits beside an idle session, and `wake --tmux`."""

import subprocess
import tempfile

import pytest
from runtimes.hook_calls import Conversation
from runtimes.real_clients import Pane, tmux

NOTICE = "ensemble: alice has 1 unread message (1 request); run `ensemble inbox`.\n"


def waker(session, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ATTENDED", "1")
    process = session.checkout.start("hook", session.runtime, "--wake", stdin=subprocess.PIPE)
    with process.stdin:
        process.stdin.write(session.payload("Stop"))
    session.checkout.until_waiting()
    return process


def test_a_headless_claude_is_not_kept_waiting(alice):
    session = Conversation(alice)
    session.start()
    assert not alice.ensemble("hook", "claude", "--wake", stdin=session.payload("Stop")).stdout


def test_only_an_idle_session_is_woken_and_by_one_waker(alice, bob, monkeypatch):
    session = Conversation(alice)
    session.says("UserPromptSubmit")
    first = waker(session, monkeypatch)
    assert waker(session, monkeypatch).wait(60) == 0
    # The agent's own wait is not turned away.
    alice.ensemble("wait", "--timeout", "0", code=3)
    bob.ledger().send("alice", "text")
    with pytest.raises(subprocess.TimeoutExpired):
        first.wait(1)
    session.stop(again=True)
    assert (first.wait(60), first.stderr.read()) == (2, NOTICE)
    assert session.after_tool() == ""


def test_a_waker_ends_with_its_agent(alice, monkeypatch):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as runtime:
        session = Conversation(alice, pid=runtime.pid)
        session.start()
        waiting = waker(session, monkeypatch)
    assert (waiting.wait(60), waiting.stderr.read()) == (0, "")


@pytest.fixture
def panes(monkeypatch):
    with tempfile.TemporaryDirectory(prefix="ens") as scratch:
        monkeypatch.setenv("TMUX_TMPDIR", scratch)
        start = ("new-session", "-d", "-x", "200", "-P", "-F", "#{pane_id}", "cat")
        yield Pane(tmux(*start)), Pane(tmux(*start))
        tmux("kill-server")


@pytest.mark.tools
def test_the_notice_is_typed_as_a_comment_once_the_user_stops_scrolling(alice, bob, panes):
    pane, _ = panes
    tmux("copy-mode", "-t", pane.id)
    bob.ledger().send("alice", "$(touch made)")
    alice.ensemble("wake", "--tmux", pane.id, "--timeout", "0", code=3)
    pane.press("q")
    assert alice.ensemble("wake", "--tmux", pane.id, "--once").stdout == NOTICE
    line = "# ensemble: alice has 1 unread message: 1 request, run ensemble inbox."
    pane.shows(f"{line}\n{line}")
    alice.ensemble("wake", "--tmux", pane.id, "--timeout", "0", code=3)


@pytest.mark.tools
def test_nothing_is_typed_anywhere_when_the_pane_is_gone(alice, bob, panes):
    pane, other = panes
    watcher = alice.start("wake", "--tmux", pane.id)
    alice.until_waiting()
    alice.ensemble("wake", "--tmux", other.id, code=75)
    pane.kill()
    bob.ledger().send("alice", "text")
    assert watcher.wait(60) == 5
    for target in (pane.id, "", "no-such:9"):
        assert "not there" in alice.ensemble("wake", "--tmux", target, code=5).stderr
    assert not other.screen()
    assert alice.ledger().wait(0) + "\n" == NOTICE
