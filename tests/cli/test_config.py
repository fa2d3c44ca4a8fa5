"""Settings are validated, committed, and read as people really save them."""

import re
from pathlib import Path

import pytest

from ensemble_git import errors
from ensemble_git.rules import settings


def test_set_get_and_unset_are_events(project):
    project.ensemble("config", "set", "lease", "8h")
    project.ensemble("config", "set", "lease", "8h")
    project.ensemble("config", "set", "unguarded", "*.lock", "go.sum")
    assert project.json("config", "get", "unguarded") == {"unguarded": ["*.lock", "go.sum"]}
    assert "\nlease: 8h\n" in project.git("show", "ensemble:config.yaml")
    project.ensemble("config", "unset", "lease")
    assert project.ensemble("config", "get", "lease").stdout == "24h\n"
    assert project.log()[1:] == [
        "sam sets lease to 8h",
        "sam sets unguarded to *.lock go.sum",
        "sam sets lease to 24h",
    ]
    assert list(project.json("config")) == list(settings.MEANINGS)


def test_set_keeps_the_rest_of_the_file(project):
    ledger = project.ledger()
    ledger.configure("# top\nunguarded:\n  - a.lock\n  - b.lock\n# why\nguard: warn  # for now")
    ledger.set_setting("unguarded", "c.lock")
    assert ledger.config() == "# top\nunguarded:\n- c.lock\n# why\nguard: warn  # for now\n"


@pytest.mark.parametrize(
    "source",
    [
        "guard: off\nlease: 2h\n",
        "\ufeffguard: off\r\n\r\nlease: 2h\r\n",
        "---\nGuard: OFF\nLEASE : '2H'",
        "  guard: off\n  lease: 2h\n",
        "guard: off\rlease: 2h\r",
        "lease: >\n  2h\nguard: off  #\xa0for now\n",
    ],
)
def test_files_as_people_save_them(project, source):
    ledger = project.ledger()
    assert ledger.configure(source)[:2] == ("2h", "off")
    assert ledger.set_setting("lease", "3h")[:2] == ("3h", "off")
    assert ledger.set_setting("crew_limit", 2).crew_limit == 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("gaurd: off", "no setting 'gaurd'"),
        ("guard: maybe", "guard: invalid value"),
        ("lease: 30", "not a duration"),
        ("lease: 0s", "zero"),
        ("crew_limit: many", "whole number"),
        ("guard: off\nguard: warn", "twice"),
        ("guard:off", "not a list of settings"),
        ("unguarded:\n\t- x", "not valid YAML"),
        ("unguarded:\n- *.lock", "(?s)line 2.*quote globs"),
        ("unguarded: a.lock b.lock", "line 1: unguarded may be one path with spaces"),
        ("guard: off\nlease:\xa02h\nrefresh: 5s", "line 2 has a no-break space"),
        ("base_branch: [a]", "expected text"),
        ("unguarded: [../x]", "cannot be claimed"),
        ("unguarded: &a [*a]", "nested"),
        ("unguarded: " + "[" * 3000, "not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(project, source, cause):
    with pytest.raises(errors.InvalidInput) as refusal:
        project.ledger().configure(source)
    assert refusal.value.hint
    assert re.search(cause, f"{refusal.value.message} {refusal.value.hint}")
    assert len(project.log()) == 1


def test_null_is_not_a_name(project):
    values = project.ledger().configure("base_branch: null\nunguarded: ~\n")
    assert (values.base_branch, values.unguarded) == ("", ())
    assert project.ledger().set_setting("base_branch", "null").base_branch == "null"


@pytest.mark.parametrize("entry", ["/notes.txt", "./notes.txt", "/*.txt"])
def test_an_unguarded_path_can_be_tied_to_the_top(project, entry):
    ledger = project.ledger()
    ledger.set_setting("unguarded", [entry, "my list.md"])
    ledger.acting_as("bob").claim("**")
    assert ledger.check("notes.txt", "docs/my list.md").clear
    assert not ledger.check("docs/notes.txt").clear


def test_slips_at_the_command_line(project):
    assert "config set lease VALUE" in project.ensemble("config", "lease", "8h", code=2).stderr
    assert "one value" in project.ensemble("config", "set", "base_branch", "a", "b", code=4).stderr
    assert "no branch mian" in project.ensemble("config", "set", "base_branch", "mian").stderr
    assert project.ensemble("config", "set", "base_branch", "main").stderr == ""


def test_editing_keeps_a_refused_text_and_never_overwrites_another_change(project, tmp_path):
    def edit(script, code):
        editor = tmp_path / "editor"
        editor.write_text(f"#!/bin/sh\n{script}\n")
        editor.chmod(0o755)
        env = {"EDITOR": str(editor), "TMPDIR": str(tmp_path)}
        return project.ensemble("config", "edit", env=env, code=code)

    assert edit('echo "guard: warn" >> "$1"', 0).stdout == "saved\n"
    kept = re.search(r"your text is in (\S+)", edit('echo "lease: soon" >> "$1"', 4).stderr)[1]
    assert "lease: soon" in Path(kept).read_text()
    edit('ensemble config set lease 1h; echo "# mine" >> "$1"', 1)
    assert "set EDITOR" in edit("exit 1", 2).stderr
    project.ensemble("config", "edit", "-", code=2)
    assert project.ledger().settings()[:2] == ("1h", "warn")
