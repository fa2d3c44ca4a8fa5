"""The five answers to a request, and `take`, `defer`, `ping`, `messages` and `show`."""

import contextlib
import re
from functools import partial
from itertools import takewhile

import click

from ensemble_git.cli.session import Session, body_of, command, limit_option, secret_option
from ensemble_git.errors import InvalidInput, UsageError
from ensemble_git.present import prose, shapes
from ensemble_git.rules import pings
from ensemble_git.rules.records import Act, Message

_PAST = {
    "ack": "acked",
    "done": "resolved",
    "nack": "declined",
    "blocked": "blocked",
    "cancel": "cancelled",
}


def _answer(action: str, summary: str, example: str) -> click.Command:
    @click.argument("words", nargs=-1, required=True, metavar="ID... [TEXT]")
    @click.option("--body", "--reason", "body", metavar="TEXT", help="What the other side is told.")
    @secret_option
    def answer(
        session: Session, words: tuple[str, ...], body: str | None, allow_secret: bool
    ) -> None:
        count = len(words) if body is not None else _leading_ids(session, words)
        said = body_of(words[count:] if body is None else [body])
        _report(
            session, action, session.ledger.respond(action, words[:count], said, allow_secret), said
        )

    answer.__doc__ = f"{summary}\n\nThe start of an id will do.\n\n\b\nensemble {action} {example}"
    return command(action)(answer)


ack = _answer("ack", "Say that you are working on requests.", 'msg_3f9c "on it"')
done = _answer("done", "Close requests as finished.", 'msg_3f9c "merged in 41c07aa"')
nack = _answer("nack", "Decline requests, with a reason.", 'msg_3f9c "not my area"')
blocked = _answer("blocked", "Give back requests that you cannot finish.", 'msg_3f9c "no access"')
cancel = _answer("cancel", "Withdraw your requests, with a reason.", 'msg_3f9c "no longer needed"')


def _leading_ids(session: Session, words: tuple[str, ...]) -> int:
    """After the first, a word is an id if it says so, or is hexadecimal and names a message."""
    return 1 + len(list(takewhile(partial(_is_id, session), words[1:])))


def _is_id(session: Session, word: str) -> bool:
    if re.fullmatch("[0-9a-f]{4,16}", word):
        with contextlib.suppress(InvalidInput):
            return bool(session.ledger.message(word))
    return bool(re.fullmatch(r"msg_[\w-]+", word))


def _report(session: Session, action: str, copies: list[Message], said: str) -> None:
    ledger = session.ledger
    act = Act(action, ledger.now(), ledger.whoami().name, said)
    records = {
        copy.id: shapes.response(
            action, copy.id, next((a for a in reversed(copy.acts) if a.action == action), act)
        )
        for copy in copies
    }
    session.emit(
        lambda: list(records.values()) if len(records) > 1 else records[copies[0].id],
        lambda: "\n".join(f"{_PAST[action]} {message_id}" for message_id in records),
    )


@command()
@click.argument("message_id", required=False, default="", metavar="[ID]")
def take(session: Session, message_id: str) -> None:
    """Take the oldest ready request from the pool. Exit 3 if there is none."""
    request = session.ledger.take(message_id)
    session.emit(lambda: shapes.message(request), lambda: prose.mail(request))


@command()
@click.argument("message_id", metavar="ID")
@click.option("--for", "duration", required=True, metavar="DURATION", help="How long to hide it.")
def defer(session: Session, message_id: str, duration: str) -> None:
    """Hide a message or request from yourself for a while.

    \b
    ensemble defer msg_3f9c --for 1h
    """
    result = session.ledger.defer(message_id, duration)
    session.emit(
        lambda: {"action": "defer", "messageId": result.id, "until": result.until},
        lambda: f"deferred {result.id} until {result.until}",
    )


@command()
@click.argument("verb")
@click.argument("reference", required=False, default="", metavar="[REF]")
@click.option("--to", default="", metavar="NAMES", help="As for `send`. An answer needs none.")
@click.option("--reply-to", default="", metavar="ID", help="The request that this answers.")
@click.option("--dry-run", is_flag=True, help="Check and pin it, but send nothing.")
def ping(
    session: Session, verb: str, reference: str, to: str, reply_to: str, dry_run: bool
) -> None:
    """Send a verb and a reference to committed work: no free text.

    REF is commit:REV, path:REV:PATH, pr:NUMBER@REV or, in an answer, issue:NUMBER.

    \b
    review REF      path, commit or pr
    run-qa REF      commit or pr
    fetch, sync     path or commit; from leads and humans
    halt            stop at a safe point and commit; from leads and humans
    ack, nack       with --reply-to; nack may have a REF
    done, blocked   with --reply-to and a REF

    \b
    ensemble ping review commit:HEAD --to bob
    ensemble ping done commit:HEAD --reply-to msg_3f9c
    """
    if verb in pings.VERBS and verb not in pings.REPLIES and not to:
        raise UsageError(f"{verb} needs recipients", "name them with --to")
    result = session.ledger.ping(verb, reference, to=to, reply_to=reply_to, dry_run=dry_run)
    first = result.copies[0]
    if verb in pings.REPLIES and not dry_run:
        _report(session, verb, list(result.copies), "")
        return
    record = shapes.sent(result.copies)
    if verb in pings.REPLIES:
        record = {"to": first.sender, "verb": verb, "replyTo": first.id}
    what = f"{verb} {record.get('reference', '')}".strip()
    if dry_run:
        record.pop("messageId", None)
        session.emit(
            lambda: record | {"dryRun": True}, lambda: f"would ping {record['to']}: {what}"
        )
    else:
        session.emit(lambda: record, lambda: f"pinged {record['to']}: {result.id} ({what})")


@command()
@click.option("--open", "open_only", is_flag=True, help="Only requests that are still open.")
@click.option("--mine", is_flag=True, help="Only the open requests to you.")
@limit_option(50)
def messages(session: Session, open_only: bool, mine: bool, limit: int) -> None:
    """List everyone's latest messages with their state, oldest first."""
    ledger = session.ledger
    rows, omitted = ledger.messages(
        open_only=open_only, to=ledger.whoami().name if mine else "", limit=limit
    )
    pairs, now = list(zip(rows, ledger.waiting_on(rows), strict=True)), ledger.now()
    session.emit(
        lambda: [shapes.message(*pair) for pair in pairs],
        lambda: "\n".join(prose.summary(*pair, now) for pair in pairs),
    )
    session.left_out(omitted, "message")


@command()
@click.argument("message_id", metavar="ID")
def show(session: Session, message_id: str) -> None:
    """Show a message with its replies, questions and notes."""
    ledger = session.ledger
    thread = ledger.thread(message_id)
    pairs = list(zip(thread.messages, ledger.waiting_on(thread.messages), strict=True))
    session.emit(
        lambda: {
            "messageId": thread.id,
            "messages": [shapes.message(*pair) for pair in pairs],
            "notes": list(map(shapes.note, thread.notes)),
        },
        lambda: prose.thread(thread, [prose.status(*pair, ledger.now()) for pair in pairs]),
    )
