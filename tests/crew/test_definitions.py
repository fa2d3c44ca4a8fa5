import os
import pty
from pathlib import Path

import pytest
from crew.observing import spawn

from ensemble_git.crew import definitions
from ensemble_git.crew.crew import Crew
from ensemble_git.errors import InvalidInput

TESTER = """\
---
name: tester
description: Runs the tests
model: acme/large
thinking: off
tools: read, bash
read-only: false
---
Run them all.
"""


def define(folder, name, description="Mine", more=""):
    folder.mkdir(parents=True, exist_ok=True)
    source = f"---\nname: {name}\ndescription: {description}\n{more}---\nPrompt\n"
    (folder / f"{name}.md").write_text(source)


def role_of(tmp_path, content):
    (tmp_path / "role.md").write_bytes(content if isinstance(content, bytes) else content.encode())
    return definitions.read(str(tmp_path / "role.md")).role


def listed(checkout):
    return {role["name"]: role for role in checkout.json("crew", "roles")}


def test_of_the_bundled_roles_only_the_worker_writes(project):
    access = {name: role["readOnly"] for name, role in listed(project).items()}
    assert access == {"planner": True, "reviewer": True, "scout": True, "worker": False}


@pytest.mark.parametrize(
    "saved",
    [
        TESTER,
        "\ufeff" + TESTER.replace("\n", "\r\n"),
        TESTER.replace(": ", ":\xa0"),
        "\n\n" + TESTER.replace("---\n", "---  \n"),
        TESTER.replace("read, bash", "\n  - read\n  - bash"),
        TESTER.replace("read, bash", "[read, 'bash']  # both"),
        TESTER.replace("read-only: false", "Read_Only: No").replace("off", "OFF"),
    ],
)
def test_a_definition_as_people_save_it(tmp_path, saved):
    expected = definitions.Role("tester", "Runs the tests", "Run them all.", False)
    expected = expected._replace(model="acme/large", thinking="off", tools=("read", "bash"))
    assert role_of(tmp_path, saved) == expected


def test_the_keys_of_pi_shepherd(tmp_path):
    keys = (
        "model: null\nthinking: default\nomit-system-prompt: true\nomit-pi-documentation: true\n"
        "omit-context-files: true\nuser-invocable: false\n"
    )
    define(tmp_path, "sheep", more=keys)
    found = definitions.read(str(tmp_path / "sheep.md"))
    assert found.role == ("sheep", "Mine", "Prompt", True, "", "", "", (), True, True, False, True)
    assert not found.unknown


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("Just words", "no front matter"),
        (TESTER.replace("description: Runs the tests\n", ""), "no description"),
        (TESTER.replace("Runs the", "Runs: the"), "YAML at line 3"),
        (TESTER.replace("false", "maybe"), "read-only is 'maybe'"),
        (TESTER.replace("acme/large", "--help"), "not the name of a model"),
        (TESTER.replace("read, bash", "read bash"), "not the name of a tool"),
        (TESTER.replace("read, bash", "{read: true}"), "tools is not plain text"),
        (TESTER.replace("thinking", "runtime"), "invalid runtime"),
        (TESTER.replace("thinking: off", "readOnly: true"), "read-only twice"),
        (TESTER.encode("utf-16"), "not UTF-8"),
        (TESTER + "x" * 70_000, "over the limit"),
    ],
    ids=range(11),
)
def test_a_bad_definition_names_its_fault(tmp_path, content, reason):
    with pytest.raises(InvalidInput, match=reason):
        role_of(tmp_path, content)


def test_the_user_s_come_first_then_the_project_s(project):
    home = Path.home()
    folders = [home / ".agents/agents", home / ".pi/agent/agents"]
    folders += [project.path / ".agents/agents", project.path / ".pi/agents"]
    for folder in reversed(folders):
        define(folder, "scout")
        found = Crew(project.ledger()).to_approve("Scout")
        assert found.definition.path == str(folder / "scout.md")
        assert found.approved == (folder in folders[:2])


def test_one_bad_file_is_skipped_and_nothing_runs_in_its_place(project, stand_ins):
    folder = Path.home() / ".agents/agents"
    define(folder, "good", more="colour: red\n")
    (folder / "worker.md").write_text("no front matter")
    os.mkfifo(folder / "pipe.md")
    done = project.ensemble("crew", "roles")
    assert "good" in done.stdout
    assert "worker.md: it has no front matter" in done.stderr
    assert "ignored colour" in done.stderr
    with pytest.raises(InvalidInput, match="no front matter"):
        spawn(project, "worker")


def test_spawn_names_a_key_that_it_ignores(project, stand_ins):
    define(Path.home() / ".agents/agents", "typo", more="tool: read\n")
    spawn(project, "typo")
    assert [warning.rpartition(": ")[2] for warning in project.warnings] == ["ignored tool"]


def test_a_project_s_definition_runs_only_as_it_was_approved(project, stand_ins):
    folder = project.path / ".agents/agents"
    define(folder, "worker", more="approved: true\n")
    for typed in ("worker", ".agents/agents/worker.md"):
        with pytest.raises(InvalidInput, match="not been approved"):
            spawn(project, typed)
    assert "Prompt" in project.ensemble("crew", "approve", "worker", stdin="y\n", code=4).stderr
    project.ensemble("crew", "approve", "worker", "--yes", env={"CLAUDECODE": "1"}, code=1)
    assert not listed(project)["worker"]["approved"]

    project.ensemble("crew", "approve", "worker", "--yes")
    spawn(project, "worker")
    define(folder, "worker", "Changed")
    with pytest.raises(InvalidInput, match="not been approved"):
        spawn(project, "worker")


@pytest.mark.parametrize(("answer", "approved"), [(b"y\n", True), (b"\n", False)])
def test_in_a_terminal_only_a_yes_approves(project, answer, approved):
    define(project.path / ".pi/agents", "local")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    project.start("crew", "approve", "local", stdin=terminal).communicate()
    os.close(keyboard)
    os.close(terminal)
    assert listed(project)["local"]["approved"] == approved


@pytest.mark.parametrize("front", ["", "---\nname: A title\nsummary: Keeps notes\nid: [1]\n---\n"])
def test_a_folder_with_an_agreement_is_a_definition(project, tmp_path, front):
    for top, approved in ((tmp_path, True), (project.path, False)):
        (top / "scribe/_agent").mkdir(parents=True)
        (top / "scribe/_agent/agreement.md").write_text(f"{front}Write it down.\n")
        found = Crew(project.ledger()).to_approve(f"{top}/scribe/")
        role = found.definition.role
        assert (role.name, role.prompt, role.read_only) == ("scribe", "Write it down.", True)
        assert found.approved == approved
