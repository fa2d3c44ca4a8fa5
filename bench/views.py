"""The dashboard and the report

The default `ensemble report`, and the CPU that `ensemble top` uses, with the git commands that it
starts, on an 80x24 terminal while nothing happens. A report grows with the day that it shows, up to
its limits.
"""

import os
import pty
import select
import signal
import subprocess
import termios
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Bench, Row, at_most


def measure(bench: Bench) -> Iterator[Row]:
    for size in bench.sizes:
        project, page = bench.project(size), bench.directory() / "report.html"
        write = project.command("ensemble", "report", "--output", page)
        took = bench.time({"report": write}, repeats=min(3, bench.repeats))["report"]
        assert page.read_text().rstrip().endswith("</html>")
        yield Row("`report`", took, size=size, must=at_most(2000), steady=False)
        kilobytes = page.stat().st_size / 1000
        yield Row("`report`, size", kilobytes, "KB", size, must=at_most(2000), steady=False)
    # Long enough to hold a timed redraw and a repeated forecast.
    share = _idle_share(project.path, 2 if bench.quick else 32)
    yield Row("`top` at rest", 100 * share, "% of a core", size, must=at_most(1))


def _idle_share(directory: Path, seconds: float) -> float:
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    environment = os.environ | {"TERM": "xterm-256color"}
    with subprocess.Popen(["ensemble", "top"], cwd=directory, env=environment, **streams) as top:
        try:
            shown, deadline = b"", time.monotonic() + 60
            while b"forecast just now" not in shown:
                assert top.poll() is None and time.monotonic() < deadline, shown[-2000:]
                shown += _drain(screen, 0.2)
            _drain(screen, 2)
            before = _cpu_seconds(top.pid)
            _drain(screen, seconds)
            assert top.poll() is None
            return (_cpu_seconds(top.pid) - before) / seconds
        finally:
            top.send_signal(signal.SIGTERM)
            _drain(screen, 0.2)
            os.close(screen)
            os.close(terminal)


def _drain(screen: int, seconds: float) -> bytes:
    shown, end = b"", time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        if select.select([screen], [], [], left)[0]:
            shown += os.read(screen, 65_536)
    return shown


def _cpu_seconds(pid: int) -> float:
    """Its own, and that of the children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
