"""The command line of `python -m bench`."""

import argparse
import pkgutil
from pathlib import Path
from typing import NamedTuple

TOP = Path(__file__).resolve().parents[2]


class Options(NamedTuple):
    topics: list[str]
    sizes: list[int]
    repeats: int
    quick: bool
    cache: Path


def all_topics() -> list[str]:
    modules = pkgutil.iter_modules([str(TOP / "bench")])
    return [m.name for m in modules if not m.ispkg and not m.name.startswith("_")]


def parse(arguments: list[str]) -> Options:
    parser = argparse.ArgumentParser("python -m bench", description="Measure ensemble-git.")
    add = parser.add_argument
    add("topics", nargs="*", metavar="TOPIC", help=f"default: all of {', '.join(all_topics())}")
    add("--sizes", type=_numbers, metavar="N,N", help="earlier events; default: 0,10000,100000")
    add("--repeats", type=int, metavar="N", help="samples for each figure; default: 7")
    add("--quick", action="store_true", help="small inputs, to see that everything runs")
    add("--here", action="store_true", help="measure this Python's ensemble-git, with no wheel")
    add("--cache", type=Path, default=TOP / ".bench_cache", metavar="DIR")
    given = parser.parse_args(arguments)
    if unknown := set(given.topics) - set(all_topics()):
        parser.error(f"there is no topic {min(unknown)}")
    return Options(
        given.topics or all_topics(),
        given.sizes or ([0, 500] if given.quick else [0, 10_000, 100_000]),
        given.repeats or (1 if given.quick else 7),
        given.quick,
        given.cache.resolve(),
    )


def _numbers(text: str) -> list[int]:
    return sorted({int(number) for number in text.split(",")})
