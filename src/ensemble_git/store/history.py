"""Walking the log, newest first, by following parents: a sorted walk would read all of it first."""

from collections.abc import Callable, Iterator
from itertools import takewhile

from ensemble_git import gitfiles
from ensemble_git.rules.founding import Repair
from ensemble_git.store import commits
from ensemble_git.store.commits import Commit, NotAnEvent
from ensemble_git.store.objects import Objects


def predecessor(commit: Commit) -> bytes:
    """The commit whose tree this one's event was applied to; empty for the first."""
    if b"\nRepair: " in commit.message:
        try:
            for repair in commit.event().steps_of(Repair):
                return bytes.fromhex(repair.resume)
        except NotAnEvent:
            pass
    return commit.parents[0] if commit.parents else b""


def boundary(objects: Objects) -> set[bytes]:
    """The commits at which a shallow clone's history stops. That is not damage."""
    return set(map(bytes.fromhex, gitfiles.read(f"{objects.common}/shallow").split()))


def position(objects: Objects, oid: bytes) -> int:
    return commits.read(objects, oid).position


def lineage(
    objects: Objects, tip: bytes, is_fair: Callable[[Commit], bool] = lambda repair: True
) -> Iterator[Commit]:
    """The commits that made the tip's tree: first parents, less those that a fair repair skips."""
    shallow = boundary(objects)
    while tip:
        commit = commits.read(objects, tip)
        yield commit
        tip = b"" if tip in shallow or not commit.parents else predecessor(commit)
        if tip and tip != commit.parents[0]:
            if not is_fair(commit):
                tip = commit.parents[0]
            elif not objects.has(tip):
                return
        elif tip and len(commit.parents) > 1 and commit.trailer("Action") != "merge":
            # `git pull` made this one, and the events are on the side that has gone further.
            tip = max(commit.parents, key=lambda parent: position(objects, parent))


def everything(objects: Objects, tip: bytes, since: bytes = b"") -> Iterator[Commit]:
    """`lineage` back to `since`, and after each merge the events of the ledger that it joined."""
    return _both_sides(objects, tip, {since}, set())


def joined_by(objects: Objects, merge: Commit) -> Iterator[Commit]:
    """The lineage of a merge's second parent, back to where the two ledgers parted."""
    shared = objects.merge_bases(*merge.parents)
    return takewhile(lambda commit: commit.oid not in shared, lineage(objects, merge.parents[1]))


def _both_sides(
    objects: Objects, tip: bytes, stop: set[bytes], seen: set[bytes]
) -> Iterator[Commit]:
    for commit in lineage(objects, tip):
        if commit.oid in stop:
            return
        if commit.oid in seen:
            continue
        if seen or len(commit.parents) > 1:
            seen.add(commit.oid)
        yield commit
        if len(commit.parents) > 1 and commit.oid not in boundary(objects):
            shared = objects.merge_bases(*commit.parents[:2])
            yield from _both_sides(objects, commit.parents[1], stop | shared, seen)
