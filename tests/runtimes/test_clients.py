"""The real clients, wired by `ensemble setup`, in worktrees that are made afterwards."""

import os
import re
import time

import pytest
from runtimes.real_clients import RUNTIMES
from runtimes.scripted_model import Call, Mcp, Say, Shell, Write
from workbench import until

from ensemble_git.runtimes import wiring

pytestmark = pytest.mark.runtimes
each_runtime = pytest.mark.parametrize("runtime", RUNTIMES)
SKILL = "ensemble/SKILL.md|Coordinate with other coding agents"
NOTICE = "alice has 1 unread message (1 request)"


@pytest.fixture(autouse=True)
def wired(clients, project):
    for runtime in RUNTIMES:
        project.ensemble("setup", runtime)
    clients.review_codex_hooks(project)


def names(script):
    """The agent that the hook, the shell and MCP each took a session for."""
    shell, mcp = script.last.results[:2]
    welcome = re.findall(r"you are the agent ([\w-]+)", script.last.text)[-1]
    by_shell, by_mcp = re.search(r"([\w-]+) \(agent\)", shell), re.search(r"inbox: ([\w-]+)", mcp)
    return {welcome, by_shell[1], by_mcp[1]}


def introductions(clients, word):
    steps = (Shell("ensemble whoami"), Mcp("inbox", {}), Say(f"{word} is over"))
    return clients.model.script(*steps, when=word)


def wakers(clients):
    return [command for command in clients.processes().values() if "--wake" in command]


@each_runtime
def test_edits_are_guarded(clients, alice, bob, runtime):
    bob.ledger().claim("src/auth/", reason="SECRET")
    bob.ledger().touch("src/both.py")
    alice.ledger().claim("docs/")
    theirs, mine, both = (alice.path / p for p in ("src/auth/new.py", "docs/new.md", "src/both.py"))
    script = clients.model.script(Write(theirs), Write(mine), Write(both))
    clients.run(runtime, alice)
    assert "src/auth/new.py is claimed by bob" in script.last.results[0]
    assert not theirs.exists()
    assert mine.read_text() == both.read_text() == "edited\n"
    assert "src/both.py was also edited by bob" in script.last.text
    assert "SECRET" not in script.last.text
    assert "you are the agent alice" in script.requests[0].text
    assert re.search(SKILL, script.requests[0].text)


@each_runtime
def test_a_denied_edit_leaves_the_file_unchanged(clients, alice, bob, runtime):
    bob.ledger().claim("src/app.py")
    path = str(alice.path / "src/app.py")
    patch = (
        "*** Begin Patch\n*** Update File: src/app.py\n@@\n-print('app')\n+pass\n*** End Patch\n"
    )
    steps = {
        "claude": (
            Call("Read", {"file_path": path}),
            Call("Edit", {"file_path": path, "old_string": "app", "new_string": "x"}),
        ),
        "codex": (Call("apply_patch", patch),),
        "pi": (
            Call("edit", {"path": "src/app.py", "edits": [{"oldText": "app", "newText": "x"}]}),
        ),
    }
    script = clients.model.script(*steps[runtime])
    clients.run(runtime, alice)
    assert "src/app.py is claimed by bob" in script.last.results[-1]
    assert not alice.git("status", "--porcelain")


def test_pi_s_edit_is_denied_under_a_spelling_that_it_would_mend(clients, alice, bob):
    name = "docs/Sam\u2019s/notes.md"
    alice.commit({name: "old\n"})
    bob.ledger().claim(name)
    edit = {"path": "docs/Sam's/notes.md", "edits": [{"oldText": "old", "newText": "new"}]}
    script = clients.model.script(Call("edit", edit))
    clients.run("pi", alice)
    assert f"{name} is claimed by bob" in script.last.results[-1]
    assert not alice.git("status", "--porcelain")


@each_runtime
def test_a_fault_of_ours_is_shown_and_blocks_nothing(clients, project, alice, runtime):
    project.git("update-ref", "refs/heads/ensemble", "main")
    clients.model.script(Write(alice.path / "new.txt"), Say("over"))
    pane = clients.open(runtime, alice, "--", "go")
    pane.shows("over")
    assert pane.screen().count("the edit guard is not working") == 1, pane.screen()
    assert (alice.path / "new.txt").exists()


@each_runtime
def test_a_new_conversation_in_the_same_terminal_keeps_the_name(clients, alice, runtime):
    pane = clients.open(runtime, alice, "--", "go")
    pane.shows("finished")
    script = introductions(clients, "AGAIN")
    pane.enter("/new" if runtime == "pi" else "/clear")
    until(lambda: "finished" not in pane.screen(), pane.screen)
    pane.enter("AGAIN")
    # Codex drops an Enter that comes while it is still clearing.
    until(lambda: script.requests or pane.press("Enter") or time.sleep(1), pane.screen)
    pane.shows("AGAIN is over")
    assert names(script) == {"alice"}


@each_runtime
def test_the_notice_arrives_without_the_body_and_stop_is_blocked_once(clients, alice, bob, runtime):
    def send(_):
        bob.ledger().send("alice", "SECRET")
        return Shell("true")

    script = clients.model.script(send, Shell("true"), Say("stopping"), Say("really"))
    clients.run(runtime, alice)
    assert [request.text.count(NOTICE) for request in script.requests][:3] == [0, 1, 1]
    assert len(script.requests) == 4
    assert script.last.text.count(NOTICE) > 1
    assert "SECRET" not in script.last.text
    assert not wakers(clients)


@each_runtime
def test_a_shell_s_write_is_caught_at_stop(clients, alice, bob, runtime):
    bob.ledger().claim("src/app.py")
    script = clients.model.script(Shell("echo more >> src/app.py"), Say("stopping"))
    clients.run(runtime, alice)
    assert len(script.requests) == 3
    assert "and is changed here" in script.last.text


@each_runtime
def test_an_idle_agent_wakes_once_and_nothing_outlives_it(clients, project, alice, bob, runtime):
    project.ensemble("config", "set", "wake_batch", "1s")
    script = clients.model.script(Say("resting"), Shell("ensemble pending"), Say("awake"))
    pane = clients.open(runtime, alice, "--", "go")
    pane.shows("resting")
    until(lambda: list((project.git_dir / "ensemble/sessions").glob("*.idle")), "idleness")
    bob.ledger().send("alice", "a note wakes nobody", type="note")
    time.sleep(2)
    assert len(script.requests) == 1
    bob.ledger().send("alice", "SECRET")
    pane.shows("awake")
    assert "2 unread messages (1 request, 1 note)" in script.requests[1].text
    assert "SECRET" not in script.last.text
    time.sleep(4)
    # Leaving the mail unread may cost the one blocked stop, but no second wake.
    assert len(script.requests) <= 4
    again = clients.model.script(Say("woken again"))
    bob.ledger().send("alice", "more")
    pane.shows("woken again")
    assert "3 unread messages" in again.requests[0].text
    until(lambda: wakers(clients), "the next waker")
    pane.kill()
    until(lambda: not wakers(clients), "the waker to end", timeout=20)


@each_runtime
def test_a_claim_through_mcp(clients, alice, runtime):
    """Codex is in its default sandbox, where its shell cannot write the ledger."""
    script = clients.model.script(Mcp("claim", {"paths": ["src/"]}), Write(alice.path / "src/x.py"))
    clients.run(runtime, alice)
    assert [(c.path, c.holder) for c in alice.ledger().claims().rows] == [("src/", "alice")], (
        script.last.results
    )
    assert (alice.path / "src/x.py").exists()


@each_runtime
def test_two_agents_in_one_checkout_and_a_restart(clients, project, runtime):
    panes = {}
    for word, name in (("FIRST", runtime), ("SECOND", f"{runtime}-2"), ("THIRD", runtime)):
        if word == "THIRD":
            before = set(clients.processes())
            panes["FIRST"].kill()
            until(lambda before=before: len(before - set(clients.processes())) > 1, "its end")
            time.sleep(2)
        script, panes[word] = (
            introductions(clients, word),
            clients.open(runtime, project, "--", word),
        )
        panes[word].shows(f"{word} is over")
        assert names(script) == {name}


def test_codex_s_daemon_does_not_hand_on_the_first_agent_s_name(clients, project, alice, bob):
    for word, checkout, env, name in (
        ("FIRST", project, {"ENSEMBLE_AGENT": "lead"}, "lead"),
        ("SECOND", bob, {}, "bob"),
        ("THIRD", alice, {"ENSEMBLE_AGENT": "carol"}, "carol"),
    ):
        script = introductions(clients, word)
        clients.open("codex", checkout, word, env=env).shows(f"{word} is over")
        assert names(script) == {name}
    assert sum("--managed-daemon" in command for command in clients.processes().values()) == 1


@pytest.mark.parametrize("runtime", ["claude", "codex"])
def test_a_subagent_works_under_its_parent_s_claims(clients, project, alice, bob, runtime):
    alice.ledger().claim("src/")

    def send(_):
        bob.ledger().send("alice", "for the parent")
        return Write("src/by_child.py")

    def await_child(_):
        until(lambda: len(child.requests) == 3, "the subagent")
        return Shell("true")

    task = {"description": "edit", "prompt": "CHILD", "isolation": "worktree"}
    spawn = {
        "claude": Call("Agent", task),
        "codex": Call("spawn_agent", {"message": "CHILD"}, "multi_agent_v1"),
    }
    child = clients.model.script(send, Mcp("claim", {"paths": ["docs/"]}), when="CHILD")
    parent = clients.model.script(spawn[runtime], await_child, when="PARENT")
    clients.run(runtime, alice, prompt="PARENT")
    assert "name and claims of alice" in child.last.text
    assert "claimed by" not in child.last.results[0]
    assert list(project.path.parent.rglob("by_child.py"))
    assert {claim.holder for claim in alice.ledger().claims().rows} == {"alice"}
    assert NOTICE not in child.last.text
    assert NOTICE in parent.last.text


def test_claude_code_hands_work_to_codex_and_gets_the_result(clients, alice, bob):
    def settle(request):
        request_id = re.search(r"msg_\w+", request.results[0])[0]
        return Mcp("request", {"action": "done", "id": request_id, "body": "it is in new.py"})

    work = (Mcp("inbox", {}), Write("src/auth/new.py"), settle, Say("codex is through"))
    codex = clients.model.script(Say("ready"), *work, when="WORKER")
    clients.open("codex", bob, "WORKER").shows("ready")
    handoff = {"to": "bob", "body": "Write the refresh", "claims": ["src/auth/"]}
    lead = (Shell("ensemble claim src/auth/"), Mcp("send", handoff), Say("handed over"))
    claude = clients.model.script(*lead, Mcp("inbox", {}), Say("claude is through"), when="LEADER")
    clients.open("claude", alice, "--", "LEADER").shows("claude is through")
    assert "Write the refresh" in codex.last.results[0]
    assert (bob.path / "src/auth/new.py").exists()
    assert "it is in new.py" in claude.last.results[-1]


def test_pi_s_slash_command(clients, alice, bob):
    pane = clients.open("pi", alice, "--", "go")
    pane.shows("finished")
    pane.enter('/ensemble send bob don\'t `touch made` "in  quotes" --type question')
    pane.shows("sent to bob")
    assert "don't `touch made` in  quotes" in bob.ensemble("inbox", "--no-clear").stdout
    pane.enter("/ensemble inbox bob")
    pane.shows("in  quotes")
    pane.enter("/ensemble clam")
    pane.shows("did you mean")


def test_doctor_knows_whether_codex_will_run_the_hooks(clients, project, alice):
    def statuses():
        checks = alice.json("doctor")["checks"]
        return {c["name"]: c["status"] for c in checks if c["name"].startswith(RUNTIMES)}

    assert set(statuses().values()) == {"pass"}
    config = clients.home / ".codex/config.toml"
    config.write_text(config.read_text().partition("[hooks.state")[0])
    assert statuses()["codex-hooks"] == "warn"


@each_runtime
def test_wiring_for_one_session_works_alone_and_beside_setup(clients, project, alice, runtime):
    for is_set_up in (True, False):
        if not is_set_up:
            project.ensemble("setup", runtime, "--remove")
        arguments, remarks = wiring.for_session(runtime, alice.ledger().here, os.environ)
        script = clients.model.script(Mcp("inbox", {}))
        clients.run(runtime, alice, *arguments)
        assert "inbox: alice" in script.last.results[0]
        assert script.last.text.count("you are the agent") == (0 if remarks else 1)


@each_runtime
def test_after_removal_nothing_is_left(clients, project, alice, runtime):
    project.ensemble("setup", runtime, "--remove")
    script = clients.model.script()
    clients.run(runtime, alice)
    assert not re.search(f"you are the agent|mcp__ensemble|{SKILL}", script.last.text)
