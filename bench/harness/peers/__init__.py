"""The other tools. Each runs with an empty HOME, and only when the run has no network."""

import os
import shutil
from pathlib import Path

from bench.harness.checkout import Checkout
from bench.harness.run import Bench

PI, PARLEY, HCOM = "pi-ensemble", "agent-parley", "hcom"
NAMES = (PI, PARLEY, HCOM)
VERSIONS = {PARLEY: "0.21.0", HCOM: "0.7.31"}
_PROGRAMS = ("git", "sh", "bash", "cat", "env", "mkdir", "sleep", "node")


def installed(cache: Path, name: str) -> Path:
    """Where the command of a peer from PyPI is, once it has been installed."""
    return cache / "peers" / f"{name}-{VERSIONS[name]}" / "bin" / name


def home(bench: Bench, *programs: str) -> Checkout:
    """A repository that is used in an `environment` of its own."""
    return Checkout(bench.repository().path, environment(bench, *programs))


def environment(bench: Bench, *programs: str) -> dict[str, str]:
    """With a new HOME, and a PATH that has no real agent client."""
    directory, tools = bench.directory(), bench.directory()
    for program in (*_PROGRAMS, *programs):
        if found := shutil.which(program):
            (tools / program).symlink_to(found)
    return {**os.environ, "HOME": str(directory), "PATH": str(tools)}
