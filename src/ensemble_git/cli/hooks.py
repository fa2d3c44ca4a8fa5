"""`hooks`: installing the git hooks, and the command that they call."""

import os

import click

from ensemble_git.cli.session import CONTEXT, Session, command, common_options, input_rows
from ensemble_git.errors import Conflict, UsageError
from ensemble_git.ledger import Ledger
from ensemble_git.ledger.githooks import Update
from ensemble_git.present import verdicts
from ensemble_git.project import changes, hooklines
from ensemble_git.rules import text
from ensemble_git.rules.guard import Verdict
from ensemble_git.store import glance

_MOST_LINES = 10
# A line of git's input. What is pushed may be spelled with spaces, as in `main@{1 day ago}`.
_PUSH = r"(.+) ([0-9a-f]{40}) ([^ ]+) ([0-9a-f]{40})"
_MOVE = r"([0-9a-f]{40}|ref:[^ ]+) ([0-9a-f]{40}|ref:[^ ]+) ([^ ]+)"


@click.group(context_settings=CONTEXT, params=common_options(), invoke_without_command=True)
@click.pass_context
def hooks(ctx: click.Context) -> None:
    """Install, remove or inspect the git hooks that guard claims.

    \b
    ensemble hooks install
    ensemble hooks status
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(status)


@command(group=hooks)
def install(session: Session) -> None:
    """Install the hooks beside those that are there. Safe to repeat.

    Only the git directory is written to. Where that is not enough, as with husky, this prints
    the line to add.
    """
    from ensemble_git.present import hooks as present

    found = session.ledger.install_hooks()
    session.emit(
        lambda: {"hooks": list(map(present.shape, found))},
        lambda: "\n".join(present.after_install(found)),
    )


@command(group=hooks)
def uninstall(session: Session) -> None:
    """Remove the hooks, and put back those that were there before."""
    from ensemble_git.present import hooks as present

    removed, left = session.ledger.uninstall_hooks(), session.ledger.hooks()
    session.emit(
        lambda: {"removed": removed, "hooks": list(map(present.shape, left))},
        lambda: "\n".join(present.after_uninstall(removed, left)),
    )


@command(group=hooks)
def status(session: Session) -> None:
    """Show whether git runs each hook in this worktree."""
    from ensemble_git.present import hooks as present

    found = session.ledger.hooks()
    session.emit(
        lambda: {"hooks": list(map(present.shape, found))},
        lambda: "\n".join(present.status(found)),
    )


@command(group=hooks)
@click.argument("name", type=click.Choice(hooklines.NAMES), metavar="HOOK")
@click.argument("arguments", nargs=-1, metavar="[ARGUMENT]...")
def run(session: Session, name: str, arguments: tuple[str, ...]) -> None:
    """Do what a hook does, given git's arguments and input. For other hook managers.

    \b
    ensemble hooks run pre-commit
    ensemble hooks run pre-push "$@"
    """
    # A hook guards the repository that git runs it in, whichever ENSEMBLE_ROOT names.
    ledger, verdict = Ledger.open(session.root, agent=session.agent, warn=session.warn), Verdict(0)
    if name == "reference-transaction":
        if arguments[:1] == ("prepared",):
            ledger.guard_refs(Update(ref, old, new) for old, new, ref in input_rows(_MOVE))
    elif name == "pre-push":
        verdict = ledger.guard_push(*_push(arguments))
    elif os.getcwd() != glance.directory(ledger.here.common):
        verdict = ledger.guard_commit()
    _answer(session, verdict, ledger.now())


def _push(arguments: tuple[str, ...]) -> tuple[str, list[Update]]:
    if arguments:
        return arguments[0], [
            Update(ref, old, new, source) for source, new, ref, old in input_rows(_PUSH)
        ]
    # The pre-commit framework keeps git's input, and describes one of the refs in variables.
    names = ("REMOTE_NAME", "REMOTE_BRANCH", "LOCAL_BRANCH", "FROM_REF", "TO_REF")
    remote, ref, source, old, new = (os.environ.get(f"PRE_COMMIT_{name}", "") for name in names)
    if not (remote and ref and source):
        raise UsageError("pre-push needs the remote's name", 'pass git\'s arguments on, as "$@"')
    return remote, [Update(ref, old or changes.NO_OBJECT, new or source, source)]


def _answer(session: Session, verdict: Verdict, now: str) -> None:
    for hit in verdict.warned[:_MOST_LINES]:
        session.warn(hit.sentence(now))
    session.left_out(max(0, len(verdict.warned) - _MOST_LINES), "warning", "`ensemble claims`")
    if verdict.clear:
        session.emit(lambda: verdicts.shape(verdict), str)
        return
    *others, last = [hit.sentence(now) for hit in verdict.blocked[:_MOST_LINES]]
    for sentence in () if session.as_json else others:
        session.fail(Conflict(sentence))
    if (omitted := len(verdict.blocked) - _MOST_LINES) > 0:
        last += f"; and {text.count(omitted, 'more conflict')}"
    # git runs a hook at the top of the worktree, and the user may be further down.
    hint = verdicts.hint(verdict, os.environ.get("GIT_PREFIX", ""))
    raise Conflict(last, hint, **verdicts.shape(verdict))
