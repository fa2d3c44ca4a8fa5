"""`python -m stress`: random operations and kills against one ledger, and then a check of it."""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from stress.faults import FAULTS
from stress.run import Plan, Report, run

_PROBLEMS_SHOWN = 20
_HELP = {
    "seed": "decides each client's choices; the system decides how they interleave",
    "processes": "clients at once: of every 8, 5 use the API, 2 MCP and 1 the command line",
    "operations": "the least to perform",
    "kills": "how many times to kill -9 a client",
    "clones": "spread the clients over this many clones that share a remote",
    "seconds": "fail if the operations take longer",
}


def main() -> int:
    parser = argparse.ArgumentParser("python -m stress", description=__doc__)
    for name, meaning in _HELP.items():
        default = Plan._field_defaults[name]
        parser.add_argument(f"--{name}", type=int, default=default, help=f"{meaning} ({default})")
    parser.add_argument("--fault", choices=FAULTS, help="break the write path; the run must fail")
    plan = Plan(**vars(parser.parse_args()))
    if plan.processes < 2 or plan.operations < 1 or min(plan.kills, plan.clones) < 0:
        parser.error("a run needs two processes, one operation, and no negative number")
    directory, started = Path(tempfile.mkdtemp(prefix="ensemble-stress-")), time.monotonic()
    report = run(plan, directory, lambda done: _progress(done, plan))
    print(_summary(plan, report, time.monotonic() - started))
    if not report.problems:
        shutil.rmtree(directory)
        return 0
    print(*report.problems[:_PROBLEMS_SHOWN], sep="\n")
    (directory / "problems.txt").write_text("\n".join(report.problems) + "\n")
    (directory / "records.jsonl").write_text("\n".join(map(json.dumps, report.records)) + "\n")
    print(f"all problems, the clients' records and the repositories are kept in {directory}")
    return 1


def _progress(done: int, plan: Plan) -> None:
    if sys.stderr.isatty():
        print(f"{done:,} of {plan.operations:,}", end="\r", file=sys.stderr, flush=True)


def _summary(plan: Plan, report: Report, seconds: float) -> str:
    def split(counts: Counter[str]) -> str:
        parts = ", ".join(f"{number:,} {name}" for name, number in counts.most_common())
        return f"{counts.total():,} ({parts})" if parts else "0"

    where = f"{plan.clones} clones of a remote" if plan.clones else "one repository"
    rows = {
        "run": f"seed {plan.seed}, {plan.processes} processes, {where}, {seconds:.0f} s",
        "operations": split(Counter(record.interface for record in report.records)),
        "answers": split(Counter(record.answer.outcome for record in report.records)),
        "kills": f"{split(report.kills)}, {report.kills_under_lock:,} of a lock's holder",
        "git chores": f"{report.chores:,}",
        "events": f"{report.events:,}",
        "problems": split(Counter(problem.partition(":")[0] for problem in report.problems)),
    }
    return "\n".join(f"{name:<12}{value}" for name, value in rows.items())


if __name__ == "__main__":
    sys.exit(main())
