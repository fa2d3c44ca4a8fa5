"""`conflicts`."""

import click

from ensemble_git.cli.session import ROWS, Session, command


@command()
@click.option(
    "--limit",
    type=ROWS,
    default=20,
    metavar="N",
    help="The most pairs, and files of each kind in a pair; 0 is all. Default: 20.",
)
def conflicts(session: Session, limit: int) -> int:
    """Forecast merge conflicts between worktrees.

    Each is merged with each other and with the base branch, uncommitted and untracked work
    included. A `conflict` would stop `git merge`; an `overlap` is a file that both sides changed
    and that still merges. Nothing in the repository is changed. Exits 1 on a conflict.

    \b
    ensemble conflicts
    ensemble conflicts --json --limit 0
    """
    from ensemble_git.present import forecast

    outlook = session.ledger.conflicts()
    session.emit(lambda: forecast.shape(outlook, limit), lambda: forecast.prose(outlook, limit))
    session.left_out(len(outlook.pairs[limit:]) if limit else 0, "pair")
    return 0 if outlook.clear else 1
