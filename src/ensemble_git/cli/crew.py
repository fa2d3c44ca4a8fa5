"""`crew`."""

import os
from collections.abc import Callable
from typing import Any

import click

from ensemble_git.cli.session import Session, body_of, command, common_options, limit_option
from ensemble_git.crew import reports
from ensemble_git.crew.crew import Crew
from ensemble_git.crew.panes import PLACES
from ensemble_git.crew.starting import Order
from ensemble_git.errors import InvalidInput, UsageError
from ensemble_git.ledger.pages import last
from ensemble_git.rules import text
from ensemble_git.runtimes import wiring


def _option(*names: str, metavar: str, help: str, **more: Any) -> Callable[[Any], Any]:
    return click.option(*names, metavar=metavar, help=help, **more)


_claim_option = _option(
    "--claim", "claims", multiple=True, metavar="PATH", help="Give it this claim. May be repeated."
)
_timeout_option = _option(
    "--due",
    "--timeout",
    "timeout",
    metavar="DURATION",
    help="The request's time. Default: the setting crew_timeout.",
)


def _place_option(default: str) -> Callable[[Any], Any]:
    explanation = f"Where it runs. Default: {default}."
    return click.option("--in", "place", type=click.Choice(list(PLACES)), help=explanation)


@click.group(params=common_options(), invoke_without_command=True)
@click.pass_context
def crew(ctx: click.Context) -> None:
    """Start agents in worktrees of their own, and give them work.

    \b
    ensemble crew spawn scout --task "Where are tokens refreshed?"
    ensemble wait msg_3f9c
    ensemble crew close scout
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(status)


@command("roles", crew)
def roles(session: Session) -> None:
    """List the definitions: yours, then the project's, then the bundled ones."""
    entries, skipped = Crew(session.ledger).roles()
    for path, reason in skipped:
        session.warn(f"skipped {path}: {reason}")
    for found in (entry.definition for entry in entries if entry.definition.unknown):
        session.warn(found.remark)
    session.emit(lambda: list(map(reports.role_shape, entries)), lambda: reports.roles(entries))


@command("approve", crew)
@click.argument("role")
@click.option("--yes", is_flag=True, help="You have read it: do not ask.")
def approve(session: Session, role: str, yes: bool) -> None:
    """Read a definition that comes with the repository, and let it run.

    The approval is for this content in this clone. An agent cannot give it.
    """
    members = Crew(session.ledger)
    entry = members.to_approve(role)
    if not entry.approved and not yes:
        click.echo(text.visible(f"{entry.definition.path}:\n\n{entry.definition.source}"), err=True)
        if not os.isatty(0):
            raise InvalidInput("there is no terminal to ask in", "run this in a terminal")
        if not click.confirm("Let this definition run?", err=True):
            raise InvalidInput(f"{role} was not approved")
    members.approve(entry)
    shape = reports.role_shape(entry._replace(approved=True))
    session.emit(lambda: shape, lambda: f"approved {entry.definition.path}")


@command("spawn", crew)
@click.argument("role")
@_option("--name", metavar="NAME", help="Its name. Default: the role's, numbered if taken.")
@click.option(
    "--runtime", type=click.Choice(wiring.NAMES), help="Default: the role's, or one you have."
)
@_place_option("the multiplexer that you are in, or headless")
@_option("--model", metavar="MODEL", help="Default: the role's, or the runtime's.")
@_option("--base", metavar="REV", help="Start its branch here. Default: HEAD.")
@_option("--cwd", metavar="DIR", help="Work in this checkout, and make no worktree.")
@_option("--task", metavar="TEXT", help="Its first request; `-` reads stdin.")
@_claim_option
@_timeout_option
@_option("--allow", multiple=True, metavar="RULE", help="A permission rule for Claude Code.")
@click.option(
    "--bypass-permissions", is_flag=True, help="Turn off the runtime's checks and sandbox."
)
def spawn(session: Session, task: str | None, **options: Any) -> None:
    """Make a worktree and branch, and start an agent there.

    ROLE is a name from `crew roles`, a definition's file, or a folder with _agent/agreement.md.

    \b
    ensemble crew spawn scout --task "Where are tokens refreshed?"
    ensemble crew spawn worker --runtime codex --in tmux --claim src/auth/ --task - < plan.md
    ensemble crew spawn worker --runtime claude --allow "Bash(pytest *)"
    ensemble crew spawn reviewer --base crew/worker
    """
    given = {name: value for name, value in options.items() if value is not None}
    order = Order(task=None if task is None else body_of([task]), **given)
    result = Crew(session.ledger).spawn(order)
    session.emit(lambda: reports.started_shape(result), lambda: reports.started(result, "started"))


@command("delegate", crew)
@click.argument("name")
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@_claim_option
@_timeout_option
def delegate(
    session: Session,
    name: str,
    words: tuple[str, ...],
    claims: tuple[str, ...],
    timeout: str | None,
) -> None:
    """Give a member a request, and print its id at once.

    \b
    ensemble wait "$(ensemble crew delegate scout "Who calls refresh()?")"
    """
    request = Crew(session.ledger).delegate(name, body_of(words), claims, timeout or "")
    session.emit(lambda: {"to": name, "messageId": request}, lambda: request)


@command("status", crew)
@click.argument("name", required=False, default="")
@limit_option(50)
def status(session: Session, name: str, limit: int) -> None:
    """Show each member's process, and apart from that its requests."""
    found = Crew(session.ledger).status(name)
    rows, omitted = last(sorted(found, key=lambda row: not row.member.closed), limit)
    session.emit(lambda: list(map(reports.status_shape, rows)), lambda: reports.status(rows))
    session.left_out(omitted, "member")


@command("read", crew)
@click.argument("name")
@_option("--lines", type=click.IntRange(1, 10_000), default=40, metavar="N", help="Default: 40.")
def read(session: Session, name: str, lines: int) -> None:
    """Show the end of a member's screen, or of its log."""
    rows, omitted = Crew(session.ledger).read(name, lines)
    shape = {"name": name, "lines": rows, "truncated": bool(omitted)}
    session.emit(lambda: shape, lambda: "\n".join(rows))
    session.left_out(None if omitted else 0, "line", "--lines 10000")


@command("interrupt", crew)
@click.argument("name")
def interrupt(session: Session, name: str) -> None:
    """Stop a member's turn. Its requests stay open; new mail or `resume` sets it going."""
    member = Crew(session.ledger).interrupt(name)
    session.emit(lambda: reports.member_shape(member), lambda: f"interrupted {member.name}")


@command("conversations", crew)
@click.argument("name")
def conversations(session: Session, name: str) -> None:
    """List the conversations that a member can resume."""
    members = Crew(session.ledger)
    found, member = members.conversations(name), members.roster.get(name)
    session.emit(
        lambda: [reports.conversation_shape(member, *pair) for pair in found],
        lambda: reports.conversations(member, found, session.ledger.now()),
    )


@command("resume", crew)
@click.argument("name")
@_option("--conversation", metavar="ID", help="This one, and not the last. Its start will do.")
@click.option("--fresh", is_flag=True, help="Begin a new conversation.")
@_place_option("where it ran")
def resume(
    session: Session, name: str, conversation: str | None, fresh: bool, place: str | None
) -> None:
    """Start a member again after it was interrupted, exited or was closed.

    \b
    ensemble crew resume worker
    ensemble crew resume worker --in tmux
    """
    result = Crew(session.ledger).resume(name, conversation or "", fresh=fresh, place=place or "")
    session.emit(lambda: reports.started_shape(result), lambda: reports.started(result, "resumed"))


@command("close", crew)
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "--all", "everyone", is_flag=True, help="Every member; for an agent, those it started."
)
def close(session: Session, names: tuple[str, ...], everyone: bool) -> None:
    """End members, cancel their requests and release their claims.

    A worktree and branch with uncommitted or unmerged work are kept.
    """
    if bool(names) == everyone:
        raise UsageError("give either names or --all", "see the names with `ensemble crew status`")
    results = Crew(session.ledger).close(*names)
    session.emit(lambda: list(map(reports.closed_shape, results)), lambda: reports.closed(results))


@command("prune", crew)
def prune(session: Session) -> None:
    """Forget the members that have ended, unless they have work that is not merged."""
    results = Crew(session.ledger).prune()
    session.emit(
        lambda: list(map(reports.closed_shape, results)), lambda: reports.closed(results, "pruned")
    )
