"""Work on all of history

Each is a command, start-up included. `import` and `doctor --full` are run once, and `search` looks
for a word that only the first event has. A fresh clone has no index: `search` then walks history,
and the first `audit --action` builds the index.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Bench, Row, at_least, at_most, history, workload


def measure(bench: Bench) -> Iterator[Row]:
    cache = bench.options.ledgers
    for size in filter(None, bench.sizes):
        project, folder = bench.project(0), history.folder(cache, size)
        for name, words in (
            ("import", ("import", folder)),
            ("doctor --full", ("doctor", "--full")),
        ):
            start = time.perf_counter()
            output, peak = project.weigh("ensemble", *words, "--json")
            answer, rate = json.loads(output), size / (time.perf_counter() - start)
            assert answer.get("ok") or (answer["imported"] >= size and not answer["problems"])
            yield Row(f"`{name}`", rate, "events/s", size, {}, at_least(2000), at_least(10_000))
            yield Row(f"Peak memory of `{name}`", peak, "MB", size, steady=False)
        history.keep(cache, size, project)

        search = project.command("ensemble", "search", workload.RARE_WORD)
        assert workload.RARE_WORD in search()
        index = Path(project.run("ensemble", "path").strip()).with_name("index.sqlite")
        for name, action in (
            ("`search`", search),
            ("`audit --since`", project.command("ensemble", "audit", "--since", "1h")),
            ("`board --at`", project.command("ensemble", "board", "--at", "80d")),
        ):
            yield _row(name, bench.time({"": action}, repeats=3)[""], size)
        index.unlink()
        yield _row("`search`, with no index", bench.time({"": search}, repeats=1)[""], size)
        start = time.perf_counter()
        project.run("ensemble", "audit", "--action", "init")
        yield _row("Building the index", 1000 * (time.perf_counter() - start), size)


def _row(name: str, milliseconds: float, size: int) -> Row:
    row = Row(name, milliseconds, size=size, steady=False)
    is_promised = name.startswith("`search`") and size <= 100_000
    return row._replace(must=at_most(2000), aim=at_most(500)) if is_promised else row
