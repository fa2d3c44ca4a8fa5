"""`top` and `report`."""

import os
from pathlib import Path

import click

from ensemble_git.cli.extras import needing
from ensemble_git.cli.meanwhile import meanwhile
from ensemble_git.cli.session import Session, command
from ensemble_git.errors import InvalidInput, UsageError
from ensemble_git.rules import text


@command(agent_help="Also show this agent's mail.")
@click.option("--once", is_flag=True, help="Print one frame and exit, as without a terminal.")
def top(session: Session, once: bool) -> None:
    """Watch the team live: what needs you, agents, claims and events.

    Keys: 1 to 4 enlarge a section, j and k scroll it, r forecasts conflicts again, q quits.
    It marks no mail as read.

    \b
    ensemble top
    ensemble top --once
    """
    ledger = session.ledger
    if session.as_json:
        from ensemble_git.views import situation

        team = situation.latest(ledger, situation.forecast(ledger))
        session.write(session.json(situation.shape(team)))
        return
    with needing("ui", "ensemble top"):
        from rich.console import Console

        from ensemble_git.views import live

    console = Console()
    if once or not (session.is_terminal and os.isatty(0)) or console.is_dumb_terminal:
        live.once(ledger, console)
    else:
        ledger.warn = lambda _: None  # a line on stderr would tear the screen
        live.watch(ledger, console)


@command(agent_help="Also show this agent's mail.")
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    help="Where to write it; - is stdout. Default: ensemble/report.html in the git directory.",
)
@click.option(
    "--since",
    default="",
    metavar="TIME",
    help="From a time such as 2h or 2027-01-02T09:30. Default: a day before the latest event.",
)
@click.option("--open", "browse", is_flag=True, help="Open it in the browser.")
def report(session: Session, output: str | None, since: str, browse: bool) -> None:
    """Write the team's day as one self-contained HTML file.

    It has a timeline, a map of who holds which directory, the open requests and the board.

    \b
    ensemble report --open
    ensemble report --since 7d --output week.html
    """
    if output == "-" and (browse or session.as_json):
        raise UsageError("--open and --json need the report in a file", "name one with --output")
    with needing("ui", "ensemble report"):
        from ensemble_git.views.report import build

    with meanwhile("reading the ledger"):
        made = build(session.ledger, since)
    if output == "-":
        session.write(made.html)
        return
    path, content = Path(output or f"{session.ledger.store.local}/report.html"), made.html.encode()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        message = f"could not write {path}: {error.strerror}"
        raise InvalidInput(message, "name another file with --output") from None
    events = "the latest " * made.is_cut + text.count(made.events, "event")
    facts = {"bytes": len(content), "events": made.events, "moreEvents": made.is_cut}
    session.emit(lambda: {"path": str(path.absolute())} | facts, lambda: f"wrote {path} ({events})")
    if browse:
        import webbrowser

        if not webbrowser.open(path.absolute().as_uri()):
            session.warn("no browser was found; open the file yourself")
