"""Real tmux on a socket of its own, and `ps`, with a stand-in for the runtime."""

import json
import os
import shutil
import subprocess
import tempfile

import pytest
from crew.observing import becomes, outcome, shown, spawn, started_here, status
from runtimes.real_clients import tmux
from workbench import until

from ensemble_git.crew import processes
from ensemble_git.crew.crew import Crew

pytestmark = [pytest.mark.tools, pytest.mark.usefixtures("stand_ins", "sockets")]


@pytest.fixture
def sockets(monkeypatch):
    folder = tempfile.mkdtemp(prefix="ens")
    monkeypatch.setenv("TMUX_TMPDIR", folder)
    yield
    shutil.rmtree(folder)


def panes():
    return tmux("list-panes", "-a", "-F", "#{window_name} #{window_active}").splitlines()


def test_inside_tmux_it_gets_a_window_and_not_the_focus(project, monkeypatch):
    monkeypatch.setenv("CODEX_SANDBOX", "the server's")
    facts = "#{socket_path},#{pid},0 #{pane_id}"
    made = tmux("new-session", "-d", "-n", "mine", "-P", "-F", facts, "--", "sleep", "60")
    for name, value in zip(("TMUX", "TMUX_PANE", "ACME_KEY"), (*made.split(), "k"), strict=True):
        monkeypatch.setenv(name, value)
    env = json.loads(outcome(project, spawn(project, task="facts"))[1])["env"]
    assert (env["ACME_KEY"], env.get("CODEX_SANDBOX")) == ("k", None)
    assert env["TMUX_PANE"] == status(project, "worker").member.run.pane.id
    assert panes() == ["mine 1", "worker 0"]
    until(lambda: "turn over" in shown(project, "worker"))
    Crew(project.ledger()).close()
    assert panes() == ["mine 1"]
    assert "turn over" in shown(project, "worker")


def test_without_proc_as_on_macos_the_tree_is_found_through_ps(project, monkeypatch):
    monkeypatch.setattr(processes, "_HAS_PROC", False)
    marked = os.environ | {processes.MARK: "ours"}
    subprocess.run(["/bin/sh", "-c", "sleep 60 &"], env=marked, check=True)
    with subprocess.Popen(["sleep", "60"], env=marked | {processes.MARK: "ours-not"}) as bystander:
        (orphan,) = processes.tree("ours")
        processes.end("ours")
        assert not orphan.is_alive
        assert processes.find(bystander.pid).is_alive
        bystander.kill()


def test_a_runtime_that_fails_leaves_its_screen_to_be_read(project):
    assert outcome(project, spawn(project, place="tmux", task="fail no key"))[0] == "blocked"
    assert "no key" in shown(project, "worker")
    Crew(project.ledger()).prune()
    until(lambda: not started_here())


def test_a_new_server_s_pane_of_the_same_id_is_not_ours(project):
    request = spawn(project, place="tmux", task="hang exit")
    becomes(project, "worker", "working")
    server = processes.find(int(tmux("display-message", "-p", "#{pid}")))
    tmux("kill-pane", "-t", "%0")
    assert outcome(project, request)[0] == "blocked"
    until(lambda: not server.is_alive)
    assert tmux("new-session", "-d", "-n", "mine", "-P", "-F", "#{pane_id}", "sleep", "60") == "%0"
    Crew(project.ledger()).close()
    assert panes() == ["mine 1"]
