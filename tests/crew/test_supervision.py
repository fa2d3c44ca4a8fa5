"""Deaths, time limits, interrupts and conversations, with a stand-in for the runtime."""

import os
import signal
import subprocess
import sys

import pytest
from crew.observing import becomes, outcome, shown, spawn, started_here, status
from workbench import until

from ensemble_git.crew import duties, processes
from ensemble_git.crew.crew import Crew
from ensemble_git.crew.members import Roster
from ensemble_git.errors import Conflict, InvalidInput

pytestmark = pytest.mark.usefixtures("stand_ins")


def hanging(project, task="hang", **order):
    request = spawn(project, task=task, **order)
    until(lambda: project.ledger().message(request)[0].status == "acked")
    return request, status(project, "worker").member.run


@pytest.mark.parametrize("victim", ["turn", "process"])
def test_a_killed_child_s_request_is_blocked(project, victim):
    request, run = hanging(project, "hang exit")
    os.kill(getattr(run, victim).pid, signal.SIGKILL)
    assert "its process ended" in project.ensemble("wait", request, code=1).stdout
    assert status(project, "worker").process == "exited"
    until(lambda: not started_here())
    with pytest.raises(Conflict, match="not running"):
        Crew(project.ledger()).delegate("worker", "echo")


def test_when_the_watcher_died_too_the_next_command_catches_up(project):
    request, run = hanging(project)
    os.kill(run.watcher.pid, signal.SIGKILL)
    watcher = until(lambda: {status(project, "worker").member.run.watcher} - {run.watcher}).pop()
    for process in (watcher, run.process):
        os.kill(process.pid, signal.SIGKILL)
    becomes(project, "worker", "exited")
    assert outcome(project, request)[0] == "blocked"
    until(lambda: not started_here())


@pytest.mark.parametrize(
    ("error", "reason"),
    [("no such model", "pi exited with 1: no such model"), ("-" * 900, "pi exited with 1")],
    ids=["short", "long"],
)
def test_a_runtime_s_error_is_the_reason(project, error, reason):
    ending, said = outcome(project, spawn(project, task=f"fail {error}"))
    assert ending == "blocked"
    assert reason in said
    assert error in shown(project, "worker")


def test_a_key_in_a_runtime_s_error_stays_out_of_the_ledger(project):
    key = "ghp_" + "aB3x" * 9
    request = project.ledger().send("worker", "anything").id
    duties.block(project.ledger(), "worker", project.ledger().message(request), f"it failed: {key}")
    assert outcome(project, request) == (
        "blocked",
        "[crew] it failed; see `ensemble crew read worker`",
    )


def test_when_time_runs_out_the_turn_stops_and_the_member_stays(project):
    project.ledger().set_setting("crew_timeout", "3s")
    assert outcome(project, spawn(project, task="hang")) == (
        "blocked",
        "[crew] its time of 3 s ran out",
    )
    request = Crew(project.ledger()).delegate("worker", "echo next", timeout="1m")
    assert outcome(project, request) == ("done", "next")


def test_the_end_of_a_turn_ends_no_request(project):
    request = spawn(project, task="ignore this")
    until(lambda: shown(project, "worker").count("turn over") == 2)
    becomes(project, "worker", "idle")
    assert shown(project, "worker").count(f"still open: {request}") == 1
    assert project.ledger().message(request)[0].is_open


def test_an_idle_process_may_be_waiting_on_an_answer(project):
    request = spawn(project, task="ask Which one?")
    until(lambda: "turn over" in shown(project, "worker"))
    becomes(project, "worker", "idle")
    assert f"idle     {request} waiting on sam" in project.ensemble("crew", "status").stdout
    Crew(project.ledger()).close()
    assert not project.ledger().messages(open_only=True).rows


def test_interrupt_ends_the_turn_and_resume_goes_on(project):
    request, run = hanging(project)
    crew = Crew(project.ledger())
    with pytest.raises(Conflict, match="running already"):
        crew.resume("worker")
    crew.interrupt("worker")
    becomes(project, "worker", "idle")
    assert started_here() == {run.process, run.watcher}
    crew.resume("worker")
    until(lambda: f"still open: {request}" in shown(project, "worker"))
    assert not run.process.is_alive
    assert len(crew.conversations("worker")) == 1
    assert project.ledger().message(request)[0].is_open


def test_close_ends_our_tree_and_no_other_process(project):
    with subprocess.Popen(["sleep", "60"]) as bystander:
        hanging(project, "hang trap '' TERM")
        Crew(project.ledger()).close()
        assert started_here() == {processes.find(bystander.pid)}
        bystander.kill()


def test_a_reused_process_id_is_not_taken_for_ours():
    with subprocess.Popen(["sleep", "60"]) as bystander:
        processes.end("no such mark", [processes.Process(bystander.pid, "earlier")])
        assert bystander.poll() is None
        bystander.kill()


def test_conversations_are_resumed_by_one_at_a_time(project):
    crew = Crew(project.ledger())
    outcome(project, spawn(project, task="echo one"))
    crew.close()
    crew.resume("worker", fresh=True)
    outcome(project, crew.delegate("worker", "echo two"))
    crew.close()
    first, second = project.json("crew", "conversations", "worker")
    assert (first["current"], second["current"]) == (False, True)
    with pytest.raises(InvalidInput, match="no conversation"):
        crew.resume("worker", "unknown")

    command = ("crew", "resume", "worker", "--conversation", first["id"][:8])
    racers = [project.start(*command) for _ in range(2)]
    assert "running already" in "".join(racer.communicate()[1] for racer in racers)
    assert sorted(racer.returncode for racer in racers) == [0, 1]
    assert first["transcript"] in outcome(project, crew.delegate("worker", "facts"))[1]
    crew.close()
    os.unlink(first["transcript"])
    with pytest.raises(InvalidInput, match="no longer has"):
        crew.resume("worker")


def test_a_headless_child_ends_with_the_agent_and_not_with_its_shell(project):
    agent = (
        "import os; os.environ['PI_SESSION_ID'] = '1';"
        "os.system('ensemble crew spawn worker --task hang; true'); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", agent], cwd=project.path, **pipes) as parent:
        request = next(line for line in parent.stdout if line.startswith("sent")).split()[1]
        until(lambda: project.ledger().message(request)[0].status == "acked")
        assert status(project, "worker").member.run.ends_with.pid == parent.pid
        parent.kill()
    assert outcome(project, request) == ("blocked", "[crew] pi, which started it, has ended")
    until(lambda: not started_here())


def test_the_log_is_bounded(project):
    roster = Roster(str(project.git_dir))
    with roster.locked("talker"):
        for number in range(400):
            roster.log("talker", f"{number} " + "x" * 100_000)
    assert len(roster.logged("talker")) < 2.1 * 2**20
    assert roster.logged("talker").splitlines()[-1].startswith("399 ")


def test_where_agents_may_only_ping_a_member_s_request_still_ends(project, alice):
    project.ledger().set_setting("free_text", "humans")
    spawn(alice)
    asked = alice.ledger().ping("review", "commit:HEAD", to="worker").id
    alice.ledger("worker").ping("run-qa", "commit:HEAD", to="alice")
    assert Crew(alice.ledger()).close()[0].member.closed
    assert project.ledger().message(asked)[0].status == "nacked"
