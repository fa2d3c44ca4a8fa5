"""Starting and closing, with a stand-in for the runtime."""

import json
import os
import shutil
from pathlib import Path

import pytest
from crew.observing import becomes, outcome, spawn, started_here, status
from workbench import Project, until

from ensemble_git.crew.crew import Crew
from ensemble_git.crew.starting import Order
from ensemble_git.crew.tools import TOOLS
from ensemble_git.errors import Conflict, EnsembleError

pytestmark = pytest.mark.usefixtures("stand_ins")


def traces(project):
    return (
        project.git("for-each-ref", "--format=%(refname)", "refs/heads"),
        project.git("worktree", "list", "--porcelain").count("branch "),
        sorted(os.listdir(project.path.parent)),
        Crew(project.ledger()).status(),
        [row.agent.name for row in project.ledger().agents()],
        project.ledger().claims().rows,
        started_here(),
    )


def test_from_a_repository_to_a_result_and_back(project):
    before, words = traces(project), "$(touch owned) `id`; --x '\""
    made = project.json("crew", "spawn", "worker", "--claim", "src/", "--task", f"echo {words}")
    assert words in project.ensemble("wait", made["messageId"]).stdout
    assert Project(made["directory"]).json("whoami")["agent"] == "worker"
    assert Project(made["directory"]).git("branch", "--show-current") == "crew/worker"
    assert [claim.holder for claim in project.ledger().claims().rows] == ["worker"]

    request = project.ensemble("crew", "delegate", "worker", "ignore this").stdout.strip()
    closed = project.ensemble("crew", "close", "worker").stdout
    assert closed == f"closed worker; cancelled {request}; released src/\n"
    assert outcome(project, request)[0] == "cancelled"
    log = project.log()
    assert project.ensemble("crew", "close", "worker").stdout == "closed worker\n"
    assert project.ensemble("crew", "prune").stdout == "pruned worker\n"
    assert (traces(project), project.log()) == (before, log)


def test_the_child_gets_keys_and_no_word_of_its_parent(project, monkeypatch):
    parents = ("CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_PID", "PI_SESSION_FILE", "CODEX_SANDBOX")
    for name in (*parents, "PI_ENSEMBLE_AGENT", "TMUX_PANE", "ACME_KEY"):
        monkeypatch.setenv(name, "lead")
    request = spawn(project, "scout", task="facts private", model="acme/large")
    facts = json.loads(outcome(project, request)[1])
    assert [name for name, value in facts["env"].items() if value == "lead"] == ["ACME_KEY"]
    assert "private" not in " ".join(facts["argv"])
    assert "read,grep,find,ls,mcp__ensemble__*" in facts["argv"]
    becomes(project, "scout", "idle")
    (row,) = project.json("crew", "status")
    assert (row["requestedModel"], row["model"]) == ("acme/large", "stand/in")


def test_no_model_is_shown_before_the_runtime_reports_one(project):
    spawn(project, model="acme/large")
    assert "not reported" in project.ensemble("crew", "status").stdout


@pytest.mark.parametrize(
    "order",
    [
        {"claims": ["docs/"]},
        {"claims": ["docs/"], "task": "echo"},
        {"task": "echo", "timeout": "soon"},
        {"task": " "},
        {"timeout": "5m"},
        {"base": "nowhere"},
        {"name": "alice"},
        {"name": "../up"},
        {"name": "a..b"},
        {"runtime": "codex"},
        {"cwd": ".."},
        {"place": "herdr"},
        {"allow": ["Bash"]},
        {"role": "scout", "bypass_permissions": True},
    ],
    ids=str,
)
def test_a_failure_leaves_nothing_half_made(project, alice, monkeypatch, order):
    monkeypatch.setenv("STAND_IN_FAILS", "pane run")
    alice.ledger().claim("docs/")
    before = traces(project)
    with pytest.raises(EnsembleError) as refused:
        spawn(project, **order)
    assert refused.value.hint
    until(lambda: traces(project) == before, lambda: f"{traces(project)} == {before}")


def test_racing_spawns_keep_to_the_limit(project):
    project.ledger().set_setting("crew_limit", "2")
    racers = [project.start("crew", "spawn", "scout") for _ in range(3)]
    errors = "".join(racer.communicate()[1] for racer in racers)
    assert sorted(racer.returncode for racer in racers) == [0, 0, 1]
    assert "limit of 2: scout, scout-2" in errors


@pytest.mark.parametrize("prefix", ["", "/usr/bin/env -u ENSEMBLE_CREW "])
def test_a_child_cannot_spawn(project, prefix):
    said = outcome(project, spawn(project, task=f"run {prefix}ensemble crew spawn scout"))[1]
    assert said.startswith("1 error: a member of the crew cannot spawn")


def test_an_agent_neither_widens_permissions_nor_closes_another_s_child(project, alice):
    spawn(project)
    crew = Crew(alice.ledger(env=os.environ | {"PI_SESSION_ID": "1"}))
    with pytest.raises(Conflict, match="only the user"):
        crew.spawn(Order("worker", bypass_permissions=True))
    with pytest.raises(Conflict, match="started by sam"):
        crew.close("worker")
    assert crew.close() == []


def test_close_keeps_work_until_it_is_merged(project):
    spawn(project)
    crew, theirs = Crew(project.ledger()), Project(status(project, "worker").member.directory)
    theirs.write({"new.txt": "work"})
    assert crew.close()[0].kept == "1 uncommitted change"
    theirs.commit({"new.txt": "work"})
    assert crew.prune()[0].kept == "1 unmerged commit"
    shutil.rmtree(theirs.path)
    assert crew.prune()[0].kept == "1 unmerged commit"

    crew.resume("worker")
    theirs.git("switch", "--quiet", "--detach")
    project.git("merge", "--quiet", "crew/worker")
    detached = theirs.commit({"new.txt": "more"})
    assert crew.close()[0].kept == "1 unmerged commit"
    project.git("merge", "--quiet", detached)
    assert crew.close("worker")[0].kept == ""
    crew.resume("worker")
    assert (theirs.path / "new.txt").exists()
    crew.close()
    assert not theirs.path.parent.exists()
    assert not project.git("branch", "--list", "crew/*")


def test_in_a_given_directory_nothing_is_made_renamed_or_removed(project):
    request = spawn(project, "scout", cwd="src", task="facts")
    assert json.loads(outcome(project, request)[1])["env"]["PWD"] == str(project.path / "src")
    assert project.ledger().whoami().name == "sam"
    assert not project.git("branch", "--list", "crew/*")
    Crew(project.ledger()).close()
    assert (project.path / "src/app.py").exists()


def test_closing_leaves_a_shared_request_with_its_other_recipient(project, alice):
    spawn(project)
    request = project.ledger().send(["worker", "alice"], "ignore this").id
    Crew(project.ledger()).close()
    copies = project.ledger().message(request)
    assert {copy.to: copy.status for copy in copies} == {"worker": "blocked", "alice": "open"}


def test_herdr_against_a_stand_in(project):
    crew = Crew(project.ledger())
    assert outcome(project, spawn(project, place="herdr", task="echo hi")) == ("done", "hi")
    until(lambda: crew.read("worker", 5).rows == ["turn over"])
    crew.interrupt("worker")
    crew.close()
    calls = (Path.home() / "herdr-calls").read_text().splitlines()
    verbs = list(dict.fromkeys(json.loads(call)[1] for call in calls))
    assert verbs == ["create", "run", "read", "send-keys", "close"]
    assert not started_here()


def test_the_mcp_tools(project):
    def call(tool, **arguments):
        found = next(one for one in TOOLS if one.name == tool)
        return found.call(project.ledger, os.environ, arguments).text

    (Path.home() / "own.md").write_text("---\nname: own\ndescription: Writes\n---\n")
    assert "there is no role" in call("spawn", role=str(Path.home() / "own.md"))
    assert call("spawn", role="scout").startswith("started scout: pi, headless")
    request = call("delegate", name="scout", task="echo found").split()[1]
    assert outcome(project, request) == ("done", "found")
    assert status(project, "scout").member.run.ends_with.pid == os.getpid()
    assert call("crew", action="close", name="scout") == "closed scout"
