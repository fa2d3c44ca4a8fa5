"""`check`."""

import click

from ensemble_git.cli.session import Session, command
from ensemble_git.errors import UsageError
from ensemble_git.present import shapes
from ensemble_git.rules import text
from ensemble_git.rules.guard import Hit

_MOST_LINES = 50


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--staged", is_flag=True, help="Check what the next commit changes.")
@click.option("--base", metavar="REV", help="Check what has changed since the merge base with REV.")
@click.option("--head", metavar="REV", help="The change to check against --base. Default: HEAD.")
def check(
    session: Session, paths: tuple[str, ...], staged: bool, base: str | None, head: str | None
) -> int:
    """Exit 1 if another agent's claim covers a changed path.

    Exit 0 means clear, and 6 that the check could not be made.

    \b
    ensemble check src/app.py
    ensemble check --staged
    ensemble check --base origin/main
    """
    if bool(paths) + staged + (base is not None) != 1 or (head and base is None):
        raise UsageError("give paths, or --staged, or --base REV", "see `ensemble check --help`")
    ledger = session.ledger
    if base is not None:
        verdict = ledger.check_branch(base, head or "HEAD")
    else:
        verdict = ledger.check_staged() if staged else ledger.check(*paths)
    for hit in verdict.warned[:_MOST_LINES]:
        session.warn(hit.sentence(ledger.now()))
    lines = [hit.sentence(ledger.now()) for hit in verdict.blocked[:_MOST_LINES]]
    session.emit(
        lambda: {
            "ok": verdict.clear,
            "checked": verdict.checked,
            "conflicts": list(map(_hit, verdict.blocked)),
            "warnings": list(map(_hit, verdict.warned)),
        },
        lambda: "\n".join(lines) or f"clear: {text.count(verdict.checked, 'path')} checked",
    )
    if not session.as_json:
        session.left_out(len(verdict.blocked) - len(lines), "conflict", "--json")
    return 0 if verdict.clear else 1


def _hit(hit: Hit) -> shapes.Json:
    return {"path": hit.path, "agent": hit.claim.holder, "claim": shapes.claim(hit.claim)}
