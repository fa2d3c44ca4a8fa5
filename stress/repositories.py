"""The repositories of a run, and the ordinary git work that goes on in them meanwhile."""

import contextlib
import os
import random
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from stress.clients import ENSEMBLE
from stress.server import serving
from stress.workload import FILES

_CHORES = (
    ("gc", "--quiet"),
    ("pack-refs", "--all"),
    ("worktree", "prune"),
    # A gc that it left running would make the next one fail.
    ("-c", "gc.autoDetach=false", "commit", "--quiet", "--all", "--message", "Ordinary work"),
)


class Site:
    """`arbiter` has the branch that counts: the one clone, or the remote of several."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.arbiter = directory / "clone0"
        self.clones = [self.arbiter]
        self.problems: list[str] = []
        self.chores = 0
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(directory),
            "GIT_CONFIG_NOSYSTEM": "1",
            **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "USER"), "stress"),
            **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "stress@example.invalid"),
        }
        for name in ("README.md", *FILES):
            (self.arbiter / name).parent.mkdir(parents=True, exist_ok=True)
            (self.arbiter / name).write_text(f"# {name}\n")
        self.run(self.arbiter, "git", "init", "--quiet", "--initial-branch=main")
        self.run(self.arbiter, "git", "add", "--all")
        self.run(self.arbiter, "git", "commit", "--quiet", "--message", "Start")
        self.run(self.arbiter, *ENSEMBLE, "init")

    def run(self, directory: Path, *command: str | Path) -> str:
        """The output. A failure is one of the run's problems."""
        done = subprocess.run(command, cwd=directory, env=self.env, capture_output=True, text=True)
        if done.returncode:
            words = " ".join(map(str, command))
            self.problems.append(f"failed: {words} in {directory.name}: {done.stdout}{done.stderr}")
        return done.stdout.strip()

    @contextlib.contextmanager
    def shared(self, clones: int) -> Iterator[None]:
        """Serve a remote on loopback. Reached by its path, it would die with a killed client."""
        first, self.arbiter = self.arbiter, self.directory / "remote.git"
        self.run(
            self.directory, "git", "clone", "-q", "--bare", "--single-branch", first, self.arbiter
        )
        with serving(self.arbiter, self.env) as url:
            self.run(first, "git", "remote", "add", "origin", url)
            self.run(first, *ENSEMBLE, "remote", "set", "origin")
            for number in range(1, clones):
                self.clones.append(clone := self.directory / f"clone{number}")
                self.run(self.directory, "git", "clone", "--quiet", url, clone)
                self.run(clone, *ENSEMBLE, "init")
            yield

    @property
    def repositories(self) -> list[Path]:
        return list(dict.fromkeys([self.arbiter, *self.clones]))

    def worktree(self, agent: str, number: int) -> Path:
        clone, path = self.clones[number % len(self.clones)], self.directory / agent
        self.run(clone, "git", "worktree", "add", "--quiet", "-b", agent, path)
        return path

    def tip(self, repository: Path) -> str:
        return self.run(repository, "git", "rev-parse", "--verify", "refs/heads/ensemble")

    def keep_house(self, seed: int, over: threading.Event) -> None:
        """One chore after another, for about a tenth of the time."""
        chance = random.Random(seed)
        while not over.is_set():
            for chore in chance.sample(_CHORES, len(_CHORES)):
                clone, started = chance.choice(self.clones), time.monotonic()
                if "commit" in chore:
                    (clone / "README.md").write_text(f"{self.chores}\n")
                self.run(clone, "git", *chore)
                self.chores += 1
                over.wait(9 * (time.monotonic() - started))

    def inspect(self) -> None:
        """With the clients gone: every repository is sound, and all have one tip."""
        for clone in self.clones * 2 * (self.arbiter not in self.clones):
            self.run(clone, *ENSEMBLE, "sync")
        for repository in self.repositories:
            self.run(repository, "git", "fsck", "--strict", "--no-dangling", "--no-progress")
        self.run(self.clones[0], *ENSEMBLE, "doctor", "--full")
        if len(set(map(self.tip, self.repositories))) > 1:
            self.problems.append("history: after a sync, the clones have different tips")
