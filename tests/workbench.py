"""Real checkouts, and the real `git` and `ensemble` commands run in them."""

import json
import os
import subprocess
import time
from pathlib import Path

from ensemble_git import Ledger

AUTHOR = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
}
FILES = {
    "README.md": "# Project\n",
    "src/app.py": "print('app')\n",
    "src/auth/login.py": "print('login')\n",
    "docs/guide.md": "# Guide\n",
}


def until(condition, what="the condition", timeout=90):
    """Poll until `condition` gives something true, and return that. `what` may be a function."""
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up on: {what() if callable(what) else what}"
        time.sleep(0.05)
    return found


def exit_codes(processes):
    """Wait for them all."""
    for process in processes:
        process.communicate()
    return [process.returncode for process in processes]


class Clock:
    """Starts at the real time, so that other processes agree with it, and stands still."""

    def __init__(self):
        self.now = float(int(time.time()))

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds


class Project:
    """One checkout."""

    def __init__(self, path):
        self.path = Path(path).resolve()
        self.warnings = []

    @classmethod
    def create(cls, path, *init_options, files=FILES):
        Path(path).mkdir(parents=True)
        project = cls(path)
        project.git("init", "--quiet", "--initial-branch=main", *init_options)
        if files:
            project.commit(files)
        return project

    def worktree(self, name, branch=None):
        """A linked worktree beside this one, on a new branch."""
        path = self.path.parent / name
        self.git("worktree", "add", "--quiet", "-b", branch or f"{name}-work", str(path))
        return Project(path)

    def add_origin(self):
        """An empty bare repository beside this one, as its remote `origin`."""
        origin = Project.create(self.path.parent / "origin.git", "--bare", files=None)
        self.git("remote", "add", "origin", origin.path.as_uri())
        return origin

    def ledger(self, agent=None, **options):
        return Ledger.open(self.path, agent=agent, warn=self.warnings.append, **options)

    def run(self, *command, code=0, cwd=".", env=None, stdin=""):
        """Run to the end, and check the exit code unless `code` is None."""
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.path / cwd,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert code in (None, done.returncode), (
            f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
        )
        return done

    def start(self, *arguments, **options):
        """`ensemble` in the background."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(["ensemble", *arguments], cwd=self.path, **pipes | options)

    def until_waiting(self):
        """Return once a process waits for the ledger to change."""
        folder = self.git_dir / "ensemble/waiters"
        until(lambda: list(folder.glob("[!.]*")), "a waiter")

    def ensemble(self, *arguments, **options):
        return self.run("ensemble", *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.ensemble(*arguments, "--json", **options).stdout)

    def git(self, *arguments, env=None, **options):
        return self.run("git", *arguments, env=AUTHOR | (env or {}), **options).stdout.strip()

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(content)

    def commit(self, files, message="Change files"):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "--quiet", "--message", message)
        return self.git("rev-parse", "HEAD")

    @property
    def git_dir(self):
        """The common one."""
        return Path(self.git("rev-parse", "--path-format=absolute", "--git-common-dir"))

    def log(self):
        """The ledger's subjects, oldest first."""
        return self.git("log", "--reverse", "--format=%s", "ensemble", "--").splitlines()
