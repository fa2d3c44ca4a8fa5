"""Disk

What the git directory has gained after operations of the usual mix, each made singly through the
API, with no `git gc`. The bytes are whole disk blocks. The view holds the live state, a block for
each claim and note, and like the index it can be deleted.
"""

from collections.abc import Iterator
from pathlib import Path

from bench.harness import Bench, Row, at_most, workload
from bench.harness.workload import Act
from ensemble_git import Ledger


def measure(bench: Bench) -> Iterator[Row]:
    for size in bench.ends:
        yield from (row._replace(size=size, steady=False) for row in _after_work(bench, size))


def _after_work(bench: Bench, size: int) -> Iterator[Row]:
    project, count = bench.project(size), 300 if bench.quick else 10_000
    ledger, git_dir, ids = project.ledger(), project.path / ".git", dict[str, str]()
    before = {name: _blocks(git_dir / name) for name in ("objects", "objects/pack", ".")}
    start = ledger.tip().position
    for act in workload.acts(count):
        _perform(ledger.acting_as(act.agent), act, ids)
    assert ledger.tip().position == start + count
    counts = dict(line.split(": ") for line in project.git("count-objects", "-v").splitlines())
    after = f"after {count:,} operations"
    yield Row(f"Loose objects {after}", int(counts["count"]), "", must=at_most(2000))
    yield Row(f"Packs {after}", int(counts["packs"]), "", must=at_most(20))
    gained = {name: (_blocks(git_dir / name) - was) / count for name, was in before.items()}
    name = "Git objects, for an operation"
    yield Row(name, gained["objects"], "bytes", must=at_most(1500), aim=at_most(500))
    yield Row("Of those, in packs", gained["objects/pack"], "bytes")
    yield Row("With the view and the index, for an operation", gained["."], "bytes")
    if not size:
        project.git("repack", "-adfq")
        least = _blocks(git_dir / "objects" / "pack") / count
        yield Row("Git objects after `git repack -adf`, for an operation", least, "bytes")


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
