"""`check`."""

import os

import click

from ensemble_git.cli.session import Session, command
from ensemble_git.errors import Conflict, EnsembleError, UsageError
from ensemble_git.present import verdicts
from ensemble_git.rules.guard import Verdict

_HELP = "see `ensemble check --help`"


@command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--staged", is_flag=True, help="Check what the next commit changes.")
@click.option("--base", metavar="REV", help="Check what has changed since the merge base with REV.")
@click.option("--head", metavar="REV", help="The change to check against --base. Default: HEAD.")
@click.option(
    "--branch",
    "branches",
    multiple=True,
    metavar="NAME",
    help="Claims used on this branch are the change's own. Can be repeated. "
    "Default: the branch that GitHub or GitLab names, else the current one.",
)
@click.option("--remote", metavar="NAME", help="Fetch the ledger and missing history from NAME.")
@click.option("--require-claim", is_flag=True, help="Also fail paths that nobody has claimed.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "github"]),
    help="`github` prints annotations, and writes a job summary. Default: text.",
)
def check(
    session: Session,
    paths: tuple[str, ...],
    staged: bool,
    base: str | None,
    head: str | None,
    branches: tuple[str, ...],
    remote: str | None,
    require_claim: bool,
    form: str | None,
) -> int:
    """Exit 1 if another agent's claim covers a changed path.

    Exit 0 means clear, and 6 or 7 that the check could not be made. Shared claims only warn.
    With --base no agent is inferred: a claim is the change's own if it was used on its branch,
    or is held by the agent that --agent names.

    \b
    ensemble check src/app.py
    ensemble check --staged
    ensemble check --base origin/main
    ensemble check --base main --remote origin --format github
    """
    if session.as_json and form not in (None, "json"):
        raise UsageError(f"--json contradicts --format {form}", "give one of them")
    session.as_json |= form == "json"
    if bool(paths) + staged + (base is not None) != 1:
        raise UsageError("give one of: paths, --staged, --base REV", _HELP)
    if base is None and (head is not None or branches or remote is not None):
        raise UsageError("--head, --branch and --remote go with --base", _HELP)
    if "" in (base, head, remote):
        raise UsageError("--base, --head or --remote is empty", "see that its variable is set")
    if "-" in paths:
        raise UsageError("paths are not read from stdin", "give them as arguments, or use --staged")
    try:
        ledger = session.ledger
        if base is not None:
            verdict = ledger.check_branch(
                base,
                head or "HEAD",
                branches=branches,
                remote=remote or "",
                require_claim=require_claim,
            )
        elif staged:
            verdict = ledger.check_staged(require_claim=require_claim)
        else:
            verdict = ledger.check(*paths, require_claim=require_claim)
    except EnsembleError as error:
        if form != "github":
            raise
        session.write(verdicts.annotation("error", f"{error.message}\nhint: {error.hint}"))
        return error.exit_code
    if base is not None and not verdict.checked:
        # A job that has the wrong commit checked out would otherwise pass for ever, unnoticed.
        idle = f"{head or 'HEAD'} changes nothing since {base}; is it the change that you meant?"
        if form == "github":
            session.write(verdicts.annotation("warning", idle))
        else:
            session.warn(idle)
    (_for_github if form == "github" else _report)(session, verdict)
    return 0 if verdict.clear else 1


def _report(session: Session, verdict: Verdict) -> None:
    shown, omitted = verdicts.remarks(verdict, session.ledger.now())
    for remark in shown:
        if remark.level == "warning":
            session.warn(remark.sentence)
    faults = "\n".join(remark.sentence for remark in shown if remark.level == "error")
    session.emit(lambda: verdicts.shape(verdict), lambda: faults or verdicts.headline(verdict))
    if session.as_json:
        return
    session.left_out(omitted, "line", "--json")
    if not verdict.clear:
        directory = os.path.relpath(session.ledger.directory, session.ledger.root)
        hint = verdicts.hint(verdict, directory, session.agent)
        session.fail(Conflict(verdicts.headline(verdict), hint))


def _for_github(session: Session, verdict: Verdict) -> None:
    now = session.ledger.now()
    shown, omitted = verdicts.remarks(verdict, now)
    lines = [verdicts.annotation(remark.level, remark.sentence, remark.path) for remark in shown]
    if not verdict.clear:
        advice = f"in your own checkout, {verdicts.hint(verdict)}; then run this job again"
        lines.append(verdicts.annotation("notice", advice))
    session.write("\n".join([*lines, verdicts.headline(verdict)]))
    session.left_out(omitted, "line", "--format json")
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as file:
                file.write(verdicts.summary(verdict, now))
        except OSError as error:
            session.warn(f"could not write the job summary: {error}")
