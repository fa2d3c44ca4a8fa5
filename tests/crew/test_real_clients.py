"""The crew with the real Claude Code, Codex and Pi, and the scripted model."""

import json
import os
import re
import signal
import threading
from pathlib import Path

import pytest
from crew.observing import becomes, outcome, shown, spawn, status
from runtimes.real_clients import RUNTIMES, tmux
from runtimes.scripted_model import Mcp, Say, Shell, Write
from workbench import until

from ensemble_git.crew.crew import Crew

pytestmark = pytest.mark.runtimes
every_runtime = pytest.mark.parametrize("runtime", RUNTIMES)
both_places = pytest.mark.parametrize("place", ["headless", "tmux"])
INBOX = Mcp("inbox", {})
MODELS = {"claude": "claude-", "codex": "gpt-5.5", "pi": "fake/m"}


def script(clients, name, *steps):
    return clients.model.script(*steps, when=f"You are {name}, an agent")


def task_id(request):
    return re.findall(r"\[handoff\].*\{#(msg_\w+)\}", request.conversation)[-1]


def done(result):
    return lambda request: Mcp(
        "request", {"action": "done", "id": task_id(request), "body": result}
    )


def reported_model(project, name):
    """A quick turn can be over before its transcript has been found."""
    return until(lambda: status(project, name).model, f"the model of {name}")


def nothing_is_left(clients):
    until(lambda: not clients.processes(), clients.processes, 10)


class Stall:
    """A step at which the model does not answer."""

    def __init__(self):
        self.reached = threading.Event()

    def __call__(self, request):
        self.reached.set()
        threading.Event().wait(120)


@both_places
@pytest.mark.parametrize(
    ("first", "second"), [("claude", "codex"), ("codex", "pi"), ("pi", "claude")]
)
def test_a_planner_s_result_feeds_a_worker(clients, project, place, first, second):
    def follow(request):
        name = re.search(r"Create (\S+)", request.results[-1])[1]
        return Write(directory / name)

    directory = project.path.parent / "project.crew/worker"
    script(clients, "planner", INBOX, done("Create planned.txt"))
    # Codex's terminal interface is started with a turn, even when there is no work.
    greeting = [Say("ready")] * ((second, place) == ("codex", "tmux"))
    script(clients, "worker", *greeting, INBOX, follow, done("made it"))
    start = ("crew", "spawn", "--in", place, "--runtime")
    planning = project.json(*start, first, "planner", "--task", "Plan the change")["messageId"]
    project.json(*start, second, "worker")
    until(lambda: not greeting or "ready" in shown(project, "worker"))
    ending, plan = outcome(project, planning)
    assert ending == "done"

    work = project.ensemble("crew", "delegate", "worker", "-", stdin=plan).stdout.strip()
    assert outcome(project, work) == ("done", "made it")
    assert (directory / "planned.txt").read_text() == "edited\n"
    for name, runtime in (("planner", first), ("worker", second)):
        becomes(project, name, "idle")
        assert reported_model(project, name).startswith(MODELS[runtime])
    kept = {row["name"]: row["kept"] for row in project.json("crew", "close", "--all")}
    assert kept == {"planner": None, "worker": "1 uncommitted change"}
    nothing_is_left(clients)


@both_places
def test_two_scouts_work_in_parallel(clients, project, place):
    meeting = threading.Barrier(2, timeout=60)

    def once_both_are_at_work(request):
        meeting.wait()
        return done("seen")(request)

    script(clients, "scout", INBOX, once_both_are_at_work)
    script(clients, "scout-2", INBOX, once_both_are_at_work)
    requests = [
        spawn(project, "scout", runtime=r, place=place, task="Look") for r in ("claude", "pi")
    ]
    assert [outcome(project, one) for one in requests] == [("done", "seen")] * 2


@both_places
@every_runtime
def test_a_child_asks_its_parent_and_finishes_after_the_answer(clients, project, runtime, place):
    def ask(request):
        question = {"to": "sam", "type": "question", "body": "Which?", "about": task_id(request)}
        return Mcp("send", question)

    def report(request):
        return done(re.search(r"the \w+ one", request.results[-1])[0])(request)

    talk = script(clients, "scout", INBOX, ask, Say("waiting"), INBOX, report)
    request = spawn(project, "scout", runtime=runtime, place=place, task="Find it")
    until(lambda: len(talk.requests) == 3, lambda: shown(project, "scout"))
    becomes(project, "scout", "idle")
    assert status(project, "scout").requests[0][1] == ["sam"]
    (question,) = project.ledger().inbox().messages
    project.ledger().send("scout", "the blue one", type="result", reply_to=question.id)
    assert outcome(project, request) == ("done", "the blue one")


@both_places
@every_runtime
def test_interrupt_resume_and_close_leave_no_process(clients, project, runtime, place):
    def sleeping():
        return any(line.startswith("sleep 600") for line in clients.processes().values())

    stall, crew = Stall(), Crew(project.ledger())
    # Codex leaves a long command running, and goes back to the model.
    script(clients, "worker", INBOX, Shell("sleep 600; true"), stall)
    allow = ["Bash"] if runtime == "claude" else []
    request = spawn(project, runtime=runtime, place=place, task="Take your time", allow=allow)
    until(sleeping, lambda: shown(project, "worker"))
    becomes(project, "worker", "working")
    crew.interrupt("worker")
    becomes(project, "worker", "idle")
    if (runtime, place) != ("codex", "tmux"):
        until(lambda: not sleeping())
    assert project.ledger().message(request)[0].is_open

    # The id is only in the conversation's earlier part.
    script(clients, "worker", done("went on"))
    crew.resume("worker")
    assert outcome(project, request) == ("done", "went on")
    assert not sleeping()
    assert len(crew.conversations("worker")) == 1
    crew.close()
    nothing_is_left(clients)


@both_places
@every_runtime
def test_new_work_wakes_an_interrupted_child(clients, project, runtime, place):
    project.ledger().set_setting("wake_batch", "0s")
    crew, first = Crew(project.ledger()), script(clients, "scout", INBOX, done("one"))
    assert outcome(project, spawn(project, "scout", runtime=runtime, place=place, task="1"))[1]
    until(lambda: len(first.requests) == 3)
    becomes(project, "scout", "idle")
    script(clients, "scout", INBOX, stall := Stall())
    crew.delegate("scout", "2")
    until(stall.reached.is_set, lambda: shown(project, "scout"))
    crew.interrupt("scout")
    script(clients, "scout", INBOX, done("three"))
    assert outcome(project, project.ledger().send("scout", "3").id) == ("done", "three")


def test_delegate_starts_a_child_that_a_person_interrupted(clients, project):
    project.ledger().set_setting("wake_batch", "0s")
    script(clients, "scout", INBOX, stall := Stall())
    spawn(project, "scout", runtime="pi", place="tmux", task="1")
    until(stall.reached.is_set, lambda: shown(project, "scout"))
    tmux("send-keys", "-t", status(project, "scout").member.run.pane.id, "Escape")
    becomes(project, "scout", "idle")
    script(clients, "scout", INBOX, done("two"))
    assert outcome(project, Crew(project.ledger()).delegate("scout", "2")) == ("done", "two")


@both_places
@every_runtime
def test_a_killed_child_s_request_becomes_blocked(clients, project, runtime, place):
    script(clients, "scout", INBOX, stall := Stall())
    request = spawn(project, "scout", runtime=runtime, place=place, task="Look")
    until(stall.reached.is_set, lambda: shown(project, "scout"))
    os.kill(project.json("crew", "status")[0]["pid"], signal.SIGKILL)
    assert "its process ended" in project.ensemble("wait", request, code=1).stdout
    Crew(project.ledger()).prune()
    nothing_is_left(clients)


@every_runtime
@pytest.mark.parametrize("way", ["edit", "shell"])
def test_a_read_only_child_cannot_write_and_that_blocks_it(clients, project, runtime, way):
    target = project.path.parent / "project.crew/scout/new.txt"
    attempt = Write(target) if way == "edit" else Shell(f"touch {target}")
    script(clients, "scout", INBOX, attempt, Say("I cannot"))
    ending, said = outcome(project, spawn(project, "scout", runtime=runtime, task="Write"))
    assert ending == "blocked"
    assert "a permission that it lacks" in said
    assert not target.exists()


def test_claude_s_worker_runs_only_what_the_user_allowed(clients, project):
    for name, allow, ending in (("plain", [], "blocked"), ("free", ["Bash(git tag *)"], "done")):
        last = done("tagged") if allow else Say("I cannot")
        script(clients, name, INBOX, Shell(f"git tag {name}"), last)
        request = spawn(project, name=name, runtime="claude", task="Tag it", allow=allow)
        assert outcome(project, request)[0] == ending
    assert project.git("tag") == "free"


def test_codex_s_worker_leaves_its_sandbox_only_when_the_user_says_so(clients, project):
    for name, bypass, ending in (("plain", False, "blocked"), ("free", True, "done")):
        last = done("tagged") if bypass else Say("I cannot")
        script(clients, name, INBOX, Shell(f"git tag {name}"), last)
        request = spawn(project, name=name, runtime="codex", task="Tag", bypass_permissions=bypass)
        assert outcome(project, request)[0] == ending
    assert project.git("tag") == "free"


@every_runtime
def test_a_definition_s_keys_reach_the_model(clients, project, runtime):
    model = {"claude": "claude-sonnet-4-6", "codex": "gpt-5.5", "pi": "fake/m"}[runtime]
    project.commit({"AGENTS.md": "House rules\n"})
    keys = f"runtime: {runtime}\nmodel: {model}\nthinking: low\nomit-context-files: true\n"
    path = Path.home() / "own.md"
    path.write_text(f'---\nname: own\ndescription: Mine\n{keys}---\nSay "é 🙂" \\ twice.\n')
    talk = script(clients, "own", INBOX, done("ok"))
    assert outcome(project, spawn(project, str(path), task="Go")) == ("done", "ok")
    assert 'Say "é 🙂" \\ twice.' in talk.last.text
    assert "House rules" not in talk.last.text
    assert reported_model(project, "own") == model


@both_places
def test_pi_s_documentation_is_omitted_on_request(clients, project, place):
    project.ledger().set_setting("wake_batch", "0s")
    for name, omit in (("full", False), ("bare", True)):
        path = Path.home() / f"{name}.md"
        path.write_text(f"---\nname: {name}\ndescription: x\nomit-pi-documentation: {omit}\n---\n")
        talk = script(clients, name, INBOX, done("ok"))
        spawn(project, str(path), runtime="pi", place=place)
        assert outcome(project, Crew(project.ledger()).delegate(name, "Go")) == ("done", "ok")
        assert {"Pi documentation" in request.text for request in talk.requests} == {not omit}
        assert "running inside pi" in talk.last.text


def test_a_lead_agent_starts_a_child_through_mcp(clients, project):
    def wait(request):
        return Mcp("wait", {"id": re.search(r"msg_\w+", request.results[-1])[0]})

    order = {"role": "scout", "runtime": "pi", "task": "Look"}
    lead = clients.model.script(Mcp("spawn", order), wait, Say("over"))
    child = script(clients, "scout", INBOX, done("seen it"))
    servers = {"mcpServers": {"ensemble": {"command": "ensemble", "args": ["mcp", "--crew"]}}}
    options = (f"--mcp-config={json.dumps(servers)}", "--allowedTools=mcp__ensemble")
    clients.run("claude", project, *options)
    assert "seen it" in lead.last.results[-1]
    assert "mcp__ensemble__inbox" in child.last.tools
    assert "mcp__ensemble__spawn" not in child.last.tools
    nothing_is_left(clients)


@every_runtime
def test_a_headless_child_ends_with_the_agent_that_started_it(clients, project, runtime):
    def once_the_child_works(request):
        assert stall.reached.wait(60)
        return Say("leaving")

    # Codex's own sandbox would keep its shell from starting anything.
    options = ("--sandbox", "danger-full-access") if runtime == "codex" else ()
    start = Shell("ensemble crew spawn scout --runtime pi --task Look")
    clients.model.script(start, once_the_child_works)
    script(clients, "scout", INBOX, stall := Stall())
    clients.run(runtime, project, *options)
    (request,) = project.ledger().messages().rows
    assert "which started it, has ended" in outcome(project, request.id)[1]
    nothing_is_left(clients)
