"""`overview` and `status`."""

from ensemble_git.cli.agents import table
from ensemble_git.cli.history import line
from ensemble_git.cli.session import Session, at_option, command, limit_option
from ensemble_git.ledger import Ledger
from ensemble_git.present import prose, shapes
from ensemble_git.rules import layout, text

_MOST_NAMES = 20
_TABLE_ROWS = 100


@command()
def status(session: Session) -> None:
    """Show agents and claims: tables on a terminal, JSON otherwise."""
    ledger = session.ledger.snapshot()
    session.as_json |= not session.is_terminal
    agents, now = ledger.agents(), ledger.now()
    claims, omitted = ledger.claims(limit=0 if session.as_json else _TABLE_ROWS)
    session.emit(
        lambda: {
            "root": ledger.root,
            "version": layout.FORMAT,
            "agents": list(map(shapes.presence, agents)),
            "worktrees": shapes.claims_by_path(claims),
        },
        lambda: f"{table(ledger, agents)}\n\n{prose.claims(claims, now)}",
    )
    session.left_out(omitted, "claim", "--json")


@command()
@limit_option(10)
@at_option
def overview(session: Session, limit: int, at: str | None) -> None:
    """Show agents, claims, open requests and recent events.

    \b
    ensemble overview --at 2h
    """
    ledger = session.ledger_at(at).snapshot()
    session.emit(lambda: _data(ledger, limit), lambda: _words(ledger, limit))


def _data(ledger: Ledger, limit: int) -> shapes.Json:
    agents = list(map(shapes.presence, ledger.agents()))
    requests, omitted = ledger.messages(open_only=True, limit=limit)
    return {
        "root": ledger.root,
        "version": layout.FORMAT,
        "agents": agents,
        **{kind: [row for row in agents if row[kind]] for kind in ("pending", "unread", "stale")},
        "claims": list(map(shapes.claim, ledger.claims().rows)),
        "queue": list(map(shapes.waiter, ledger.queue())),
        "openMessages": list(map(shapes.message, requests, ledger.waiting_on(requests))),
        "openMessagesOmitted": omitted,
        "recent": [shapes.timeline_row(e, ledger.root) for e in ledger.audit(limit=limit).rows],
    }


def _words(ledger: Ledger, limit: int) -> str:
    agents, now = ledger.agents(dated=False), ledger.now()
    claims, more_claims = ledger.claims(limit=limit)
    requests, more_requests = ledger.messages(open_only=True, limit=limit)
    pairs = zip(requests, ledger.waiting_on(requests), strict=True)
    lines = [
        f"root: {ledger.root}",
        f"version: {layout.FORMAT}",
        _names(
            "agents", [f"{a.agent.name}({a.retained} total, {a.unread} unread)" for a in agents]
        ),
        _names("unread", [row.agent.name for row in agents if row.unread]),
        _names("retained", [row.agent.name for row in agents if row.retained > row.unread]),
        *_section("claims", [f"{claim.holder}: {claim.path}" for claim in claims], more_claims),
        *_section("open messages", [prose.summary(*pair, now) for pair in pairs], more_requests),
        "recent:",
        *(f"  - {line(event)}" for event in ledger.audit(limit=limit).rows),
    ]
    return "\n".join(lines)


def _names(title: str, names: list[str]) -> str:
    return f"{title}: {text.listing(names, _MOST_NAMES) or 'none'}"


def _section(title: str, rows: list[str], omitted: int | None) -> list[str]:
    rest = [f"  ({omitted} more)"] if omitted else []
    return [f"{title}: {len(rows) + (omitted or 0)}", *(f"  - {row}" for row in rows), *rest]
