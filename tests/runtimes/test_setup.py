"""`setup` edits other programs' files, so it must lose nothing in them."""

import json
import os
import sys
import tomllib
from pathlib import Path

import pytest
from workbench import Project

from ensemble_git.errors import InvalidInput
from ensemble_git.runtimes import health, wiring

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint 'é"}]}
THEIR_JSON = {"model": "x", "permissions": {"allow": ["Read"]}, "hooks": {"Stop": [THEIR_HOOK]}}
THEIR_TOML = """\
# mine
model = "x"

[mcp_servers.other]
command = "other"  # stays
args = [
  ["nested"],
]
"""


@pytest.fixture(autouse=True)
def no_clients(monkeypatch):
    """`doctor` would start a `codex` that it found on the PATH."""
    folders = [folder for folder in os.get_exec_path() if not Path(folder, "codex").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


def setup(checkout, runtime, **options):
    wired = wiring.setup(runtime, checkout.ledger().here, os.environ, **options)
    return {change.action for change in wired.changes}


def findings(checkout):
    return {found.name: found for found in health.findings(checkout.ledger().here, os.environ)}


def files(project):
    paths = [*Path.home().rglob("*"), *project.path.glob(".claude/**/*")]
    return {p: p.read_bytes() for p in (*paths, project.git_dir / "info/exclude") if p.is_file()}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("runtime", wiring.NAMES)
@pytest.mark.parametrize("has_settings", [False, True])
def test_it_repeats_safely_and_removal_restores_every_byte(project, alice, runtime, has_settings):
    if has_settings:
        document = json.dumps(THEIR_JSON, indent="\t", ensure_ascii=False) + "\n"
        for name in (".codex/hooks.json", ".claude.json"):
            put(Path.home() / name, document)
        put(project.path / ".claude/settings.local.json", document)
        put(Path.home() / ".codex/config.toml", THEIR_TOML)
    before = files(project)
    assert (setup(alice, runtime, dry_run=True), files(project)) == ({"added"}, before)
    assert setup(alice, runtime) == {"added"}
    wired = files(project)
    assert (setup(project, runtime), files(project)) == ({"unchanged"}, wired)
    assert has_settings or not project.git("status", "--porcelain")
    assert (setup(alice, runtime, remove=True), files(project)) == ({"removed"}, before)
    assert setup(alice, runtime, remove=True) == {"unchanged"}


def test_the_user_s_settings_stay_and_nothing_is_trusted_or_widened(project):
    settings = put(project.path / ".claude/settings.local.json", json.dumps(THEIR_JSON))
    config = put(Path.home() / ".codex/config.toml", THEIR_TOML)
    setup(project, "claude"), setup(project, "codex")
    merged = json.loads(settings.read_text())
    assert merged["hooks"]["Stop"][0] == THEIR_HOOK
    assert merged["permissions"] == {"allow": ["Read", "mcp__ensemble"]}
    assert THEIR_TOML in config.read_text()
    added = tomllib.loads(config.read_text()).keys() - tomllib.loads(THEIR_TOML).keys()
    assert added == {"mcp_optional_startup_grace_ms"}
    state = json.loads((Path.home() / ".claude.json").read_text())
    assert state["projects"][str(project.path)].keys() == {"mcpServers"}


def test_a_file_keeps_its_link_mode_mark_and_line_ends(project):
    real = put(Path.home() / "dotfiles/config.toml", "\ufeff" + THEIR_TOML.replace("\n", "\r\n"))
    real.chmod(0o640)
    before, link = real.read_bytes(), Path.home() / ".codex/config.toml"
    link.parent.mkdir()
    link.symlink_to(real)
    setup(project, "codex")
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert b"\r\n[mcp_servers.ensemble]\r\n" in real.read_bytes()
    assert real.read_bytes().startswith(b"\xef\xbb\xbf")
    setup(project, "codex", remove=True)
    assert real.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("hooks.json", '{"hooks": {},}', "line 1, column .*comma"),
        ("hooks.json", "{\n// why\n}", "comments"),
        ("hooks.json", "[]", "JSON object"),
        ("hooks.json", '{"a": 1, "a": 2}', "twice"),
        ("hooks.json", '{"hooks": []}', "'hooks'"),
        ("hooks.json", '{"hooks": {"Stop": {}}}', "'Stop'"),
        ("hooks.json", "{}".encode("utf-16"), "UTF-8"),
        ("config.toml", "model = ", "not valid TOML"),
        ("config.toml", 'mcp_servers = { a = { command = "a" } }', "tables"),
        ("skills/ensemble/SKILL.md", "my own", "in the way"),
    ],
)
def test_a_file_that_cannot_be_edited_is_refused_and_nothing_changes(project, name, content, cause):
    path = put(Path.home() / ".codex" / name, content)
    before = files(project)
    with pytest.raises(InvalidInput, match=cause) as refusal:
        setup(project, "codex")
    assert str(path) in refusal.value.message
    assert files(project) == before


def test_another_installation_s_wiring_is_noticed_and_replaced_in_place(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "argv", ["/old place/ensemble"])
        setup(project, "codex")
    config, hooks = Path.home() / ".codex/config.toml", Path.home() / ".codex/hooks.json"
    put(config, config.read_text() + "tool_timeout_sec = 99\n\n# theirs\n[tui]\nx = 1\n")
    document = json.loads(hooks.read_text())
    document["hooks"]["Stop"].append(THEIR_HOOK)
    put(hooks, json.dumps(document))
    assert "another installation" in findings(project)["codex-hooks"].message
    assert setup(project, "codex") == {"updated", "unchanged"}
    assert "old place" not in config.read_text() + hooks.read_text()
    assert tomllib.loads(config.read_text())["mcp_servers"]["ensemble"]["tool_timeout_sec"] == 99
    assert json.loads(hooks.read_text())["hooks"]["Stop"][1:] == [THEIR_HOOK]
    setup(project, "codex", remove=True)
    assert config.read_text().strip() == "# theirs\n[tui]\nx = 1"


def test_doctor_says_what_will_not_run(project):
    assert "claude-hooks" not in findings(project)
    setup(project, "claude")
    assert "trust" in findings(project)["claude-hooks"].message
    state = json.loads((Path.home() / ".claude.json").read_text())
    state["projects"][str(project.path)]["hasTrustDialogAccepted"] = True
    put(Path.home() / ".claude.json", json.dumps(state))
    assert {f.status for n, f in findings(project).items() if n.startswith("claude")} == {"pass"}
    put(Path.home() / ".claude/settings.json", '{"disableAllHooks": true}')
    (project.path / ".claude/skills/ensemble/SKILL.md").unlink()
    report = project.ensemble("doctor").stdout
    assert "sets disableAllHooks" in report
    assert "claude-skill: missing" in report


def test_a_bare_repository_is_wired_in_the_user_s_settings(project):
    project.git("clone", "--quiet", "--bare", ".", "../bare.git")
    setup(Project(project.path.parent / "bare.git").worktree("work"), "claude")
    assert "hook claude" in (Path.home() / ".claude/settings.json").read_text()


def test_the_command_says_what_is_left_and_its_hook_runs(unstarted):
    left = unstarted.json("setup", "codex")["leftForUser"]
    assert "ensemble init" in left[0]
    assert "reviewed" in left[1]
    unstarted.ledger().init()
    hooks = json.loads((Path.home() / ".codex/hooks.json").read_text())["hooks"]
    command = hooks["SessionStart"][0]["hooks"][0]["command"]
    stdin = '{"hook_event_name": "SessionStart", "session_id": "one"}'
    done = unstarted.run("/bin/sh", "-c", command, stdin=stdin, env={"PATH": "/usr/bin:/bin"})
    assert "you are the agent codex" in done.stdout


def test_the_guide_is_short_and_needs_no_repository(tmp_path):
    guide = Project(tmp_path).ensemble("guide").stdout
    assert "ensemble claim" in guide
    assert len(guide.split()) < 400
