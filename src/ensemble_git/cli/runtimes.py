"""`setup`, `guide`, `hook` and `wake`."""

import os

import click

from ensemble_git.cli.session import Session, command, timeout_option
from ensemble_git.errors import NoLedger, TimedOut

_RUNTIME = click.Choice(("claude", "codex", "pi"), case_sensitive=False)


@command()
@click.argument("runtime", type=_RUNTIME)
@click.option("--remove", is_flag=True, help="Take out what this put in, and nothing else.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
def setup(session: Session, runtime: str, remove: bool, dry_run: bool) -> None:
    """Wire in Claude Code, Codex or Pi: hooks, MCP server and skill.

    Your other settings stay, and it is safe to repeat. `ensemble doctor` says whether each
    piece will run.

    \b
    ensemble setup claude
    ensemble setup codex --dry-run
    ensemble setup pi --remove
    """
    from ensemble_git.present import prose
    from ensemble_git.runtimes import wiring

    ledger, which = session.ledger, wiring.runtime(runtime)
    changes, left = wiring.setup(runtime, ledger.here, os.environ, remove=remove, dry_run=dry_run)
    try:
        if not remove:
            ledger.tip()
    except NoLedger:
        left.insert(0, "this repository has no ledger yet; run `ensemble init`")
    changed = any(change.action != "unchanged" for change in changes)
    if changed and not dry_run:
        left.append(f"restart any {which.TITLE} session that is running")
    reach = which.reach(ledger.here)
    state = "unwired" if remove else "wired in"
    verb = "would be" if dry_run and changed else "is now" if changed else "is already"
    rows = [(change.piece, change.action, change.path) for change in changes]
    lines = [
        f"{which.TITLE} {verb} {state}, for {reach}.",
        prose.table(("PIECE", "WOULD BE" if dry_run else "WAS", "IN"), rows),
        *["Left for you:"] * bool(left),
        *(f"- {line}" for line in left),
    ]
    fields = {"runtime": runtime, "removed": remove, "dryRun": dry_run, "reach": reach}
    session.emit(
        lambda: fields | {"changes": [c._asdict() for c in changes], "leftForUser": left},
        lambda: "\n".join(lines),
    )


@command()
def guide(session: Session) -> None:
    """Print the instructions that an agent needs, for its AGENTS.md.

    \b
    ensemble guide >> AGENTS.md
    """
    from ensemble_git.runtimes.guide import GUIDE

    session.emit(lambda: {"guide": GUIDE}, lambda: GUIDE)


@command()
@click.argument("runtime", type=_RUNTIME)
@click.option("--wake", is_flag=True, help="Wait beside an idle session, and wake it for mail.")
def hook(session: Session, runtime: str, wake: bool) -> int:
    """Answer a runtime's hook, whose JSON is on stdin. `setup` installs this."""
    from ensemble_git.runtimes import hook

    return hook.run(runtime, wake, session.agent or "", session.root or "")


@command(agent_help="Whose mail to watch.")
@click.option("--tmux", "target", required=True, metavar="PANE", help="The pane, such as %3.")
@click.option("--once", is_flag=True, help="End after the first wake.")
@timeout_option
def wake(session: Session, target: str, once: bool, timeout: float | None) -> None:
    """Type a notice into an agent's tmux pane whenever mail needs it.

    The notice is a shell comment, and holds no message text. Exit 5 when the pane is gone.

    \b
    ensemble wake --tmux %3 --agent bob
    """
    from ensemble_git.runtimes import tmux

    ledger, pane, woke = session.ledger, tmux.Pane(target), False
    fields = {"agent": ledger.whoami().name, "pane": pane.id}
    try:
        for notice in tmux.wakes(ledger, pane, timeout):
            session.write(session.json(fields | {"notice": notice}) if session.as_json else notice)
            woke = True
            if once:
                break
    except TimedOut:
        if not woke:
            raise
