"""The process that measures."""

import importlib
import inspect
import json
import os
import platform
import shutil
import sys
import tempfile
import time
import traceback
from importlib import metadata
from pathlib import Path

from bench.harness import Bench, Checkout, Row, history, isolation, options, peers, report, results
from bench.harness.options import TOP, Options
from bench.harness.results import Result


def main(isolated: bool) -> None:
    if isolated:
        isolation.start_loopback()
    chosen = options.parse(sys.argv[1:])
    history.drop_outdated(chosen.ledgers)
    done, failed, conditions = list[Result](), list[str](), _conditions(chosen)
    # `history` times the imports, and leaves their ledgers for the other topics.
    for name in sorted(chosen.topics, key=lambda name: name != "history"):
        start = time.monotonic()
        try:
            done.append(_measure(name, chosen, conditions))
            results.save(chosen.results, done[-1])
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"{name}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    print(report.markdown(results.in_order(done)))
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


def _measure(name: str, chosen: Options, conditions: str) -> Result:
    topic = importlib.import_module(f"bench.{name}")
    title, _, text = (inspect.getdoc(topic) or name).partition("\n")
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        rows = list(topic.measure(Bench(chosen, Path(scratch))))
    rows = list(map(_without_peers, rows)) if chosen.large else rows
    return Result(name, chosen.large, title, text.strip(), conditions, rows)


def _without_peers(row: Row) -> Row:
    must, aim = (None if goal and goal.of in peers.NAMES else goal for goal in (row.must, row.aim))
    beside = {name: figure for name, figure in row.beside.items() if name not in peers.NAMES}
    return row._replace(beside=beside, must=must, aim=aim)


def _conditions(chosen: Options) -> str:
    here = Checkout(TOP)
    commit = here.run("git", "describe", "--always", "--dirty", codes=(0, 128)).strip()
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    models = [line.partition(": ")[2] for line in info.splitlines() if line[:10] == "model name"]
    facts = [
        f"ensemble-git at {commit or options.source_hash()}",
        f"{os.cpu_count()} cores of {models[0] if models else platform.machine()}",
        platform.system(),
        f"Python {platform.python_version()}",
        f"pygit2 {metadata.version('pygit2')}",
        here.git("--version").replace(" version", ""),
    ]
    if chosen.peers and chosen.pi_ensemble and shutil.which("node"):
        version = json.loads((chosen.pi_ensemble / "package.json").read_text())["version"]
        facts.append(f"{peers.PI} {version} on Node {here.run('node', '--version').strip()}")
    for name, version in peers.VERSIONS.items():
        if chosen.peers and peers.installed(chosen.cache, name).exists():
            facts.append(f"{name} {version}")
    return ", ".join(facts)
