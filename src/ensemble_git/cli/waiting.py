"""`pending` and `wait`."""

import contextlib

import click

from ensemble_git.cli.mail import warn_of_typo
from ensemble_git.cli.session import Session, command, timeout_option
from ensemble_git.errors import EnsembleError, NothingPending, TimedOut
from ensemble_git.present import prose, shapes
from ensemble_git.rules import wake


@command()
def pending(session: Session) -> int:
    """Say in one sentence what waits for you, or exit 3. Marks nothing."""
    ledger = session.ledger
    items, me = ledger.pending(), ledger.whoami().name
    notice, counts = wake.notice(items, me), wake.tally(items)
    session.emit(lambda: {"agent": me, "notice": notice, "counts": counts}, lambda: notice)
    # So that the next call can be answered from the view.
    with contextlib.suppress(EnsembleError):
        ledger.store.refresh_view(timeout=0)
    return 0 if items else NothingPending.exit_code


@command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@timeout_option
def wait(session: Session, ids: tuple[str, ...], timeout: float | None) -> int:
    """Block until something new needs you, or until requests settle.

    With ids, the exit code is 1 if any was not done.

    \b
    ensemble wait --timeout 600
    ensemble wait msg_3f9c msg_77ab
    """
    if ids:
        return report_outcomes(session, ids, timeout)
    warn_of_typo(session)
    notice = session.ledger.wait(timeout)
    session.emit(lambda: {"agent": session.ledger.whoami().name, "notice": notice}, lambda: notice)
    return 0


def report_outcomes(session: Session, ids: tuple[str, ...], timeout: float | None) -> int:
    ledger = session.ledger
    try:
        settled = ledger.wait_for(*ids, timeout=timeout)
    except TimedOut as error:
        hint = f"go on waiting with `ensemble wait {' '.join(ids)}`"
        raise TimedOut(error.message, hint, ids=ids) from None
    replies = dict.fromkeys(act.reply for copy in settled for act in copy.acts if act.reply)
    answers = [ledger.message(reply)[0] for reply in replies]
    session.emit(
        lambda: [
            shapes.message(copy)
            | {"replies": [shapes.sent([a]) for a in answers if a.reply_to == copy.id]}
            for copy in settled
        ],
        lambda: "\n\n".join(prose.outcome(copy, answers, ledger.now()) for copy in settled),
    )
    ledger.mark_answers(settled)
    return int(any(copy.status != "done" for copy in settled))
