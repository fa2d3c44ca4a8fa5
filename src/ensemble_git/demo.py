"""The story that `ensemble demo` tells: real commands, with their real answers."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ensemble_git.errors import InvalidInput, LedgerUnavailable
from ensemble_git.rules.text import excerpt

MAIN = "project"
AGENTS = ("alice", "bob", "carol")
_LOGIN = "src/auth/login.py"
_FILES = {
    "README.md": "# Shop\n",
    "docs/login.md": "# Logging in\n",
    "src/app.py": "from auth import login\n",
    _LOGIN: "ATTEMPTS = None\n",
    "src/auth/tokens.py": "LIFETIME = 3600\n",
}
# All that the commands inherit, so that no agent's variable or git setting changes the story.
_INHERITED = ("HOME", "LANG", "LC_ALL", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONUSERBASE")


class Step(NamedTuple):
    """A command that was run. `scene` is the sentence that it comes under."""

    scene: str
    worktree: str
    command: str
    output: str
    exit_code: int


class Stage:
    """A scratch directory, in which commands are run and then shown."""

    def __init__(self, directory: str | None, show: Callable[[Step], None]) -> None:
        self.directory = _empty_directory(directory)
        self.scene = ""
        self.steps: list[Step] = []
        self._show = show

    def run(self, worktree: str, *command: str, expect: int = 0) -> str:
        program = [sys.executable, "-P", "-m", "ensemble_git"] if command[0] != "git" else ["git"]
        try:
            done = subprocess.run(
                [*program, *command[1:]],
                cwd=self.directory / worktree,
                env=_environment(worktree),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                check=False,
            )
        except FileNotFoundError:
            raise LedgerUnavailable("git is not on the PATH", "install git 2.39 or later") from None
        output = done.stdout.decode(errors="replace").rstrip("\n")
        if done.returncode != expect:
            raise LedgerUnavailable(
                f"`{shlex.join(command)}` exited with {done.returncode}: {excerpt(output, 300)}",
                f"run `ensemble doctor` in {self.directory / worktree}",
            )
        if self.scene:
            self.steps.append(Step(self.scene, worktree, shlex.join(command), output, expect))
            self._show(self.steps[-1])
        return output

    def write(self, worktree: str, files: dict[str, str]) -> None:
        for name, content in files.items():
            path = self.directory / worktree / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)


def tell(stage: Stage) -> None:
    _set_up(stage)
    run = stage.run

    stage.scene = "One repository, and a worktree each for the agents alice, bob and carol."
    run(MAIN, "ensemble", "init")
    run("bob", "ensemble", "note", "Logins need a limit on attempts")

    stage.scene = "alice claims a directory, so bob is refused a file in it."
    run("alice", "ensemble", "claim", "src/auth/", "--reason", "rework token refresh")
    run("bob", "ensemble", "claim", _LOGIN, expect=1)

    stage.scene = "bob edits the file anyway, and the check catches it."
    stage.write("bob", {_LOGIN: "ATTEMPTS = 5\n"})
    run("bob", "git", "add", _LOGIN)
    run("bob", "ensemble", "check", "--staged", expect=1)

    stage.scene = "alice hands the work to bob, and the claim with it."
    sent = run("alice", "ensemble", "send", "bob", "Limit login attempts", "--claim", "src/auth/")
    request = re.findall(r"msg_\w+", sent)[0]
    run("bob", "ensemble", "inbox")
    run("bob", "ensemble", "ack", request)

    stage.scene = "Now the same check passes, and bob finishes."
    run("bob", "ensemble", "check", "--staged")
    run("bob", "git", "commit", "--quiet", "-m", "Limit login attempts")
    run("bob", "ensemble", "done", request, "five attempts, then a pause")
    run("bob", "ensemble", "release", "--all")

    stage.scene = "carol starts on the docs, and has a question."
    run("carol", "ensemble", "claim", "docs/", "--reason", "describe the limit")
    run("carol", "ensemble", "send", "bob", "How long is the pause?", "--type", "question")

    stage.scene = "Each of those steps is a commit on the branch `ensemble`."
    run(MAIN, "git", "log", "--oneline", "ensemble")


def _set_up(stage: Stage) -> None:
    stage.write(MAIN, _FILES)
    stage.run(MAIN, "git", "init", "--quiet", "--initial-branch=main")
    stage.run(MAIN, "git", "add", ".")
    stage.run(MAIN, "git", "commit", "--quiet", "-m", "Start the shop")
    for agent in AGENTS:
        stage.run(MAIN, "git", "worktree", "add", "--quiet", "-b", f"{agent}-work", f"../{agent}")


def _empty_directory(wanted: str | None) -> Path:
    hint = "name a new or empty directory, or leave --dir out"
    try:
        directory = Path(wanted or tempfile.mkdtemp(prefix="ensemble-demo-")).resolve()
        directory.mkdir(parents=True, exist_ok=True)
        if any(directory.iterdir()):
            raise InvalidInput(f"{directory} is not empty", hint)
        (directory / MAIN).mkdir()
    except OSError as error:
        raise InvalidInput(f"cannot use {error.filename}: {error.strerror}", hint) from None
    return directory


def _environment(worktree: str) -> dict[str, str]:
    name = "owner" if worktree == MAIN else worktree
    return {key: os.environ[key] for key in _INHERITED if key in os.environ} | {
        # The git hooks look for `ensemble` here.
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]),
        "USER": "owner",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "XDG_CONFIG_HOME": os.devnull,
        **{f"GIT_{role}_NAME": name for role in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{role}_EMAIL": f"{name}@example.invalid" for role in ("AUTHOR", "COMMITTER")},
    }
