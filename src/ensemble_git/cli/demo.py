"""`demo`."""

import shlex
import sys
from functools import partial

import click

from ensemble_git.cli.session import Session, colour, command
from ensemble_git.demo import AGENTS, MAIN, Stage, Step, tell


@command()
@click.option(
    "--dir", "directory", metavar="DIR", help="A new or empty directory. Default: a temporary one."
)
def demo(session: Session, directory: str | None) -> None:
    """Watch three agents work in a scratch repository.

    It runs the real commands, and leaves the repository for you to look around in.

    \b
    ensemble demo
    ensemble demo --dir ~/ensemble-demo
    """
    scenes: set[str] = set()

    def show(step: Step) -> None:
        if session.as_json:
            return
        if step.scene not in scenes:
            _say(session, "\n" * bool(scenes) + f"# {step.scene}", "cyan")
            scenes.add(step.scene)
        _say(session, f"{step.worktree}$ {step.command}", "green")
        session.write(step.output)
        if step.exit_code:
            _say(session, f"(exit {step.exit_code})", "red")

    stage = Stage(directory, show)
    tell(stage)
    root = str(stage.directory / MAIN)
    session.emit(
        lambda: {
            "directory": str(stage.directory),
            "root": root,
            "worktrees": {agent: str(stage.directory / agent) for agent in AGENTS},
            "steps": list(map(_record, stage.steps)),
        },
        lambda: (
            f"\n# Look around, and delete {stage.directory} when you are done.\n"
            f"cd {shlex.quote(root)}\n"
            "ensemble overview\n"
            "ensemble why src/auth/login.py\n"
            "git log --stat ensemble\n"
            "cd ../bob && ensemble inbox"
        ),
    )


def _record(step: Step) -> dict[str, object]:
    return {
        "worktree": step.worktree,
        "command": step.command,
        "output": step.output,
        "exit": step.exit_code,
    }


def _say(session: Session, words: str, tint: str) -> None:
    session.write(words, partial(colour, name=tint, stream=sys.stdout))
