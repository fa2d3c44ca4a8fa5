"""Disk

What the git directory has gained after operations of the usual mix, each made singly through the
API, with no `git gc`. The bytes are whole blocks, and include the view and the local index.
"""

from collections.abc import Iterator
from pathlib import Path

from bench.harness import Bench, Row, at_most, workload
from bench.harness.workload import Act
from ensemble_git import Ledger


def measure(bench: Bench) -> Iterator[Row]:
    project, count = bench.project(0), 300 if bench.quick else 10_000
    ledger, git_dir, ids = project.ledger(), project.path / ".git", dict[str, str]()
    parts = {"Disk": git_dir, "Git objects": git_dir / "objects"}
    before = {name: _blocks(path) for name, path in parts.items()}
    for act in workload.acts(count):
        _perform(ledger.acting_as(act.agent), act, ids)
    assert ledger.tip().position == count + 1
    counts = dict(line.split(": ") for line in project.git("count-objects", "-v").splitlines())
    after = f"after {count:,} operations"
    yield Row(f"Loose objects {after}", int(counts["count"]), "", must=at_most(2000))
    yield Row(f"Packs {after}", int(counts["packs"]), "", must=at_most(20))
    gained = {name: (_blocks(path) - before[name]) / count for name, path in parts.items()}
    yield Row(
        "Disk for an operation", gained["Disk"], "bytes", must=at_most(1500), aim=at_most(500)
    )
    yield Row("Of that, git objects", gained["Git objects"], "bytes")
    yield Row("Of those, packs", 1024 * int(counts["size-pack"]) / count, "bytes")


def _perform(ledger: Ledger, act: Act, ids: dict[str, str]) -> None:
    if act.action == "send":
        ids[act.message] = ledger.send(act.to, act.body, type=act.type).id
    elif act.action in ("ack", "done"):
        ledger.respond(act.action, [ids[act.message]], act.body)
    elif act.action == "inbox_clear":
        ledger.mark(ledger.inbox(limit=0).messages)
    elif act.action == "note":
        ledger.note(act.body)
    elif act.action == "claim":
        ledger.claim(act.path)
    else:
        ledger.release(act.path)


def _blocks(directory: Path) -> int:
    return sum(512 * path.lstat().st_blocks for path in directory.rglob("*"))
