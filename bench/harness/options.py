"""The command line of `python -m bench`."""

import argparse
import hashlib
import pkgutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bench.harness.workload import LARGE

TOP = Path(__file__).resolve().parents[2]
# The order of the tables. Topics that are not named here follow these.
_FIRST = ("hook", "mcp", "writers", "waiting", "commands", "occasional", "api", "history", "disk")
_WITHOUT_HISTORY = ("conflicts", "floors")  # --large would only repeat these


class Options(NamedTuple):
    topics: list[str]
    sizes: list[int]
    repeats: int
    seconds: float
    quick: bool
    here: bool
    large: bool
    publish: bool
    peers: bool
    pi_ensemble: Path | None
    peer_python: str
    cache: Path

    @property
    def ledgers(self) -> Path:
        """Built ledgers serve every version of the code that has their format and workload."""
        from ensemble_git.rules.layout import FORMAT  # the Python that starts a run may lack it

        return self.cache / "ledgers" / f"{FORMAT}-{_hash([TOP / 'bench/harness/workload.py'])}"

    @property
    def results(self) -> Path:
        """Trials are kept apart, so that they cannot be published."""
        return self.cache / ("trials" if self.quick or self.here else "results")


def all_topics() -> list[str]:
    modules = pkgutil.iter_modules([str(TOP / "bench")])
    found = [module.name for module in modules if not (module.ispkg or module.name[0] == "_")]
    return [name for name in dict.fromkeys([*_FIRST, *found]) if name in found]


@cache
def source_hash() -> str:
    files = sorted(path for folder in ("src", "hooks") for path in (TOP / folder).rglob("*"))
    return _hash([TOP / "pyproject.toml", *files])


def _hash(files: list[Path]) -> str:
    kept = (path for path in files if path.is_file() and path.suffix != ".pyc")
    return hashlib.sha256(b"".join(path.read_bytes() for path in kept)).hexdigest()[:12]


def parse(arguments: list[str]) -> Options:
    parser = argparse.ArgumentParser("python -m bench", description="Measure ensemble-git.")
    add = parser.add_argument
    add("topics", nargs="*", metavar="TOPIC", help=f"default: all of {', '.join(all_topics())}")
    add("--sizes", type=_numbers, metavar="N,N", help="earlier events; default: 0,10000,100000")
    add("--repeats", type=int, metavar="N", help="samples for a slow figure; default: 5")
    add("--seconds", type=float, metavar="N", help="of samples for each command; default: 5")
    add("--quick", action="store_true", help="small inputs, to see that everything runs")
    add("--here", action="store_true", help="measure this Python's install: no wheel, no peers")
    add("--large", action="store_true", help="a million events, 200 agents, 5,000 claims; no peers")
    add("--no-peers", action="store_true", help="measure ensemble-git alone")
    add("--pi-ensemble", type=Path, metavar="DIR", help="a checkout of pi-ensemble")
    add("--peer-python", default="", metavar="PYTHON", help="3.12 or later, for agent-parley")
    add("--cache", type=Path, default=TOP / ".bench_cache", metavar="DIR", help="for what is built")
    add("--publish", action="store_true", help="only fill the docs from earlier runs")
    given = parser.parse_args(arguments)
    if unknown := set(given.topics) - set(all_topics()):
        parser.error(f"there is no topic {min(unknown)}")
    if given.pi_ensemble and not (given.pi_ensemble / "bin/ensemble.mjs").is_file():
        parser.error(f"{given.pi_ensemble} has no bin/ensemble.mjs")
    sizes = [0, LARGE] if given.large else [0, 500] if given.quick else [0, 10_000, 100_000]
    return Options(
        given.topics or [t for t in all_topics() if not (given.large and t in _WITHOUT_HISTORY)],
        given.sizes or sizes,
        max(1, given.repeats or (1 if given.quick else 5)),
        (0 if given.quick else 5) if given.seconds is None else given.seconds,
        given.quick,
        given.here,
        given.large,
        given.publish,
        not (given.no_peers or given.large or given.here),
        given.pi_ensemble and given.pi_ensemble.resolve(),
        given.peer_python,
        given.cache.resolve(),
    )


def _numbers(text: str) -> list[int]:
    return sorted({abs(int(number)) for number in text.split(",")})
