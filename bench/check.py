"""Checks and git hooks

`check --base` with every claim in play: most name a file, and the rest a directory or a glob. Half
of the changed paths are claimed. The holders have branches with work on them. The tip is packed
after one write in 128, and after `git gc`, until the next write; a command then loads pygit2.
"""

import json
from collections.abc import Iterator

from bench.harness import Bench, Row, at_most

_HOLDERS = 20
_EVERYDAY = {
    "`check PATH`": ("check", "notes.txt"),
    "The pre-commit hook": ("hooks", "run", "pre-commit"),
}
_PACKED = "`check PATH`, with the tip packed"


def measure(bench: Bench) -> Iterator[Row]:
    if not bench.large:
        yield from _wide_change(bench)
    yield from _everyday(bench)


def _wide_change(bench: Bench) -> Iterator[Row]:
    paths, claims = (400, 200) if bench.quick else (10_000, 5000)
    names = [f"src/p{n // 500}/m{n // 20 % 25}/f{n}.py" for n in range(paths)]
    project = bench.repository({name: f"# {name}\n" for name in names})
    project.ledger("lead").init()
    wide = [f"lib/d{n}/" if n % 2 else f"src/p{n % 20}/*/g{n}_*.py" for n in range(claims // 10)]
    wanted = names[::2][: claims - len(wide)] + wide
    for n in range(_HOLDERS):
        project.git("switch", "--quiet", "-c", f"work{n}", "main")
        project.ledger(f"agent{n}").claim(*wanted[n::_HOLDERS])
        project.commit({wanted[n]: "the holder's\n"})
    project.git("switch", "--quiet", "-c", "change", "main")
    project.commit(dict.fromkeys(names, "changed\n"))

    check = ("ensemble", "check", "--base", "main")
    found = json.loads(project.run(*check, "--json", codes=(1,)))
    assert (found["checked"], len(found["conflicts"])) == (paths, claims - len(wide))
    own = [f"--branch=work{n}" for n in range(_HOLDERS)]
    cases = {
        "all the change's own": project.command(*check, *own),
        "all in the way": project.command(*check, codes=(1,)),
    }
    for case, time in bench.time(cases, repeats=5).items():
        name = f"`check --base`, {paths:,} changed paths, {claims:,} claims, {case}"
        yield Row(name, time, must=at_most(1000), aim=at_most(400))


def _everyday(bench: Bench) -> Iterator[Row]:
    floor = bench.IMPORTS
    actions = {}
    for size in bench.sizes:
        project, packed = bench.project(size), bench.project(size)
        project.ledger().note("The newest event is loose, as after most writes")
        packed.git("repack", "-dq")
        assert packed.git("count-objects").startswith("0 objects")
        actions[_PACKED, size] = packed.command("ensemble", *_EVERYDAY["`check PATH`"])
        project.write({"notes.txt": "new\n"})
        project.git("add", "notes.txt")
        for name, words in _EVERYDAY.items():
            actions[name, size] = project.command("ensemble", *words)
    times = bench.time(actions | {floor: bench.floors[floor]}, seconds=bench.seconds)
    for name, size in actions:
        yield Row(
            name,
            times[name, size],
            size=size,
            beside={floor: times[floor]},
            must=at_most(1.25, floor),
            aim=at_most(1.1, floor),
        )
