"""`init`, `path` and `completion`."""

import click

from ensemble_git.cli.meanwhile import meanwhile
from ensemble_git.cli.session import Session, command
from ensemble_git.errors import LedgerUnavailable
from ensemble_git.rules import layout


@command(agent_help="Bind this name to this worktree.")
@click.option("--remote", default="", metavar="NAME", help="Share the ledger through this remote.")
@click.option("--no-hooks", is_flag=True, help="Do not install the git hooks.")
def init(session: Session, remote: str, no_hooks: bool) -> None:
    """Start the ledger in this repository, and install the git hooks. Safe to repeat.

    \b
    ensemble init
    ensemble init --agent alice
    ensemble init --remote origin --no-hooks
    """
    from ensemble_git.present import hooks as present

    ledger = session.ledger
    was_here = bool(ledger.store.branch_tip().commit)
    with meanwhile("syncing"):
        started = ledger.init(bind=session.agent is not None, remote=remote)
    ref, agent, hooks = ledger.store.ref, ledger.whoami().name, []
    try:
        hooks = [] if no_hooks else ledger.install_hooks()
    except LedgerUnavailable as error:
        session.warn(f"the git hooks were not installed: {error.message}")
    summary = f"{'initialized' if started else 'already initialized'} {ref} (agent: {agent})"
    if ledger.remote and not started and not was_here:
        summary = f"adopted {ref} from {ledger.remote} (agent: {agent})"
    elif ledger.remote:
        summary += f", shared through {ledger.remote}"
    session.emit(
        lambda: {
            "root": ledger.root,
            "ref": ref,
            "agent": agent,
            "created": started,
            "remote": ledger.remote or None,
            "version": layout.FORMAT,
            "hooks": list(map(present.shape, hooks)),
        },
        lambda: "\n".join([summary, *present.after_install(hooks)]),
    )


@command()
def path(session: Session) -> None:
    """Print the directory of a read-only checkout of the ledger.

    \b
    grep -r token "$(ensemble path)"
    """
    directory = session.ledger.path()
    session.emit(lambda: {"path": directory}, lambda: directory)


@command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(session: Session, shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    eval "$(ensemble completion bash)"
    ensemble completion fish > ~/.config/fish/completions/ensemble.fish
    """
    from click.shell_completion import get_completion_class

    kind = get_completion_class(shell)
    assert kind is not None
    root = click.get_current_context().find_root().command
    script = kind(root, {}, "ensemble", "_ENSEMBLE_COMPLETE").source()
    session.emit(lambda: {"shell": shell, "script": script}, lambda: script)
