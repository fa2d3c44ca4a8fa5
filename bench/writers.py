"""Writers at once

Durable sends a second to one reader. Each of our writers is a process of its own; agent-parley's
use MCP, and hcom's its command line. The ledger must gain one event for each send of ours.
"""

import contextlib
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

from bench.harness import Action, Bench, Checkout, Row, at_least
from bench.harness.peers import HCOM, PARLEY, hcom, parley
from bench.harness.scene import OTHER, TEXT
from bench.harness.stdio import Client

_MOST = 8
_API, _MCP = "the API", "MCP"
Writer = Callable[[int], Action]  # from a writer's number to its send


def measure(bench: Bench) -> Iterator[Row]:
    seconds, rounds = (0.2, 1) if bench.quick else (0.5, 3)
    for size in bench.sizes:
        project = bench.project(size)
        with contextlib.ExitStack() as stack:
            writers = _writers(bench, size, project, stack)
            for count in (1, _MOST):
                rates: dict[str, list[float]] = {name: [] for name in writers}
                for name in list(writers) * rounds:
                    first = project.ledger().tip().position
                    sent, elapsed = _race(writers[name], count, seconds)
                    made = project.ledger().tip().position - first
                    assert made == (sent + count if name in (_API, _MCP) else 0)
                    rates[name].append(sent / elapsed)
                medians = {name: statistics.median(found) for name, found in rates.items()}
                for way in (_API, _MCP):
                    yield Row(
                        f"{count} through {way}",
                        medians[way],
                        "sends/s",
                        size,
                        {peer: medians.get(peer) for peer in (PARLEY, HCOM)},
                        at_least(1, PARLEY) if count == _MOST else None,
                        at_least(2, HCOM) if count == _MOST else None,
                        charted=(count, way) == (_MOST, _MCP),
                    )


def _writers(
    bench: Bench, size: int, project: Checkout, stack: contextlib.ExitStack
) -> dict[str, Writer]:
    clients = [
        stack.enter_context(contextlib.closing(Client(project, f"writer{n}"))) for n in range(_MOST)
    ]
    writers: dict[str, Writer] = {
        _API: lambda n: partial(project.ledger(f"writer{n}").send, OTHER, TEXT, type="note"),
        _MCP: lambda n: partial(clients[n].call, "send", to=OTHER, body=TEXT, type="note"),
    }
    if server := stack.enter_context(parley.running(bench, size, _MOST + 1)):
        writers[PARLEY] = lambda n: partial(server.lanes[n + 1].send, server.lanes[0].name)
    if native := hcom.start(bench, size, _MOST):
        writers[HCOM] = lambda n: partial(native.send, native.writers[n])
    return writers


def _race(writer: Writer, count: int, seconds: float) -> tuple[int, float]:
    """How many sends were acknowledged after one each to warm up, and in how many seconds."""
    context = multiprocessing.get_context("fork")
    gate, sent = context.Barrier(count + 1, timeout=120), context.Array("i", count)

    def work(number: int) -> None:
        try:
            send = writer(number)
            send()
            gate.wait()
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                send()
                sent[number] += 1
            gate.wait()
        except BaseException:
            gate.abort()
            raise

    processes = [context.Process(target=work, args=(number,)) for number in range(count)]
    for process in processes:
        process.start()
    try:
        gate.wait()
        start = time.monotonic()
        gate.wait()
        return sum(sent[:]), time.monotonic() - start
    finally:
        for process in processes:
            process.join()
