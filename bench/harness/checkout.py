"""A real checkout, and commands run in it."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ensemble_git import Ledger

Word = str | Path
# A child's peak memory starts at its parent's, so a small process has to start it.
_PEAK = """import os, sys
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(child, 0)
print("\\n", usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))"""


class Checkout:
    def __init__(self, path: Path, env: Mapping[str, str] | None = None) -> None:
        self.path = path
        self.env = env

    def run(self, *command: Word, codes: tuple[int, ...] = (0,), stdin: str = "") -> str:
        """The command's output. Any other exit code is an error: a failure is never timed."""
        done = subprocess.run(
            command,
            cwd=self.path,
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode not in codes:
            raise RuntimeError(f"{command[:6]}: exit {done.returncode}: {done.stderr[-2000:]}")
        return done.stdout

    def command(
        self, *command: Word, codes: tuple[int, ...] = (0,), stdin: str = ""
    ) -> Callable[[], str]:
        """`run`, put off for `Bench.time`."""
        return partial(self.run, *command, codes=codes, stdin=stdin)

    def weigh(self, *command: Word, codes: tuple[int, ...] = (0,)) -> tuple[str, float]:
        """As `run`, with the command's peak of memory in MB."""
        printed = self.run(sys.executable, "-S", "-c", _PEAK, *command, codes=codes)
        output, _, peak = printed.rpartition(" ")
        return output, int(peak) / 1e6

    def start(self, *command: Word, **options: Any) -> "subprocess.Popen[str]":
        """In the background, with a pipe for its output."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE} | options
        return subprocess.Popen(command, cwd=self.path, env=self.env, text=True, **options)

    def git(self, *arguments: Word, stdin: str = "") -> str:
        return self.run("git", *arguments, stdin=stdin).strip()

    def ledger(self, agent: str | None = None) -> "Ledger":
        from ensemble_git import Ledger  # the Python that starts a run need not have it

        return Ledger.open(self.path, agent=agent, warn=lambda _: None)

    def worktree(self, name: str) -> "Checkout":
        """A linked worktree beside this one, on a branch of the same name."""
        self.git("worktree", "add", "--quiet", "-b", name, self.path.parent / name)
        return Checkout(self.path.parent / name, self.env)

    def write(self, files: Mapping[str, str]) -> None:
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(content)

    def commit(self, files: Mapping[str, str], message: str = "Change files") -> None:
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", message)
