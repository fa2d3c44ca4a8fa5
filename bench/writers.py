"""Writers at once

Durable sends a second to one reader. Each of our writers is a process of its own; agent-parley's
use MCP, and hcom's its command line. The ledger must gain one event for each send of ours.
"""

import contextlib
import itertools
import multiprocessing
import random
import time
from collections.abc import Callable, Iterator
from functools import partial

from bench.harness import Action, Bench, Checkout, Row, at_least
from bench.harness.peers import HCOM, PARLEY, hcom, parley
from bench.harness.scene import OTHER, TEXT
from bench.harness.stdio import Client
from bench.harness.timing import Timing

_MOST = 8
_API, _MCP = "the API", "MCP"
Writer = Callable[[int], Action]  # from a writer's number to its send
_Key = tuple[int, str]  # a size, and who writes


def measure(bench: Bench) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        projects = {size: bench.project(size) for size in bench.ends}
        writers = {
            (size, name): writer
            for size, project in projects.items()
            for name, writer in _writers(bench, size, project, stack).items()
        }
        for count in (1, _MOST):
            rates = _rates(bench, projects, writers, count)
            for way, size in itertools.product((_API, _MCP), projects):
                yield Row(
                    f"{count} through {way}",
                    rates[size, way],
                    "sends/s",
                    size,
                    {peer: rates.get((size, peer)) for peer in (PARLEY, HCOM)},
                    at_least(1, PARLEY) if count == _MOST else None,
                    at_least(2, HCOM) if count == _MOST else None,
                    charted=(count, way) == (_MOST, _MCP),
                )


def _rates(
    bench: Bench, projects: dict[int, Checkout], writers: dict[_Key, Writer], count: int
) -> dict[_Key, Timing]:
    """In shuffled rounds, like the times, so that ratios are taken within a round."""
    seconds, rounds = (0.2, 1) if bench.quick else (1.2, 11)
    rates: dict[_Key, dict[int, float]] = {key: {} for key in writers}
    for number in range(rounds):
        for size, name in random.Random(number).sample(list(writers), len(writers)):
            first = projects[size].ledger().tip().position
            sent, elapsed = _race(writers[size, name], count, seconds)
            made = projects[size].ledger().tip().position - first
            assert made == (sent + count if name in (_API, _MCP) else 0)
            rates[size, name][number] = sent / elapsed
    return {key: Timing(found) for key, found in rates.items()}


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
