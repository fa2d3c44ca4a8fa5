"""A bare repository behind a real git server on loopback, and clones of it."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

from workbench import Project, until


class Host:
    """`scheme` is http, git, or file for a host that needs no process."""

    def __init__(self, root, scheme):
        self.root, self.scheme, self.process = Path(root), scheme, None
        seed = Project.create(self.root / "seed")
        seed.git("clone", "--quiet", "--bare", ".", str(self.root / "project.git"))
        self.repository = Project(self.root / "project.git")
        self.repository.git("config", "uploadpack.allowFilter", "true")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        place = self.root if scheme == "file" else f"127.0.0.1:{self.port}"
        self.url = f"{scheme}://{place}/project.git"

    def command(self):
        if self.scheme == "http":
            return [sys.executable, Path(__file__).with_name("http_host.py"), self.root, self.port]
        return [
            *("git", "daemon", "--export-all", "--enable=receive-pack", "--reuseaddr"),
            *("--listen=127.0.0.1", f"--port={self.port}", f"--base-path={self.root}"),
        ]

    def start(self):
        if self.scheme == "file":
            return self
        words = [str(word) for word in self.command()]
        self.process = subprocess.Popen(words, start_new_session=True, stderr=subprocess.DEVNULL)
        until(self._answers)
        return self

    def kill(self):
        """The server and every git that it has started, with no time to tidy up."""
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def restart(self):
        self.kill()
        self.start()

    def hook(self, name, script=None):
        """Install one of the server's hooks, or with no script remove it."""
        path = self.repository.path / "hooks" / name
        path.unlink(missing_ok=True)
        if script:
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"#!/bin/sh\n{script}\n")
            path.chmod(0o755)

    def die(self, moment):
        """In the next push, `before` or `after` the ref moves, and without having answered."""
        kill = f'rm "$0"; kill -9 -{self.process.pid}'
        if moment == "before":
            self.hook("pre-receive", kill)
        else:
            self.hook("reference-transaction", f'[ "$1" != committed ] || {{ {kill}; }}')

    def clone(self, name, *options):
        path = self.root.parent / name
        self.repository.git("clone", "--quiet", *options, self.url, str(path))
        return Clone(path, self.url)

    def member(self, name):
        """A clone that shares the ledger, with an agent of its name."""
        clone = self.clone(name)
        clone.ledger(name).init(bind=True, remote="origin")
        clone.warnings.clear()
        return clone

    @property
    def tip(self):
        return self.repository.git("rev-parse", "--quiet", "--verify", "ensemble", code=None)

    def log(self):
        return self.repository.log()

    def requests(self):
        """What the HTTP server has been asked since the last call: `push` or `fetch`."""
        log = self.root / "requests"
        lines = log.read_text().splitlines()
        log.write_text("")
        return ["push" if "receive" in line else "fetch" for line in lines if "info/refs" in line]

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Clone(Project):
    def __init__(self, path, url):
        super().__init__(path)
        self.url = url

    @property
    def tip(self):
        return self.git("rev-parse", "ensemble")

    def cut_off(self):
        self.git("remote", "set-url", "origin", str(self.path / "nowhere"))

    def reconnect(self):
        self.git("remote", "set-url", "origin", self.url)

    def fresh(self, agent=None, **options):
        """The ledger, just refreshed."""
        ledger = self.ledger(agent, **options)
        ledger.refresh()
        return ledger

    def bodies(self, agent=None):
        return [message.body for message in self.fresh(agent).inbox(limit=0).messages]

    def holders(self):
        return {claim.path: claim.holder for claim in self.fresh().claims().rows}

    def failures(self, **options):
        findings = self.ledger().doctor(full=True, **options)
        return [f"{found.name}: {found.message}" for found in findings if found.status == "fail"]

    def forge(self, entry="", message=None, parent="ensemble"):
        """A commit on the ledger that no operation made, with one more entry in its tree."""
        blob = self.git("hash-object", "-w", "--stdin", stdin="../../../../outside")
        listing = self.git("ls-tree", parent) + "\n" + (entry and entry.format(blob) + "\n")
        tree = self.git("mktree", stdin=listing)
        return self.git("commit-tree", tree, "-p", parent, stdin=message or "Edit by hand")

    def plant(self, commit, **options):
        spec = f"+{commit}:refs/heads/ensemble" if commit else ":refs/heads/ensemble"
        return self.run("git", "push", "--quiet", "origin", spec, **options)
