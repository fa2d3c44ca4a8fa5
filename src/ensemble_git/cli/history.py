"""`audit`, `timeline` and `search`."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

from ensemble_git.cli.session import Session, command, limit_option
from ensemble_git.ledger.audit import Filter
from ensemble_git.ledger.pages import Page
from ensemble_git.present import shapes
from ensemble_git.rules import patterns, text
from ensemble_git.rules.events import Event

F = TypeVar("F", bound=Callable[..., Any])
_AGENT = "Only what this agent did or was sent."


def _filters(function: F) -> F:
    for flag, metavar, explanation in (
        ("--since", "TIME", "Only since a time such as 2h or 2027-01-02."),
        ("--path", "PATH", "Only claims that overlap this path."),
        ("--action", "ACTION", "Only these actions, such as claim,release."),
    ):
        function = click.option(flag, default="", metavar=metavar, help=explanation)(function)
    return limit_option(50)(function)


def line(event: Event) -> str:
    return f"{event.time} {event.action} — {shapes.summary(event)}"


@command(agent_help=_AGENT)
@_filters
def audit(session: Session, limit: int, **only: str) -> None:
    """Print the latest events as JSON lines, oldest first.

    \b
    ensemble audit --action claim --path src/auth --since 1d
    """
    events, omitted = session.ledger.audit(Filter(session.agent or "", **only), limit=limit)
    records = [shapes.event(event, session.ledger.root) for event in events]
    compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    session.emit(lambda: records, lambda: "\n".join(map(compact, records)))
    session.left_out(omitted, "event")


@command(agent_help=_AGENT)
@_filters
@click.option("--follow", is_flag=True, help="Go on printing events as they come.")
def timeline(session: Session, limit: int, follow: bool, **only: str) -> None:
    """Show the latest events, a line each, oldest first.

    \b
    ensemble timeline --agent bob --since 2h
    """
    ledger, wanted = session.ledger, Filter(session.agent or "", **only)
    if follow:
        for event in ledger.follow(wanted, limit=limit or ledger.tip().position):
            row = shapes.timeline_row(event, ledger.root)
            session.write(json.dumps(row) if session.as_json else line(event))
    _show(session, ledger.audit(wanted, limit=limit), line)


@command(agent_help=_AGENT)
@click.argument("words", nargs=-1, required=True, metavar="TEXT...")
@_filters
def search(session: Session, words: tuple[str, ...], limit: int, **only: str) -> None:
    """Find text in all mail, notes and reasons, whatever its case.

    \b
    ensemble search "token refresh" --since 7d
    """
    phrase = " ".join(words)
    found = session.ledger.search(phrase, Filter(session.agent or "", **only), limit=limit)
    _show(session, found, lambda event: line(event) + _context(event, phrase))


def _show(session: Session, page: Page[Event], words: Callable[[Event], str]) -> None:
    session.emit(
        lambda: [shapes.timeline_row(event, session.ledger.root) for event in page.rows],
        lambda: "\n".join(map(words, page.rows)) or "no event matches",
    )
    session.left_out(page.omitted, "event")


def _context(event: Event, phrase: str) -> str:
    """The text around the match, when the subject does not show it."""
    if patterns.fold(phrase) in patterns.fold(event.subject):
        return ""
    start = max(0, patterns.fold(event.body).find(patterns.fold(phrase)) - 30)
    return f"\n    …{text.excerpt(event.body[start:], 100)}"
