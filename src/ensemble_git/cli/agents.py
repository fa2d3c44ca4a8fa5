"""`whoami`, `join`, `agents`, `stale` and `retire`."""

import click

from ensemble_git.cli.session import Session, command, limit_option, secret_option
from ensemble_git.errors import UsageError
from ensemble_git.ledger import Ledger
from ensemble_git.ledger.agents import Presence
from ensemble_git.present import prose, shapes
from ensemble_git.rules import text, times
from ensemble_git.rules.agents import last_active
from ensemble_git.rules.records import ROLES


@command()
def whoami(session: Session) -> None:
    """Show the name that you act under, and where it came from."""
    who = session.ledger.whoami()
    session.emit(
        lambda: {"agent": who.name, "role": who.role, "source": who.source},
        lambda: f"{who.name} ({who.role}), from {who.source}",
    )


@command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), help="Leads and humans may halt and cancel.")
def join(session: Session, name: str, role: str | None) -> None:
    """Bind a name to this worktree.

    \b
    ensemble join alice
    ensemble join sam --role human
    """
    before = session.ledger.whoami().name
    agent = session.ledger.join(name, role or "")
    state = session.ledger.state()
    held, mail = len(state.claims.of(before)), len(state.mail.paths(before))
    if before != agent.name and (held or mail):
        session.warn(
            f"{text.count(held, 'claim')} and {text.count(mail, 'message')} stay with {before}; "
            f"`ensemble join {before}` goes back"
        )
    now = session.ledger.whoami()
    if now.name != agent.name:
        session.warn(f"{now.source} still makes you {now.name} here")
    session.emit(
        lambda: {"agent": agent.name, "role": agent.role},
        lambda: f"joined as {agent.name} ({agent.role})",
    )


@command()
@limit_option(200)
def agents(session: Session, limit: int) -> None:
    """List the agents, with their roles, branches and unread mail."""
    everyone = session.ledger.agents()
    rows = everyone[: limit or None]
    session.emit(lambda: list(map(shapes.presence, rows)), lambda: table(session.ledger, rows))
    session.left_out(len(everyone) - len(rows), "agent")


def table(ledger: Ledger, rows: list[Presence]) -> str:
    def cells(row: Presence) -> tuple[str, ...]:
        agent = row.agent
        active = times.relative(last_active(agent), ledger.now())
        active = "never" if ledger.has_only_received(row) else active
        return agent.name, agent.role, agent.branch, active, str(row.unread), str(row.retained)

    heading = ("AGENT", "ROLE", "BRANCH", "ACTIVE", "UNREAD", "RETAINED")
    return prose.table(heading, list(map(cells, rows)))


@command()
@click.option("--days", type=click.FloatRange(0), default=30, metavar="N", help="Default: 30.")
def stale(session: Session, days: float) -> None:
    """List the agents that have been idle for some days.

    Receiving mail is not activity.
    """
    rows = list(map(shapes.idle, session.ledger.stale(days)))
    lines = [
        f"{row['agent']} — last active {row['lastActiveAt']} ({row['idleDays']}d idle), "
        f"{row['pending']} pending, {text.count(len(row['claims']), 'claim')}"
        for row in rows
    ]
    session.emit(lambda: rows, lambda: "\n".join(lines) or "no stale agents")


@command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "--stale",
    "days",
    type=click.FloatRange(0, min_open=True),
    metavar="DAYS",
    help="Retire all who have been idle this long.",
)
@click.option("--by", metavar="NAME", help="The same as --agent.")
@click.option("--reason", default="", metavar="TEXT", help="Why, for the log.")
@click.option("--dry-run", is_flag=True, help="Only say who would be retired.")
@secret_option
def retire(
    session: Session,
    names: tuple[str, ...],
    days: float | None,
    by: str | None,
    reason: str,
    dry_run: bool,
    allow_secret: bool,
) -> None:
    """Remove agents, free their claims and return their requests.

    Their mail stays in `inbox --history`, and the name can return.

    \b
    ensemble retire codex --reason finished
    ensemble retire --stale 14 --dry-run
    """
    if not names and days is None:
        raise UsageError("there is nobody to retire", "name agents, or use --stale DAYS")
    session.agent = by or session.agent
    ledger = session.ledger
    idle = [row.agent.name for row in ledger.stale(days)] if days else []
    results = ledger.retire(
        *names, *idle, reason=reason, dry_run=dry_run, allow_secret=allow_secret
    )
    targets = [result.agent for result in results]
    if dry_run:
        plan = f"would retire {text.count(len(targets), 'agent')}: {', '.join(targets) or 'none'}"
        session.emit(lambda: {"dryRun": True, "targets": targets}, lambda: plan)
        return
    lines = [
        f"retired {result.agent} ({result.archived} pending archived, "
        f"{text.count(len(result.released), 'claim')} released)"
        for result in results
    ]
    session.emit(
        lambda: list(map(shapes.retired, results)), lambda: "\n".join(lines) or "nothing to retire"
    )
