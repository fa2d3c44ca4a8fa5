"""What the docs show is what the product does."""

import doctest
import os
import re
import shlex
import sys
from pathlib import Path

import click
import pytest
from workbench import AUTHOR, FILES, Project

from ensemble_git import Ledger
from ensemble_git.cli import app
from ensemble_git.rules.events import STEPS
from scripts import reference

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


def play(project, page):
    """Run a page's terminal sessions. Output is compared where the page shows any."""
    directory, played = project.path, 0
    for block in blocks(page, "console"):
        for entry in re.split(r"(?m)^\$ ", block)[1:]:
            command, _, expected = entry.partition("\n")
            if command.startswith("cd "):
                directory = (directory / shlex.split(command)[1]).resolve()
                continue
            code = None if expected.startswith("error:") else 0
            done = project.run(
                "sh", "-c", f"exec 2>&1; {command}", cwd=directory, env=AUTHOR, code=code
            )
            matches = doctest.OutputChecker().check_output(expected, done.stdout, doctest.ELLIPSIS)
            assert matches or not expected, f"{command}\n{done.stdout}"
            played += 1
    return played


@pytest.mark.parametrize("files", [FILES, {"a.txt": ""}], ids=["has src", "lacks src"])
def test_the_quick_start(tmp_path, files):
    project = Project.create(tmp_path / "project", "--initial-branch=trunk", files=files)
    assert play(project, "docs/quickstart.md") > 10


def test_the_readme(unstarted):
    assert play(unstarted, "README.md") > 4


@pytest.mark.tools
def test_the_readme_installs_it(unstarted, tmp_path, monkeypatch):
    """Only this test runs the wheel, which can lack a file that the checkout has."""
    unstarted.run(sys.executable, "-m", "venv", tmp_path / "pipx")
    unstarted.run(tmp_path / "pipx/bin/pip", "install", "--quiet", "pipx")
    others = [entry for entry in os.get_exec_path() if entry != os.path.dirname(sys.executable)]
    installed = Path.home() / ".local/bin"
    monkeypatch.setenv("PATH", ":".join([str(installed), str(tmp_path / "pipx/bin"), *others]))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    *commands, last = blocks("README.md", "sh")[0].splitlines()
    assert last == "make test"

    shown = Project(ROOT).run("sh", "-ec", "\n".join(commands)).stdout

    assert (installed / "ensemble").exists() and "owner starts the ledger" in shown
    play(unstarted, "README.md")
    for command in ("top --once", "report", "guide", "crew roles", "setup pi", "mcp"):
        unstarted.git("ensemble", *command.split())


def test_removing_it_leaves_nothing(unstarted):
    unstarted.add_origin()
    unstarted.ensemble("init", "--remote", "origin")
    unstarted.ensemble("setup", "claude")
    alice = unstarted.worktree("alice")
    alice.ensemble("claim", "src")

    alice.run("sh", "-ec", *blocks("docs/troubleshooting.md", "sh"), cwd="src")

    assert unstarted.git("for-each-ref", "--format=%(refname:short)").split() == [
        "alice-work",
        "main",
        "origin/ensemble",
    ]
    assert list(unstarted.git_dir.rglob("ensemble-identity")) == []
    assert not (unstarted.git_dir / "ensemble").exists()
    assert "ensemble" not in unstarted.git("config", "--local", "--list").replace("/ensemble", "")
    alice.commit({"src/app.py": "changed\n"})


def test_removing_it_spares_the_projects_own_branch(unstarted):
    unstarted.git("branch", "ensemble")
    before = unstarted.git("for-each-ref")
    unstarted.git("config", "ensemble.ref", "refs/ensemble/ledger")
    unstarted.ensemble("init")

    unstarted.run("sh", "-ec", *blocks("docs/troubleshooting.md", "sh"))

    assert unstarted.git("for-each-ref") == before


def test_the_python_example(unstarted):
    (example,) = blocks("docs/python.md", "python")
    assert unstarted.run(sys.executable, "-c", example).stdout.splitlines()[1:] == [
        "alice Review the login flow",
        "alice claims src/auth/: rework token refresh",
    ]
    table = (ROOT / "docs/python.md").read_text().partition("| Methods |")[2].partition("\n\n")[0]
    assert [name for name in re.findall(r"`(\w+)`", table) if not hasattr(Ledger, name)] == []


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.render(), "run `make docs`"


def test_the_format_names_every_step():
    page = (ROOT / "docs/format.md").read_text()
    assert [name for name in STEPS if f"`{name}`" not in page] == []


def test_links_exist():
    for page in PAGES:
        for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / link if link else page
            assert target.exists(), f"{page.name}: {link}"
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                slugs = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in slugs, f"{page.name}: {link}#{anchor}"


def test_the_commands_in_docs_and_hints_exist_with_their_options():
    context = click.Context(app.ensemble)
    for path in [*PAGES, *ROOT.glob("src/**/*.py"), *ROOT.glob("src/**/*.md")]:
        for line in re.findall(r"(?m)(?:`|^ *\$ )ensemble ([a-z][^`#|&(\n]*)", path.read_text()):
            command, words = app.ensemble, line.split()
            while isinstance(command, click.Group) and words and words[0].isalpha():
                name = words.pop(0)
                command = command if name == "help" else command.get_command(context, name)
                assert command, f"{path.name}: {line}"
            known = {flag for param in command.params for flag in param.opts} | {"--help"}
            assert set(re.findall(r"(?<= )--[a-z-]+", line)) <= known, f"{path.name}: {line}"
