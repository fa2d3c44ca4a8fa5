"""Forecast

`conflicts` on worktrees that each have a commit, an edit and an untracked file, and `claim` beside
as many branches with unmerged work.
"""

import json
from collections.abc import Iterator
from itertools import count

from bench.harness import Bench, Row, at_most


def measure(bench: Bench) -> Iterator[Row]:
    files, worktrees = (500, 4) if bench.quick else (20_000, 16)
    names = [f"src/p{n // 1000}/m{n // 50 % 20}/f{n}.py" for n in range(files)]
    project = bench.repository({name: f"# {name}\n" for name in names})
    project.ledger("lead").init()
    checkouts = [project.worktree(f"agent{n}") for n in range(worktrees)]
    for n, checkout in enumerate(checkouts):
        checkout.commit(dict.fromkeys(names[n + 1 :: files // 10], f"{n}\n"))
        checkout.write(
            {names[0]: f"{n // 2}\n" if n < 4 else f"# {names[0]}\n", f"new{n}": "new\n"}
        )
    project.commit({names[-1]: "moved on\n"})
    for checkout in (project, *checkouts):
        # As any day's use does. Until then, git rereads files written in the index's own second.
        checkout.git("status")

    found = json.loads(project.run("ensemble", "conflicts", "--json", codes=(1,)))
    assert [pair["conflicts"] for pair in found["pairs"] if not pair["clean"]] == [[names[0]]] * 4
    times = bench.time(
        {"conflicts": project.command("ensemble", "conflicts", codes=(1,))}, repeats=3
    )
    yield Row(
        f"`conflicts`, {worktrees} worktrees of {files:,} files",
        times["conflicts"],
        must=at_most(3000),
        aim=at_most(1000),
    )

    claimer, paths, floor = checkouts[0], (f"src/p0/m0/new{n}.py" for n in count()), bench.IMPORTS
    ledger = claimer.ledger("agent0")
    times = bench.time(
        {
            "cli": lambda: claimer.run("ensemble", "claim", next(paths)),
            "api": lambda: ledger.claim(next(paths)),
            floor: bench.floors[floor],
        },
        seconds=bench.seconds,
    )
    yield Row(
        f"`claim` beside {worktrees} branches",
        times["cli"],
        beside={floor: times[floor]},
        must=at_most(1.25, floor),
        aim=at_most(1.1, floor),
    )
    yield Row(f"`Ledger.claim` beside {worktrees} branches", times["api"])
