"""What holds for every command."""

import json
import os
import pty
import subprocess

import click
import pytest

from ensemble_git import __version__
from ensemble_git.cli import app


def leaves(group, context):
    for name in group.list_commands(context):
        found = group.get_command(context, name)
        yield from leaves(found, context) if isinstance(found, click.Group) else [found]


def on_a_terminal(checkout, *arguments, env=None):
    ours, theirs = pty.openpty()
    environment = os.environ | (env or {})
    subprocess.run(
        ["ensemble", *arguments], cwd=checkout.path, stdout=theirs, stderr=theirs, env=environment
    )
    output = os.read(ours, 65_536).decode()
    os.close(theirs)
    os.close(ours)
    return output


def test_every_command_takes_the_common_options_and_explains_itself():
    for found in leaves(app.ensemble, click.Context(app.ensemble)):
        options = [param for param in found.params if isinstance(param, click.Option)]
        flags = {flag for option in options for flag in option.opts}
        assert found.hidden or {"--json", "--agent", "--from", "--root"} <= flags, found.name
        assert found.help and all(option.help or option.hidden for option in options), found.name


def test_help_and_version(unstarted):
    shown = unstarted.ensemble("--help").stdout
    assert shown == unstarted.ensemble().stdout
    assert len(shown.splitlines()) <= 40
    summaries = unstarted.ensemble("help").stdout
    for name in (name for topic in app.TOPICS.values() for name in topic):
        assert name in shown and f"\n  {name} " in summaries
    assert "..." not in summaries.partition("Start:")[2]
    assert "ensemble claim src/auth/" in unstarted.ensemble("help", "claim").stdout
    assert unstarted.ensemble("--version").stdout == f"ensemble-git {__version__}\n"


def test_shell_completion(unstarted):
    script = 'eval "$(ensemble completion bash)"; COMP_WORDS=(ensemble rel); COMP_CWORD=1; '
    script += '_ensemble_completion ensemble 2>/dev/null; echo "${COMPREPLY[@]}"'
    assert unstarted.run("bash", "-c", script).stdout == "release\n"


def test_an_error_says_what_to_do_next(alice):
    refused = alice.ensemble("clam", "src", code=2)
    assert (refused.stdout, refused.stderr) == (
        "",
        "error: there is no command 'clam'\n"
        "hint: did you mean `ensemble claim`? see `ensemble help`\n",
    )
    assert "`ensemble timeline`?" in alice.ensemble("log", code=2).stderr


def test_what_click_says_is_readable(project):
    assert "from: bash, zsh, fish\n" in project.ensemble("completion", code=2).stderr
    assert all(project.ensemble(group).stdout for group in ("config", "crew", "hooks", "remote"))
    assert len(project.ensemble("claim", "--" + "x" * 5000, code=2).stderr) < 400
    assert "<=" not in project.ensemble("help", "wait").stdout


@pytest.mark.parametrize("piped", ["a\n\n b\n", "\ufeffa\r\n\r\n b\r\n\r\n", "a\r\r b"])
def test_a_piped_body_is_read_as_people_save_it(project, piped):
    assert project.json("note", "-", stdin=piped)["body"] == "a\n\n b"


@pytest.mark.parametrize(
    ("command", "code", "kind"),
    [
        ("claim src", 1, "conflict"),
        ("claim --no-such-flag", 2, "usage"),
        ("timeline --limit 99999999999999999999", 2, "usage"),
        ("take", 3, "nothing_pending"),
        ("ack msg_0123456789abcdef", 4, "invalid_input"),
        ("send bob x --type oops", 4, "invalid_input"),
        ("claims --at nowhere", 5, "unresolved"),
        ("status --root /", 6, "no_ledger"),
    ],
)
def test_with_json_an_error_is_one_object_on_stderr(project, command, code, kind):
    project.ledger("bob").claim("src")
    failed = project.ensemble("--json", *command.split(), code=code)
    report = json.loads(failed.stderr)
    assert (failed.stdout, report["error"], report["exit"]) == ("", kind, code)
    assert report["message"] and report["hint"] and "--force" not in report["hint"]


def test_root_goes_before_or_after_and_paths_are_then_its_own(project):
    project.ensemble("--root", project.path, "claim", "docs", cwd="..")
    project.ensemble("claim", "src", "--root", "project", cwd="..")
    project.ensemble("claim", "README.md", cwd="..", env={"ENSEMBLE_ROOT": str(project.path)})
    assert list(project.json("claims")) == ["docs/", "README.md", "src/"]


def test_tables_and_colour_are_for_terminals(project):
    project.ledger().claim("src")
    for command in ("claims", "status"):
        assert "PATH  AGENT" in on_a_terminal(project, command)
        assert "src/" in str(json.loads(project.ensemble(command).stdout))
    assert "\x1b[31merror:" in on_a_terminal(project, "take")
    assert "\x1b" not in on_a_terminal(project, "take", env={"NO_COLOR": "1"})


def test_output_is_utf8_in_any_locale(project):
    plain = {"LANG": "C", "LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    project.ensemble("note", "naïve → 日本", env=plain)
    assert "naïve → 日本" in project.ensemble("board", env=plain).stdout
