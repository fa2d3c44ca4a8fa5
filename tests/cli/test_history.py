"""Filters, search, and how things stood earlier."""

import pytest

from ensemble_git import errors
from ensemble_git.ledger.audit import Filter


@pytest.fixture
def ledger(project, clock):
    ledger = project.ledger(clock=clock)
    ann, ben = ledger.acting_as("ann"), ledger.acting_as("ben")
    for act in (
        lambda: ann.claim("src/auth", reason="Rework tokens"),
        lambda: ben.claim("docs/*.md"),
        lambda: ann.send("ben", "Straße: the TOKEN\\path is\nsplit"),
        lambda: ann.release("src/auth"),
        lambda: ben.note("all quiet"),
    ):
        clock.advance(3600)
        act()
    return ledger


@pytest.mark.parametrize(
    ("only", "positions"),
    [
        (Filter(agent="BEN"), [3, 4, 6]),
        (Filter(action="claim,release"), [2, 3, 5]),
        (Filter(path="src/auth/login.py"), [2, 5]),
        (Filter(path="src"), [2, 5]),
        (Filter(path="**/*.md"), [2, 3, 5]),
        (Filter(path="docs/x.txt"), []),
        (Filter(since="90m"), [5, 6]),
        (Filter(since="0999-01-01"), [1, 2, 3, 4, 5, 6]),
        (Filter(agent="ann", action="claim", path="src", since="1d"), [2]),
    ],
)
def test_filters(ledger, only, positions):
    assert [event.position for event in ledger.audit(only).rows] == positions


def test_filters_on_the_command_line(project, ledger):
    shown = project.ensemble("timeline", "--agent", "ann", "--action", "claim").stdout
    assert shown.endswith(" claim — ann claims src/auth/: Rework tokens\n")
    assert project.ensemble("search", "nowhere").stdout == "no event matches\n"
    limited = project.ensemble("audit", "--limit", "2")
    assert (limited.stdout.count("\n"), limited.stderr[:20]) == (2, "note: 4 more events ")
    for bad in ("--action=frob", "--since=yesterdayish", "--agent=a/b"):
        project.ensemble("audit", bad, code=4)


@pytest.mark.parametrize(
    ("words", "positions"),
    [("token", [2, 4]), ("STRASSE", [4]), ("n\\p", [4]), ("is\nsplit", [4]), ("position", [])],
)
def test_search(ledger, words, positions):
    assert [event.position for event in ledger.search(words).rows] == positions


def test_how_things_stood(project, ledger):
    def held(when):
        return [claim.path for claim in ledger.at(when).claims().rows]

    assert held("3h") == held("ensemble~2") == ["docs/*.md", "src/auth/"]
    assert (
        held("210m ago") == held(project.git("rev-parse", "--short", "ensemble~4")) == ["src/auth/"]
    )
    assert project.json("board", "--at", "ensemble~1")["notes"] == []
    assert project.json("overview", "--at", "ensemble~2")["recent"][-1]["action"] == "send"
    with pytest.raises(errors.Unresolved, match="as early as"):
        ledger.at("2001-01-01")
    with pytest.raises(errors.UsageError):
        ledger.at("3h").note("too late")


def test_since_sees_past_any_number_of_events_with_older_times(project, clock):
    ledger = project.ledger(clock=clock)
    ledger.note("recent")
    clock.advance(-30 * 86_400)
    with ledger.batch():
        for number in range(300):
            ledger.note(f"from a slow clock {number}")
    clock.advance(30 * 86_400)
    assert [event.body for event in ledger.audit(Filter(since="1d")).rows] == ["", "recent"]
    clock.advance(2 * 86_400)
    assert ledger.audit(Filter(since="1d", agent="sam")).rows == []
