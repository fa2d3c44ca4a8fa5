"""The hook, the shell and MCP agree on who a session is."""

import os
import subprocess

from runtimes.hook_calls import Conversation


def started(*arguments, **options):
    session = Conversation(*arguments, **options)
    welcome = session.start()
    assert f"you are the agent {session.name}." in welcome
    return session


def test_agents_in_one_checkout_are_told_apart(project, alice):
    sessions = [started(project), started(project), started(project, "codex")]
    sessions += [started(alice), started(alice, "pi")]
    assert [s.name for s in sessions] == ["claude", "claude-2", "codex", "alice", "alice-2"]
    sessions[4].ledger().claim("src/")
    assert "claimed by alice-2" in sessions[3].edit("src/app.py")
    assert sessions[4].edit("src/app.py") == ""
    assert (project.ledger().whoami().name, alice.ledger().whoami().name) == ("sam", "alice")


def test_a_restart_keeps_the_name_after_an_exit_and_after_a_crash(alice):
    started(alice).end()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as runtime:
        assert started(alice, pid=runtime.pid).name == "alice"
    assert started(alice).name == "alice"


def test_a_resumed_session_keeps_its_name_unless_that_is_in_use(project, alice):
    first, second = started(alice), started(alice)
    first.end(), second.end()
    second.checkout, second.env = project, {"CLAUDE_PID": str(os.getppid())}
    assert "agent alice-2." in second.start("resume")
    assert started(alice).name == "alice"
    first.env = {"CLAUDE_PID": "1"}
    assert "agent alice-3." in first.start("resume")


def test_a_cleared_conversation_keeps_the_name(alice):
    first, second = started(alice, pid=1), started(alice)
    first.end(), second.end()
    cleared = Conversation(alice)
    assert "agent alice-2." in cleared.start("clear")
    cleared.ledger().join("carol")
    assert second.name == "carol"  # the MCP server still has the old id


def test_join_names_one_session_only(project):
    first, second = started(project), started(project, "codex")
    second.ledger().join("reviewer")
    assert (first.name, second.name, project.ledger().whoami().name) == (
        "claude",
        "reviewer",
        "sam",
    )
    second.end()
    assert started(project, "codex").name == "reviewer"


def test_a_checkout_s_bound_name_goes_to_one_session(project):
    project.ledger().join("lead")
    assert [started(project).name, started(project).name] == ["lead", "claude"]


def test_a_subagent_has_its_parent_s_claims_and_none_of_its_notices(project, alice, bob):
    parent, apart = started(alice, "codex"), project.worktree("agent-a1")
    parent.ledger().claim("src/")
    bob.ledger().send("alice", "news")
    child = {"agent_id": "child-thread", "cwd": apart.path}
    assert "name and claims of alice" in parent.says("SubagentStart", **child)
    assert parent.edit(apart.path / "src/app.py", **child) == ""
    assert parent.after_tool(**child) == ""
    assert parent.ledger(apart, CODEX_THREAD_ID="child-thread").whoami().name == "alice"
    assert "1 unread" in parent.after_tool()
    assert apart.ledger().whoami().name == "agent-a1"


def test_the_inner_of_two_runtimes_counts(alice, bob):
    outer = started(alice, "codex")
    inner = started(bob, env={"CODEX_THREAD_ID": outer.id})
    assert (outer.name, inner.name) == ("alice", "bob")
    assert inner.ledger(alice, PI_SESSION_ID="not-wired-in").whoami().name == "alice"


def test_codex_does_not_take_another_worktree_s_name_from_its_environment(alice, bob):
    env = {"ENSEMBLE_AGENT": "alice"}
    assert Conversation(bob, "codex", env).name == "bob"
    assert started(bob, "codex", env).name == "bob"
    assert started(bob, "claude", env).name == "alice"


def test_a_name_given_to_the_hook_is_the_shell_s_too(alice):
    session = Conversation(alice, "codex")
    alice.ensemble("hook", "codex", "--agent", "carol", stdin=session.payload("SessionStart"))
    assert session.name == "carol"


def test_a_name_for_one_command_wins(alice):
    session = started(alice, env={"ENSEMBLE_AGENT": "carol"})
    assert session.ledger(ENSEMBLE_AGENT="dave").whoami().name == "dave"
    assert session.ledger(ENSEMBLE_AGENT="").whoami().name == "carol"


def test_a_new_worktree_inherits_no_session_from_a_removed_one(project, alice):
    old = started(alice)
    project.git("worktree", "remove", alice.path)
    assert started(project.worktree("alice", branch="again")).name == "alice"
    assert old.ledger(project).whoami().name == "claude"


def test_an_unknown_mcp_client_is_not_taken_for_the_person(project):
    who = project.ledger(env={"USER": "sam", "ENSEMBLE_MCP_CLIENT": "an editor"}).whoami()
    assert (who.name, who.role) == ("mcp", "agent")
