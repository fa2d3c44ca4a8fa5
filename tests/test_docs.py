"""What the docs show is what the product does."""

import doctest
import re
import shlex
import sys
from pathlib import Path

import click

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
            done = project.run(
                "sh", "-c", f"{command} 2>&1", cwd=directory, code=None if expected else 0
            )
            matches = doctest.OutputChecker().check_output(expected, done.stdout, doctest.ELLIPSIS)
            assert matches or not expected, f"{command}\n{done.stdout}"
            played += 1
    return played


def test_the_quick_start(unstarted):
    assert play(unstarted, "docs/quickstart.md") > 10


def test_the_readme(unstarted):
    assert play(unstarted, "README.md") > 4


def test_the_python_example(unstarted):
    (example,) = blocks("docs/python.md", "python")
    assert unstarted.run(sys.executable, "-c", example).stdout.endswith("Review the login flow\n")
    table = (ROOT / "docs/python.md").read_text().partition("| Methods |")[2].partition("\n\n")[0]
    assert [name for name in re.findall(r"`(\w+)`", table) if not hasattr(Ledger, name)] == []


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.render(), "run `make docs`"


def test_the_format_names_every_step():
    page = (ROOT / "docs/format.md").read_text()
    assert [name for name in STEPS if f"`{name}`" not in page] == []


def test_links_and_commands_exist():
    commands = app.ensemble.list_commands(click.Context(app.ensemble))
    for page in PAGES:
        text = page.read_text()
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
        assert set(re.findall(r"`ensemble ([a-z]+)", text)) <= set(commands), page.name
