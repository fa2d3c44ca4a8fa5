"""`init`, `path` and `completion`."""

import click

from ensemble_git.cli.session import Session, command
from ensemble_git.rules import layout


@command(agent_help="Bind this name to this worktree.")
@click.option("--remote", default="", metavar="NAME", help="Share the ledger through this remote.")
def init(session: Session, remote: str) -> None:
    """Start the ledger in this repository. Safe to repeat.

    \b
    ensemble init
    ensemble init --agent alice
    """
    ledger = session.ledger
    started = ledger.init(bind=session.agent is not None, remote=remote)
    ref, agent = ledger.store.ref, ledger.whoami().name
    session.emit(
        lambda: {
            "root": ledger.root,
            "ref": ref,
            "agent": agent,
            "created": started,
            "version": layout.FORMAT,
        },
        lambda: f"{'initialized' if started else 'already initialized'} {ref} (agent: {agent})",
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
