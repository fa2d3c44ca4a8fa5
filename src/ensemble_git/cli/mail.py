"""`send`, `inbox`, `note` and `board`."""

import click

from ensemble_git.cli.session import (
    Session,
    at_option,
    body_of,
    command,
    limit_option,
    secret_option,
    timeout_option,
)
from ensemble_git.errors import UsageError
from ensemble_git.present import prose, shapes
from ensemble_git.rules import agents


@command()
@click.argument("to")
@click.argument("words", nargs=-1, metavar="BODY...")
@click.option(
    "--type",
    "kind",
    default="handoff",
    metavar="TYPE",
    help="handoff (default) or question, which stay open; note, result or ack.",
)
@click.option(
    "--reply-to",
    default="",
    metavar="ID",
    help="What this answers. A note, result or ack closes it.",
)
@click.option(
    "--for", "about", default="", metavar="ID", help="The request that you are working on."
)
@click.option("--after", default="", metavar="ID", help="Hold this request until that one is done.")
@click.option(
    "--ack-within",
    default="",
    metavar="DURATION",
    help="Be told if it is not acknowledged by then.",
)
@click.option("--due", default="", metavar="DURATION", help="Be told if it is not done by then.")
@click.option(
    "--claim", "claims", multiple=True, metavar="PATH", help="Hand over this claim with the work."
)
@click.option("--key", default="", metavar="KEY", help="Sending again with this key sends nothing.")
@click.option("--wait", is_flag=True, help="Block until the request is settled.")
@timeout_option
@secret_option
def send(
    session: Session,
    to: str,
    words: tuple[str, ...],
    kind: str,
    wait: bool,
    timeout: float | None,
    claims: tuple[str, ...],
    allow_secret: bool,
    **links: str,
) -> int:
    """Send a message to agents, a group or the pool.

    TO is a name, `a,b`, `@all`, `@leads`, `@humans`, or `@any` for whoever takes it first.
    A BODY of `-` is read from stdin.

    \b
    ensemble send bob "Review the login flow" --due 2h
    ensemble send alice "Approved" --type result --reply-to msg_3f9c
    ensemble send @any "Port the tests" --claim tests/
    """
    if timeout is not None and not wait:
        raise UsageError("--timeout goes with --wait", "add --wait")
    if wait and kind in ("note", "result", "ack"):
        raise UsageError(
            f"a {kind} is not a request, so there is nothing to wait for",
            "leave out --wait, or send it with --type question",
        )
    result = session.ledger.send(
        to, body_of(words), type=kind, claims=claims, allow_secret=allow_secret, **links
    )
    record = shapes.sent(result.copies) | shapes.given(repeated=result.repeated)
    line = f"{'already ' * result.repeated}sent to {record['to']}: {result.id}"
    line += f" (reply to {record['replyTo']})" if "replyTo" in record else ""
    if not (wait and session.as_json):
        session.emit(lambda: record, lambda: line)
    if not wait:
        return 0
    from ensemble_git.cli.waiting import report_outcomes

    return report_outcomes(session, (result.id,), timeout)


@command(agent_help="Whose inbox.")
@click.option("--no-clear", is_flag=True, help="Mark it read, but keep it.")
@click.option("--since-last-read", is_flag=True, help="Only what is unread, and keep it.")
@click.option("--clear", is_flag=True, help="Clear it, also with --since-last-read.")
@click.option("--history", is_flag=True, help="Show cleared mail instead. Marks nothing.")
@limit_option(50)
def inbox(
    session: Session, no_clear: bool, since_last_read: bool, clear: bool, history: bool, limit: int
) -> None:
    """Show your mail, and clear what was shown.

    Clearing does not close a request: `done` does, or a reply.
    """
    ledger = session.ledger
    if history:
        rows, omitted = ledger.cleared_mail(limit=limit)
        me = ledger.whoami().name
        content = prose.document(f"cleared mail: {me}", map(prose.mail, rows))
        listed = [shapes.sent([message]) for message in rows]
        session.emit(lambda: {"agent": me, "content": content, "messages": listed}, lambda: content)
        session.left_out(omitted, "message")
        return
    warn_of_typo(session)
    clear = clear or not (no_clear or since_last_read)
    with ledger.reading(clear=clear, unread_only=since_last_read, limit=limit) as box:
        content = prose.inbox(box, clear or since_last_read)
        session.emit(
            lambda: {
                "agent": box.agent,
                "clear": clear,
                "sinceLastRead": since_last_read,
                "content": content,
                "messages": [shapes.sent([message]) for message in box.messages],
                "omitted": box.omitted,
                "openRequests": len(box.open_requests),
            },
            lambda: content,
        )


def warn_of_typo(session: Session) -> None:
    """A mistyped name has an empty inbox, which looks like no mail."""
    if not session.agent:
        return
    state = session.ledger.state()
    if not state.agents.get(session.agent):
        names = [agent.name for agent in state.agents.all()]
        if guess := agents.guess(session.agent, names):
            session.warn(f"there is no agent {session.agent} yet{guess}")


@command()
@click.argument("words", nargs=-1, metavar="BODY...")
@click.option("--for", "about", default="", metavar="ID", help="Keep the note with this request.")
@secret_option
def note(session: Session, words: tuple[str, ...], about: str, allow_secret: bool) -> None:
    """Add a note to the board, for everyone. It wakes nobody.

    \b
    ensemble note "Use UTC everywhere"
    """
    entry = session.ledger.note(body_of(words), about=about, allow_secret=allow_secret)
    session.emit(lambda: shapes.note(entry), lambda: "noted")


@command()
@click.option("--for", "about", default="", metavar="ID", help="Only the notes on this request.")
@limit_option(50)
@at_option
def board(session: Session, about: str, limit: int, at: str | None) -> None:
    """Show the latest notes, oldest first."""
    notes, omitted = session.ledger_at(at).board(about=about, limit=limit)
    content = prose.board(notes)
    session.emit(
        lambda: {"content": content, "notes": list(map(shapes.note, notes)), "omitted": omitted},
        lambda: content,
    )
    session.left_out(omitted, "note")
