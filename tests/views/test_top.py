"""The dashboard: its frames, and the real command in a real terminal."""

import re
import sys

import pytest
from views.screens import terminal
from views.teams import morning
from workbench import until

from ensemble_git.views import situation
from ensemble_git.views.dashboard import SECTIONS, Dashboard, Focus


def frame(board, width, height, section=0, top=0):
    lines = board.frame(width, height, Focus(section, top), "q quit", "")
    assert {line.cell_len for line in lines} == {width}
    assert len(lines) == height
    return "\n".join(line.plain for line in lines)


@pytest.mark.parametrize("size", [0, 3, 50])
def test_every_screen_is_filled_exactly(unstarted, clock, size):
    morning(unstarted, clock, size) if size else unstarted.ledger().init()
    ledger = unstarted.ledger()
    board = Dashboard(situation.latest(ledger, ledger.conflicts()))
    for width, height in [(1, 1), (20, 3), (40, 10), (150, 2), (150, 7), (300, 90)]:
        for section in range(5):
            frame(board, width, height, section)
    small, wide = frame(board, 80, 24), frame(board, 180, 50)
    assert sorted(SECTIONS, key=small.index) == list(SECTIONS)
    assert any(
        "Agents" in line and ("Recent" in line or "Claims" in line) for line in wide.split("\n")
    )
    if size:
        for words in ("carol → sam", "gave back", "not finished", "bob waits", "collide", "▲ late"):
            assert words in small
    if size == 50:
        assert " of 51" in small
        end = board.scrolled(Focus(2), 1000, 24)
        assert "–51 of 51" in frame(board, 80, 24, *end)


def test_text_stays_text(project, alice):
    hostile = "[bold]x[/] \x1b[2J\x1b]0;title\x07 \u202e 日本語\nsecond line"
    alice.ledger().claim("app/[id]/page.tsx", reason=hostile)
    alice.ledger().send("sam", hostile)
    shown = project.ensemble("top", env={"COLUMNS": "120"}).stdout
    assert "[bold]x[/] \\u001b[2J" in shown and "app/[id]/page.tsx" in shown
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize(("command", "library"), [("top", "rich"), ("report", "jinja2")])
def test_without_the_extra_it_says_how_to_install_it(project, command, library):
    script = f"import sys; sys.modules['{library}'] = None; import ensemble_git.__main__ as m"
    done = project.run(sys.executable, "-c", f"{script}; m.main()", command, code=2)
    assert "pipx inject ensemble-git rich jinja2" in done.stderr


@pytest.mark.parametrize("command", ["top", "report"])
def test_without_a_ledger(unstarted, command):
    assert "ensemble init" in unstarted.ensemble(command, code=6).stderr
    assert not (unstarted.git_dir / "ensemble").exists()


@pytest.mark.tools
@pytest.mark.parametrize("leave", ["q", "C-c"])
def test_it_follows_the_ledger_and_gives_the_terminal_back(project, alice, bob, leave):
    script = 'trap : INT; was=$(stty -g); ensemble top; echo "exit $?"'
    with terminal(project.path, f"{script}; [ $was = $(stty -g) ] && echo sane; cat") as pane:
        pane.showing("✓ Nothing")
        alice.ledger().claim("src/", reason="rework")
        bob.ledger().claim("src/app.py", queue=True)
        pane.showing("bob waits for src/app.py, held by alice")
        alice.write({"README.md": "alice\n"})
        bob.write({"README.md": "bob\n"})
        pane.tmux("send-keys", "r")
        pane.showing("alice and bob will collide in README.md")
        pane.tmux("send-keys", "3")
        assert "Agents" not in pane.showing("0 back")
        pane.tmux("send-keys", "0")
        pane.tmux("resize-window", "-x", 160, "-y", 40)
        until(lambda: any("Agents" in n and "Recent" in n for n in pane.screen().split("\n")))
        pane.tmux("send-keys", leave)
        assert pane.showing("sane").replace("^C", "").split() == ["exit", "0", "sane"]
    assert len(project.ledger().queue()) == 1


@pytest.mark.tools
def test_a_ledger_that_is_lost_ends_it_with_the_error(project):
    with terminal(project.path, 'ensemble top; echo "exit $?"; cat') as pane:
        pane.showing("forecast just now")
        project.git("update-ref", "-d", "refs/heads/ensemble")
        assert "hint:" in pane.showing("exit 6")


def test_a_name_that_has_only_received_mail_was_never_active(project, alice, tmp_path):
    alice.ledger().send("bbo", "hello", type="note")
    project.ensemble("report", "--output", tmp_path / "report.html")
    for shown in project.ensemble("top").stdout, (tmp_path / "report.html").read_text():
        (row,) = (line for line in shown.splitlines() if re.search(r"[ >]never[ <]", line))
        assert "bbo" in row
