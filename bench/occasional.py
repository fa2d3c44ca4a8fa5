"""Commands that are run now and then

Each as a new process, on a new ledger. The remote is a bare repository on this disk. The crew's
member is a stand-in that only sleeps, and `wake` types into a tmux pane that runs `cat`, with its
pause of 0.4 s before Enter. Without tmux that row is left out.
"""

import contextlib
import shlex
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench.harness import Bench, Checkout, Row, peers
from bench.harness.stdio import Client

_ROLE = "---\nname: tester\ndescription: Runs the tests\n---\nRun the tests.\n"
_SPAWN = "crew spawn worker --runtime claude --in headless --name"
_TMUX = ("tmux", "-f", "/dev/null")


class Line(NamedTuple):
    """A command's words, and the commands that undo it or make work for it."""

    words: str
    before: tuple[str, ...] = ()
    stdin: str = ""


LINES = [
    Line("demo"),
    Line("guide"),
    Line("completion bash"),
    *(Line(f"setup {name}", (f"setup {name} --remove",)) for name in ("claude", "codex", "pi")),
    Line("hooks uninstall", ("hooks install",)),
    Line("hooks install", ("hooks uninstall",)),
    Line("hooks status"),
    Line("config get lease"),
    Line("config unset lease", ("config set lease 8h",)),
    Line("config edit -", ("config unset lease",), "lease: 8h\nwake_batch: 0s\n"),
    Line("remote set origin", ("remote off", "note hello")),
    Line("remote status"),
    Line("sync"),
    Line("remote off", ("remote set origin",)),
    Line("remote admit", stdin="{push}"),
    Line("wake --tmux %0 --once --agent bob", ("send bob hello",)),
    Line("crew roles"),
    Line("crew approve tester --yes"),
    Line("crew status"),
    Line("crew read member"),
    Line("crew conversations member"),
    Line("crew delegate member hello"),
    Line("crew interrupt member", ("crew delegate member hello",)),
    Line("crew close other", (f"{_SPAWN} other",)),
    Line("crew prune", (f"{_SPAWN} other", "crew close other")),
]
CREW_TOOLS = {"crew": {"action": "status"}, "delegate": {"name": "member", "task": "hello"}}


def measure(bench: Bench) -> Iterator[Row]:
    project, repeats = _project(bench), min(3, bench.repeats)
    with contextlib.ExitStack() as stack:
        if shutil.which("tmux"):
            project.run(*_TMUX, "new-session", "-d", "cat")
            stack.callback(project.run, *_TMUX, "kill-server")
        for line in LINES:
            if line.words == "crew status":
                stack.callback(_run, project, "crew close --all")
                _run(project, f"{_SPAWN} member")
            if shutil.which("tmux") or "--tmux" not in line.words:
                yield Row(f"`{line.words}`", _time(bench, project, line, repeats))
        client = stack.enter_context(contextlib.closing(Client(project, "bench", "--crew")))
        calls = {tool: partial(client.call, tool, **given) for tool, given in CREW_TOOLS.items()}
        for tool, time in bench.time(calls).items():
            yield Row(f"The MCP tool `{tool}`", time)


def _project(bench: Bench) -> Checkout:
    project = peers.home(bench, "ensemble", "tmux", "ps")
    assert project.env
    project.env = {**project.env, "TMUX_TMPDIR": str(bench.directory())}
    project.env["TMPDIR"] = str(bench.directory())  # for what `demo` leaves behind
    stand_in = Path(project.env["PATH"], "claude")
    stand_in.write_text("#!/bin/sh\nexec sleep 600\n")
    stand_in.chmod(0o755)
    project.commit({".agents/agents/tester.md": _ROLE})
    project.git("init", "--quiet", "--bare", remote := bench.directory())
    project.git("remote", "add", "origin", remote)
    _run(project, "init")
    _run(project, "config set wake_batch 0s")
    return project


def _time(bench: Bench, project: Checkout, line: Line, repeats: int) -> float:
    old, new = project.git("rev-parse", "ensemble~", "ensemble").split()
    stdin = line.stdin.format(push=f"{old} {new} refs/heads/ensemble\n")
    return bench.time(
        {line: partial(_run, project, line.words, stdin)},
        before={line: lambda: [_run(project, words) for words in line.before]},
        repeats=repeats,
    )[line]


def _run(project: Checkout, words: str, stdin: str = "") -> str:
    return project.run("ensemble", *shlex.split(words), stdin=stdin)
