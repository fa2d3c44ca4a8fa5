"""Sharing through a remote

Against `git daemon` on loopback, which shares this machine's cores with all the clones. A round
trip of 50 ms is a relay that holds each packet for 25 ms, and each new connection for 50 ms.
Every agent writes without a pause, and a wait is the time that one write takes. Agents in one
clone share their pushes.
"""

import contextlib
import json
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Bench, Checkout, Row, at_most
from ensemble_git.rules.text import count

_FLOOR = "local write + git push"
_TEAMS = ((1, 1), (4, 1), (16, 1), (1, 16), (4, 4))  # clones, and agents in each
_WRITER = """
import json, sys, time
from ensemble_git import Ledger
ledger, waits = Ledger.open(agent=sys.argv[1], warn=sys.exit), []
print("ready", flush=True)
end = float(sys.stdin.read())
while (start := time.time()) < end:
    ledger.note("a note of ordinary length, to say how far the work has come")
    waits.append(time.time() - start)
print(json.dumps(waits))
"""


def measure(bench: Bench) -> Iterator[Row]:
    root = bench.directory()
    with _daemon(root) as near, _relay(near, 0.025) as far:
        yield from _one_write(bench, root, near)
        for label, port in () if bench.large else (("loopback", near), ("50 ms", far)):
            for clones, each in _TEAMS[:2] if bench.quick else _TEAMS:
                rate, longest = _throughput(bench, root, near, port, clones, each)
                name = f"{count(clones, 'clone')} of {count(each, 'agent')}, {label}"
                yield Row(f"Writes, {name}", rate, "/s")
                yield Row(f"Longest wait, {name}", longest, "s")


def _one_write(bench: Bench, root: Path, port: int) -> Iterator[Row]:
    actions, sharing = {}, []
    for size in bench.sizes:
        shared, local = bench.project(size), bench.project(size)
        for checkout in shared, local:
            checkout.git("remote", "add", "origin", _url(port, _host(root, checkout)))
        shared.ledger().share("origin")
        sharing.append(shared)
        actions["note", size] = shared.command("ensemble", "note", "hello")
        actions[_FLOOR, size] = partial(_by_hand, local)
    times = bench.time(actions, seconds=bench.seconds)
    for size, shared in zip(bench.sizes, sharing, strict=True):
        tip = shared.git("rev-parse", "ensemble")
        assert shared.git("ls-remote", "origin", "ensemble").startswith(tip)
        beside = {_FLOOR: times[_FLOOR, size]}
        yield Row("`note`, shared", times["note", size], "ms", size, beside, at_most(1.3, _FLOOR))


def _by_hand(local: Checkout) -> None:
    local.run("ensemble", "note", "hello")
    local.git("push", "--quiet", "origin", "ensemble")


def _throughput(
    bench: Bench, root: Path, near: int, port: int, clones: int, each: int
) -> tuple[float, float]:
    """Writes a second, and the seconds that the slowest took."""
    name, writers = _host(root, bench.repository()), []
    for number in range(clones):
        clone = Checkout(bench.directory())
        clone.git("clone", "--quiet", _url(near, name), ".")
        clone.ledger().init(remote="origin")
        clone.git("remote", "set-url", "origin", _url(port, name))
        for agent in range(each):
            command = (sys.executable, "-c", _WRITER, f"agent{number}.{agent}")
            pipe = subprocess.PIPE
            writers.append(subprocess.Popen(command, cwd=clone.path, stdin=pipe, stdout=pipe))
    for writer in writers:
        assert writer.stdout and writer.stdout.readline()
    start = time.time()
    for writer in writers:
        assert writer.stdin
        writer.stdin.write(b"%f" % (start + (0.5 if bench.quick else 5)))
        writer.stdin.close()
    codes = [writer.wait() for writer in writers]
    elapsed = time.time() - start
    if any(codes):
        raise RuntimeError("a write failed, or went to the outbox")
    waits = [wait for writer in writers if writer.stdout for wait in json.load(writer.stdout)]
    arrived = int(Checkout(root / name).git("rev-list", "--count", "ensemble"))
    assert arrived == len(waits) + 1
    return len(waits) / elapsed, max(waits)


def _host(root: Path, project: Checkout) -> str:
    name = f"{len(os.listdir(root))}.git"
    project.git("clone", "--quiet", "--bare", ".", root / name)
    return name


def _url(port: int, name: str) -> str:
    return f"git://127.0.0.1:{port}/{name}"


@contextlib.contextmanager
def _daemon(root: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ("--export-all", "--enable=receive-pack", "--max-connections=0", "--reuseaddr")
    place = ("--listen=127.0.0.1", f"--port={port}", f"--base-path={root}")
    server = subprocess.Popen(
        ("git", "daemon", *options, *place), start_new_session=True, stderr=subprocess.DEVNULL
    )
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.01)
        yield port
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


@contextlib.contextmanager
def _relay(port: int, delay: float) -> Iterator[int]:
    """A port that leads to `port`, `delay` seconds away in each direction."""

    def carry(source: socket.socket, target: socket.socket, opened: float) -> None:
        packets = queue.SimpleQueue[tuple[float, bytes]]()

        def receive() -> None:
            with contextlib.suppress(OSError):
                while data := source.recv(1 << 16):
                    packets.put((max(opened, time.monotonic()) + delay, data))
            packets.put((0, b""))

        threading.Thread(target=receive, daemon=True).start()
        with contextlib.suppress(OSError):
            for due, data in iter(packets.get, (0, b"")):
                time.sleep(max(0, due - time.monotonic()))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def serve(client: socket.socket) -> None:
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            back = threading.Thread(target=carry, args=(server, client, 0), daemon=True)
            back.start()
            carry(client, server, time.monotonic() + 2 * delay)
            back.join()

    def accept() -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0), backlog=64) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
