"""`claim`, `release`, `claims`, `renew`, `transfer` and `why`."""

import click

from ensemble_git.cli.session import (
    ROWS,
    SECONDS,
    Session,
    at_option,
    command,
    limit_option,
    secret_option,
)
from ensemble_git.errors import UsageError
from ensemble_git.present import prose, shapes
from ensemble_git.rules import holding, queues, text, times
from ensemble_git.rules.events import Event
from ensemble_git.rules.records import Claim, Waiter

_TABLE_ROWS = 100
_ttl_option = click.option(
    "--ttl", default="", metavar="DURATION", help="How long the lease runs, such as 30m, or never."
)


@command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--reason", default="", metavar="TEXT", help="What the claim is for.")
@click.option("--shared", is_flag=True, help="Let others share the paths, but not hold them alone.")
@_ttl_option
@click.option("--queue", is_flag=True, help="If they are held, get them when they are free.")
@click.option("--wait", type=SECONDS, metavar="SECONDS", help="Queue, and block until granted.")
@click.option("--force", is_flag=True, help="Take them from their holder, who is told.")
@secret_option
def claim(
    session: Session,
    paths: tuple[str, ...],
    reason: str,
    shared: bool,
    ttl: str,
    queue: bool,
    wait: float | None,
    force: bool,
    allow_secret: bool,
) -> None:
    """Claim files, directories or globs: all of them, or none.

    A path need not exist yet. `resource:NAME` claims something that is not a file.

    \b
    ensemble claim src/auth/ --reason "rework token refresh"
    ensemble claim 'docs/**/*.md' resource:port-8080 --ttl 30m
    ensemble claim src/app.py --wait 600
    """
    if "-" in paths:
        raise UsageError("paths are not read from stdin", "give them as arguments")
    ledger = session.ledger
    result = ledger.claim(
        *paths,
        reason=reason,
        shared=shared,
        ttl=ttl,
        force=force,
        queue=queue or wait is not None,
        allow_secret=allow_secret,
        refuse_deadlock=wait is not None,
    )
    if result.waiter and wait is not None:
        import signal

        # Nobody would be there to use the claim, so this leaves the queue as Ctrl-C does.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        was_queued = result.waiter.since != result.time
        result = ledger.wait_in_queue(result.waiter, wait, stay=was_queued)
    if result.waiter and result.waiter.deadlocked:
        session.warn("deadlock: the holder is waiting for a claim of yours")
    line = f"claimed {_names(result.claims)}"
    if result.waiter:
        line = f"queued for {queues.paths(result.waiter)}; you get a message when it is yours"
    session.emit(lambda: shapes.claimed(result), lambda: line)


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option(
    "--all", "everything", is_flag=True, help="All of your claims and places in the queue."
)
@click.option("--merged", is_flag=True, help="Everybody's claims whose work has landed.")
@click.option(
    "--into", default="", metavar="REV", help="Where it landed. Default: the base branch."
)
@click.option("--force", is_flag=True, help="Release another agent's claim. The holder is told.")
def release(
    session: Session, paths: tuple[str, ...], everything: bool, merged: bool, into: str, force: bool
) -> None:
    """Give up claims, or your place in the queue for them.

    `--merged` spares a claim with no commits yet, or with work that has not landed.

    \b
    ensemble release src/auth/
    ensemble release --all
    ensemble release --merged --into origin/main
    """
    if bool(paths) + everything + merged != 1:
        raise UsageError(
            "give one of: paths, --all, --merged", "see your claims with `ensemble claims --mine`"
        )
    if (into and not merged) or (force and not paths):
        raise UsageError(
            "--into goes only with --merged" if into else "--force goes only with paths",
            "see `ensemble release --help`",
        )
    ledger = session.ledger
    if merged:
        result = ledger.release_merged(into)
    else:
        result = ledger.release_all() if everything else ledger.release(*paths, force=force)
    lines = [f"left the queue for {queues.paths(place)}" for place in result.left]
    if result.claims or not lines:
        names = [f"{c.holder}'s {c.path}" if merged else c.path for c in result.claims]
        nothing = "nothing" + ": by what this clone has fetched, no claim is finished" * merged
        lines.append(f"released {text.listing(names, 10) or nothing}")
    asked = ledger.target(paths[0]).path if paths else ""
    session.emit(
        lambda: shapes.released(result, ledger.whoami().name, asked, force),
        lambda: "\n".join(lines),
    )


@command()
@click.option("--mine", is_flag=True, help="Only your own.")
@click.option("--touched", is_flag=True, help="Also files that agents have edited without a claim.")
@click.option(
    "--limit",
    type=ROWS,
    metavar="N",
    help="The most rows; 0 is all. Default: 100 in a table, all in JSON.",
)
@at_option
def claims(session: Session, mine: bool, touched: bool, limit: int | None, at: str | None) -> None:
    """List the open claims: a table on a terminal, JSON otherwise."""
    ledger = session.ledger_at(at)
    session.as_json |= not session.is_terminal
    rows, omitted = ledger.claims(
        holder=ledger.whoami().name if mine else "",
        limit=(0 if session.as_json else _TABLE_ROWS) if limit is None else limit,
        touches=touched,
    )
    session.emit(
        lambda: shapes.claims_by_path(rows),
        lambda: "\n".join(
            [prose.claims(rows, ledger.now()), *_waiting(ledger.queue(), ledger.now())]
        ),
    )
    session.left_out(omitted, "claim")


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@_ttl_option
def renew(session: Session, paths: tuple[str, ...], ttl: str) -> None:
    """Start a new term for your claims: those named, or all.

    \b
    ensemble renew src/auth/ --ttl 3d
    """
    renewed = session.ledger.renew(*paths, ttl=ttl)
    session.emit(
        lambda: list(map(shapes.claim, renewed)), lambda: f"renewed {_names(renewed) or 'nothing'}"
    )


@command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--to", required=True, metavar="NAME", help="The new holder.")
def transfer(session: Session, paths: tuple[str, ...], to: str) -> None:
    """Give your claims to another agent, with no gap for a third.

    \b
    ensemble transfer src/auth/ --to bob
    """
    result = session.ledger.transfer(*paths, to=to)
    session.emit(
        lambda: shapes.claimed(result) | {"action": "transfer"},
        lambda: f"transferred {_names(result.claims)} to {result.claims[0].holder}",
    )


@command()
@click.argument("path")
@limit_option(20)
def why(session: Session, path: str, limit: int) -> None:
    """Show who holds a path, who waits for it, and who held it before."""
    ledger = session.ledger
    story, now = ledger.why(path, limit=limit), ledger.now()
    held = prose.claims(story.held, now) if story.held else f"nobody holds {story.path}"
    past = ["", "history:", *map(_past, story.events.rows)] if story.events.rows else []
    session.emit(
        lambda: {
            "path": story.path,
            "claims": list(map(shapes.claim, story.held)),
            "queue": list(map(shapes.waiter, story.waiting)),
            "history": [shapes.timeline_row(event, ledger.root) for event in story.events.rows],
        },
        lambda: "\n".join([held, *_waiting(story.waiting, now), *past]),
    )
    session.left_out(story.events.omitted, "event")


def _names(held: tuple[Claim, ...] | list[Claim]) -> str:
    return text.listing([item.path for item in held], 10)


def _waiting(waiters: list[Waiter], now: str) -> list[str]:
    return [
        f"{place.agent} waits for {queues.paths(place)} (queued {times.relative(place.since, now)})"
        + (", in a deadlock" if place.deadlocked else "")
        for place in waiters[:_TABLE_ROWS]
    ]


def _past(event: Event) -> str:
    """The subject, and the changes of holder that rode along with it."""
    lapsed = [d for d in event.steps_of(holding.Drop) if d.why in ("expired", "landed", "vanished")]
    granted = [h.claim for h in event.steps_of(holding.Hold) if not h.claim.held_by(event.agent)]
    if event.action == "transfer":  # its subject says so already
        granted = [held for held in granted if held.previous_holder != event.agent]
    asides = [f"{drop.holder}'s {drop.path} {holding.ENDINGS[drop.why]}" for drop in lapsed]
    asides += [
        f"{held.holder} gets {held.path}" + (f": {text.excerpt(held.reason)}" * bool(held.reason))
        for held in granted
    ]
    return f"  {event.time} {event.subject}" + (f" ({text.listing(asides)})" if asides else "")
