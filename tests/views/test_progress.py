"""Long work says how far it has come, on a terminal only."""

import contextlib
import os
import pty
import sys

import pytest

from ensemble_git.cli.meanwhile import meanwhile


@pytest.fixture
def terminal():
    """What reads the screen, and the end that a program writes to."""
    screen, end = pty.openpty()
    yield screen, end
    os.close(screen)
    os.close(end)


def read_until(screen, ending):
    shown = b""
    while ending not in shown:
        shown += os.read(screen, 4096)
    return shown


def test_work_of_unknown_size_counts_seconds_and_clears_its_line(terminal):
    screen, end = terminal
    with open(end, "w", closefd=False) as stream, contextlib.redirect_stderr(stream):
        with meanwhile("fetching"):
            shown = read_until(screen, b" s\r")
        print("after", file=sys.stderr, flush=True)
    assert b"fetching: " in shown
    assert b"\x1b[Kafter" in read_until(screen, b"after")


def test_a_full_check_shows_percentages_on_a_terminal_only(project, terminal):
    screen, end = terminal
    project.ledger().note("second event")
    project.start("doctor", "--full", stderr=end).communicate()
    os.write(end, b"after")
    assert b"replaying: 50% (1 of 2)" in read_until(screen, b"after")
    assert "replaying" not in project.ensemble("doctor", "--full", code=None).stderr
