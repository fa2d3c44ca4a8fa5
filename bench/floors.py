"""Floors

The parts of a write that no decision is in: the disk's work for one handoff, which is eight
objects and a ref, and a round trip through the MCP SDK. The peers append to a SQLite log.
"""

import contextlib
import os
from collections.abc import Iterator

from bench.harness import Bench, Row
from bench.harness.stdio import Client
from ensemble_git.store.objects import BLOB

_OBJECTS, _BYTES = 8, 400


def measure(bench: Bench) -> Iterator[Row]:
    project = bench.project(0)
    store = bench.project(0).ledger().store
    tip = store.tip()

    def save_and_move() -> None:
        with store.locked(), store.begin(tip):
            for _ in range(_OBJECTS):
                store.objects.add(BLOB, os.urandom(_BYTES))
            assert store.advance(tip.commit, tip.commit)

    with (
        (bench.directory() / "log").open("ab", buffering=0) as log,
        contextlib.closing(Client(project, "agent0")) as client,
    ):

        def append() -> None:
            log.write(os.urandom(_BYTES))
            os.fsync(log.fileno())

        actions = {
            "Eight loose objects and a ref, made durable": save_and_move,
            "One append to a file, made durable": append,
            "An MCP request that does nothing": lambda: client.ask("ping"),
        }
        times = bench.time(actions, seconds=bench.seconds)
    for name in actions:
        yield Row(name, times[name])
