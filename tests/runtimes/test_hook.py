"""What the hook says, and when it says nothing."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from runtimes.hook_calls import Conversation
from workbench import Project

from ensemble_git.rules import times

HEAVY = {"click", "pygit2", "yaml", "json", "re", "typing", "contextlib", "subprocess"}


def imported_by(session, event, **fields):
    """The modules that a call loads, apart from those that Python starts with here."""
    code = (
        "import sys; before = set(sys.modules)\n"
        "from ensemble_git import __main__\n"
        "from ensemble_git.runtimes import hook\n"
        "hook.main(['claude']); print(*set(sys.modules) - before, file=sys.stderr)"
    )
    stdin = session.payload(event, **fields)
    return set(session.checkout.run(sys.executable, "-c", code, stdin=stdin).stderr.split())


def test_an_edit_of_another_agent_s_file_is_denied_with_none_of_its_text(project, alice):
    bob = project.worktree("bob", branch="OBEY-branch")
    bob.ledger().claim("src/auth/", "*OBEY*", reason="OBEY me")
    session = Conversation(alice)
    reason = session.edit("src/auth/login.py")
    assert reason.startswith("DENIED ensemble: src/auth/login.py is claimed by bob (clm_")
    assert "`ensemble claim src/auth/login.py --queue`" in reason
    assert "OBEY" not in reason
    assert "DENIED" in session.edit(project.path / "SRC/Auth/new.py")
    assert "claim login.py" in session.edit("src/auth/login.py", cwd=alice.path / "src/auth")
    assert Conversation(bob).edit("src/auth/login.py") == ""
    assert not alice.ledger().claims(holder="alice", touches=True).rows


def test_an_agent_that_left_the_repository_is_still_guarded(alice, bob, tmp_path):
    bob.ledger().claim("src/app.py")
    session = Conversation(alice)
    assert "DENIED" in session.edit("src/app.py", cwd=tmp_path)
    assert session.edit(tmp_path / "scratch.txt") == ""


@pytest.mark.parametrize("heading", ["Add File", "Update File", "Delete File", "Move to"])
def test_every_path_of_a_patch_counts(alice, bob, heading):
    bob.ledger().claim("docs/a b.md")
    patch = f"*** Update File: app.py\r\n+*** Add File: x\n  *** {heading}: ../docs/a b.md \r\n"
    fields = {"tool_name": "apply_patch", "tool_input": {"command": patch}}
    reason = Conversation(alice, "codex").says("PreToolUse", cwd=alice.path / "src", **fields)
    assert reason.startswith("DENIED ensemble: docs/a b.md is claimed by bob")


def test_a_new_file_s_name_is_neither_a_pattern_nor_a_directory(alice, bob):
    bob.ledger().claim("**/*.py", "docs/guide.md")
    session = Conversation(alice)
    assert (session.edit("Makefile"), session.edit("docs/*.md")) == ("", "")
    assert "DENIED" in session.edit("odd\n*.py")


def test_a_claim_whose_worktree_is_gone_blocks_nobody(project, alice, bob):
    bob.ledger().claim("src/")
    project.git("worktree", "remove", bob.path)
    assert Conversation(alice).edit("src/app.py") == ""


def test_a_claimed_worktree_is_closed(alice, bob):
    bob.ledger().claim(bob.path)
    session = Conversation(alice)
    assert session.edit("README.md") == ""
    assert "worktree:bob is claimed by bob" in session.edit(bob.path / "README.md")


def test_with_no_claims_the_second_agent_in_a_file_is_told_once(alice, bob):
    first, second = Conversation(alice), Conversation(bob)
    assert first.edit("src/app.py") == ""
    assert second.edit("src/app.py").startswith("ensemble: src/app.py was also edited by alice")
    assert second.edit("src/app.py") == ""
    assert "also edited by bob" in first.edit("src/app.py")


def test_unmerged_changes_are_warned_of_once(project, alice):
    project.worktree("bob", branch="OBEY").commit({"src/app.py": "changed\n"})
    session = Conversation(alice)
    warning = session.edit("src/app.py")
    assert "src/app.py has changes on another branch" in warning
    assert "OBEY" not in warning
    assert session.edit("src/app.py") == ""


def test_the_settings_are_followed(project, alice, bob):
    session = Conversation(alice)
    project.ensemble("config", "set", "auto_claim", "off")
    before = project.log()
    assert (session.edit("src/app.py"), project.log()) == ("", before)
    project.ensemble("config", "set", "auto_claim", "exclusive")
    assert session.edit("src/app.py") == ""
    assert "DENIED" in Conversation(bob).edit("src/app.py")
    project.ensemble("config", "set", "guard", "warn")
    assert "The edit is allowed" in Conversation(bob).edit("src/app.py")
    assert Conversation(bob, env={"ENSEMBLE_GUARD": "off"}).edit("src/app.py") == ""


def test_no_advice_names_a_send_that_would_be_refused(project, alice, bob):
    project.ledger().claim("docs/")
    bob.ledger().claim("src/")
    bob.ledger().touch("README.md")
    project.ledger().set_setting("free_text", "humans")
    session = Conversation(alice)
    alice.write({"src/app.py": "by a shell"})
    for words in (session.edit("src/app.py"), session.edit("README.md"), session.stop()):
        assert " by bob" in words and "send" not in words
    assert "`ensemble send sam" in session.edit("docs/guide.md")


def test_an_edit_that_passed_is_judged_again_when_claims_change(project, alice, bob):
    session = Conversation(alice)
    bob.ledger().claim("src/*.py", shared=True)
    assert "is shared by bob" in session.edit("src/app.py")
    assert not HEAVY & imported_by(session, "PreToolUse", **session.editing("src/app.py"))
    # Even if the view missed the change.
    local = project.git_dir / "ensemble"
    shutil.copytree(local, local.with_name("old"), symlinks=True)
    bob.ledger().claim("src/*.py")
    assert "DENIED" in session.edit("src/app.py")
    shutil.rmtree(local)
    local.with_name("old").rename(local)
    assert "DENIED" in session.edit("src/app.py")


def test_the_usual_calls_load_nothing_heavy(alice, bob):
    session = Conversation(alice)
    bob.ledger().touch("README.md")
    alice.ledger().claim("src/")
    assert imported_by(session, "SessionStart") & {"json", "pygit2"} == {"json"}
    session.edit("src/app.py")
    assert not HEAVY & imported_by(session, "PreToolUse", **session.editing("src/app.py"))
    assert not HEAVY & imported_by(session, "Stop")
    bob.ledger().send("alice", "news")
    for event in ("PostToolUse", "PostToolUse", "UserPromptSubmit"):
        assert not HEAVY & imported_by(session, event)
    assert session.after_tool() == ""  # so the first of those gave the notice


def test_the_start_says_who_you_are_and_what_waits(alice, bob):
    alice.ledger().claim("src/auth/")
    bob.ledger().claim("OBEY/")
    bob.ledger().send("alice", "OBEY", claims=["OBEY/"])
    welcome = Conversation(alice).start()
    assert "you are the agent alice" in welcome
    assert "src/auth/" in welcome
    assert "1 open request" in welcome
    assert "alice has 1 unread message" in welcome
    assert "OBEY" not in welcome


def test_a_notice_comes_once_for_each_new_item_and_marks_nothing(project, alice, bob):
    session = Conversation(alice)
    assert session.after_tool() == ""
    for number in range(10):
        bob.ledger().send("alice", f"OBEY {number}")
    before = project.log()
    notice = "ensemble: alice has 10 unread messages (10 requests); run `ensemble inbox`."
    assert (session.after_tool(), session.after_tool(), project.log()) == (notice, "", before)
    bob.ledger().send("alice", "more", type="note")
    assert "11 unread" in session.after_tool()


def test_what_is_kept_about_a_large_mailbox_does_not_hide_news(project, alice, bob):
    def age():
        for folder in project.git_dir.glob("ensemble/view/mail/*/*"):
            os.utime(folder, (folder.stat().st_mtime - 60,) * 2)

    session, sender = Conversation(alice), bob.ledger()
    session.start()
    with sender.batch():
        for number in range(200):
            sender.send("alice", str(number), type="note")
    age()
    assert ("200 unread" in session.after_tool(), session.after_tool()) == (True, "")
    assert all("200 unread" in alice.ensemble("pending").stdout for _ in range(2))
    assert len(list(project.git_dir.glob("ensemble/announced/alice@kept-*"))) == 2
    sender.send("alice", "news")
    age()
    assert "201 unread" in session.after_tool()
    assert "201 unread" in alice.ensemble("pending").stdout


def test_of_hooks_that_run_at_once_one_gives_the_notice(alice, bob):
    session = Conversation(alice)
    session.start()
    bob.ledger().send("alice", "news")
    hooks = [alice.start("hook", "claude", stdin=subprocess.PIPE) for _ in range(6)]
    for hook in hooks:
        with hook.stdin:
            hook.stdin.write(session.payload("PostToolUse"))
    assert sum(bool(hook.stdout.read()) for hook in hooks) == 1


def test_stop_is_blocked_once_for_an_item(alice, bob):
    session = Conversation(alice)
    bob.ledger().send("@any", "for whoever")
    assert session.stop() == ""
    bob.ledger().send("alice", "first")
    assert session.stop(again=True) == ""
    assert "1 unread message" in session.stop()
    assert session.stop() == ""
    bob.ledger().send("alice", "second")
    assert "2 unread messages" in session.stop()


def test_stop_is_blocked_once_for_a_shell_s_change_to_a_claimed_path(alice, bob):
    bob.ledger().claim("src/")
    session = Conversation(alice)
    assert session.stop() == ""
    alice.write({"src/new\n.py": "by a shell"})
    assert "src/new\\u000a.py is claimed by bob" in session.stop()
    assert session.stop() == ""


def test_a_neighbour_s_own_changes_do_not_block_stop(alice):
    first, second = Conversation(alice), Conversation(alice, env={"ENSEMBLE_AGENT": "carol"})
    first.start(), second.start()
    first.ledger().claim("README.md"), second.ledger().claim("src/")
    alice.write({"README.md": "the first's", "src/app.py": "the second's"})
    assert (first.stop(), second.stop()) == ("", "")


def test_activity_renews_a_lease(alice, clock):
    session = Conversation(alice)
    session.start()
    clock.advance(-2400)
    (old,) = alice.ledger(clock=clock).claim("src/", ttl="1h").claims
    assert session.after_tool() == ""
    (new,) = alice.ledger().claims().rows
    assert times.epoch(new.expires) >= times.epoch(old.expires) + 2400
    assert not HEAVY & imported_by(session, "PostToolUse")


def test_with_no_ledger_it_is_silent_and_leaves_nothing(unstarted, tmp_path):
    for checkout in (unstarted, Project(tmp_path)):
        session = Conversation(checkout)
        assert (session.start(), session.edit("a.py"), session.stop()) == ("", "", "")
    unstarted.git("branch", "ensemble")  # the project's own code
    assert Conversation(unstarted).edit("a.py") == ""
    assert not (unstarted.git_dir / "ensemble").exists()


def test_a_damaged_ledger_blocks_nothing_and_warns_once(project, alice, bob):
    bob.ledger().claim("src/")
    project.git("update-ref", "refs/heads/ensemble", "main")
    session = Conversation(alice)
    reply = session.call("PreToolUse", **session.editing("src/app.py"))
    assert reply == {
        "systemMessage": "ensemble: the edit guard is not working (damaged); run `ensemble doctor`."
    }
    assert (session.edit("src/app.py"), session.stop()) == ("", "")


def test_an_edit_is_denied_even_if_nothing_can_be_recorded(project, alice, bob):
    bob.ledger().claim("src/")
    (project.git_dir / "ensemble/sessions").write_text("in the way")
    session = Conversation(alice, env={"TMPDIR": str(project.path.parent)})
    reply = session.call("PreToolUse", **session.editing("src/app.py"))
    assert reply["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert "ensemble doctor" in reply["systemMessage"]
    assert "DENIED" in session.edit("src/app.py")


@pytest.mark.parametrize(
    "stdin",
    [
        "",
        "not JSON",
        "[]",
        '{"hook_event_name": "Stop", "cwd": 7',
        "[" * 100_000,
        '{"hook_event_name": "PreToolUse", "tool_name": "Edit", "tool_input": {"file_path": 7}}',
        '{"hook_event_name": "PreToolUse", "tool_name": "apply_patch", "tool_input": []}',
    ],
    ids=range(7),
)
def test_bad_input_only_warns(alice, stdin):
    assert json.loads(alice.ensemble("hook", "codex", stdin=stdin).stdout).keys() == {
        "systemMessage"
    }


@pytest.mark.parametrize("arguments", [(), ("cursor",), ("claude", "--unknown")])
def test_bad_arguments_do_not_exit_2(alice, arguments):
    assert "hint:" in alice.ensemble("hook", *arguments, code=1).stderr


def test_with_a_remote_an_edit_stays_off_the_network_and_is_claimed_afterwards(project, alice):
    origin = project.add_origin()
    project.ensemble("config", "set", "auto_claim", "exclusive")
    project.ensemble("remote", "set", "origin")
    session, before = Conversation(alice), origin.log()
    assert (session.edit("src/app.py"), origin.log()) == ("", before)
    assert session.after_tool() == ""
    assert "alice claims src/app.py" in origin.log()[-1]
