"""Work on all of history

Each is a command, start-up included. `import` and `doctor --full` are run once, and `search` looks
for a word that only the first event has.
"""

import json
import time
from collections.abc import Iterator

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
            answer = json.loads(project.run("ensemble", *words, "--json"))
            rate = size / (time.perf_counter() - start)
            assert answer.get("ok") or (answer["imported"] >= size and not answer["problems"])
            yield Row(f"`{name}`", rate, "events/s", size, {}, at_least(2000), at_least(10_000))
        history.keep(cache, size, project)

        search = project.command("ensemble", "search", workload.RARE_WORD)
        assert workload.RARE_WORD in search()
        row = Row("`search`", bench.time({"": search}, repeats=3)[""], size=size, steady=False)
        yield row._replace(must=at_most(2000), aim=at_most(500)) if size <= 100_000 else row
