"""Commands that are run now and then

Each as a new process. The remote is a bare repository on this disk. The crew's runtime is a
stand-in that only sleeps, so `spawn` and `resume` show our part alone. `wake` types into a tmux
pane that runs `cat`, with its pause of 0.4 s before Enter. Without tmux that row is left out.
"""

import contextlib
import shlex
import shutil
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench.harness import Bench, Checkout, Row, peers
from bench.harness.stdio import Client
from bench.harness.timing import Action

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
    Line("crew resume member", ("crew close member",)),
    Line("crew close other", (f"{_SPAWN} other",)),
    Line("crew prune", (f"{_SPAWN} other", "crew close other")),
    Line(f"{_SPAWN} other", ("crew close --all", "crew prune")),
]
CREW_TOOLS = {
    "crew": ({"action": "status"}, ()),
    "delegate": ({"name": "member", "task": "hello"}, ()),
    "spawn": (
        {"role": "worker", "runtime": "claude", "place": "headless", "name": "other"},
        ("crew close --all", "crew prune"),
    ),
}


def measure(bench: Bench) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        projects = {size: _project(bench, size, stack) for size in bench.ends}
        for line in LINES:
            if line.words == "crew status":
                for project in projects.values():
                    _run(project, f"{_SPAWN} member")
            if shutil.which("tmux") or "--tmux" not in line.words:
                actions = {size: _command(project, line) for size, project in projects.items()}
                yield from _rows(bench, f"`{line.words}`", projects, actions, line.before)
        clients = {}
        for size, project in projects.items():
            _run(project, f"{_SPAWN} member")
            clients[size] = Client(project, "bench", "--crew")
            stack.callback(clients[size].close)
        for tool, (given, before) in CREW_TOOLS.items():
            actions = {size: partial(one.call, tool, **given) for size, one in clients.items()}
            yield from _rows(bench, f"The MCP tool `{tool}`", projects, actions, before)


def _project(bench: Bench, size: int, stack: contextlib.ExitStack) -> Checkout:
    env = peers.environment(bench, "ensemble", "tmux", "ps")
    # TMPDIR is for what `demo` leaves behind.
    env |= {name: str(bench.directory()) for name in ("TMUX_TMPDIR", "TMPDIR")}
    stand_in = Path(env["PATH"], "claude")
    stand_in.write_text("#!/bin/sh\nexec sleep 600\n")
    stand_in.chmod(0o755)
    project = Checkout(bench.project(size).path, env)
    project.commit({".agents/agents/tester.md": _ROLE})
    project.git("clone", "--quiet", "--bare", ".", remote := bench.directory())
    project.git("remote", "add", "origin", remote)
    _run(project, "init")
    _run(project, "config set wake_batch 0s")
    stack.callback(_run, project, "crew close --all")
    if shutil.which("tmux"):
        project.run(*_TMUX, "new-session", "-d", "cat")
        stack.callback(project.run, *_TMUX, "kill-server")
    return project


def _command(project: Checkout, line: Line) -> Action:
    old, new = project.git("rev-parse", "ensemble~", "ensemble").split()
    stdin = line.stdin.format(push=f"{old} {new} refs/heads/ensemble\n")
    return partial(_run, project, line.words, stdin)


def _rows(
    bench: Bench,
    name: str,
    projects: dict[int, Checkout],
    actions: Mapping[int, Action],
    before: tuple[str, ...],
) -> Iterator[Row]:
    def prepare(size: int) -> None:
        for words in before:
            _run(projects[size], words)

    preparing = {size: partial(prepare, size) for size in projects}
    times = bench.time(actions, before=preparing, seconds=bench.seconds / 2)
    return (Row(name, times[size], size=size) for size in projects)


def _run(project: Checkout, words: str, stdin: str = "") -> str:
    return project.run("ensemble", *shlex.split(words), stdin=stdin)
