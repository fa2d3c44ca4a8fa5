"""A commit is an event only if applying it to the last valid tree gives its tree."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice, pairwise
from typing import NamedTuple

from ensemble_git.errors import Damaged, EnsembleError, TooNew
from ensemble_git.rules import engine, layout
from ensemble_git.rules.founding import Repair
from ensemble_git.rules.state import State
from ensemble_git.store import commits, history, tree
from ensemble_git.store.commits import Commit
from ensemble_git.store.objects import Missing, Objects

DELETED, REWOUND, REPLACED = "deleted", "rewound", "replaced"
HAND_MADE, FOREIGN = "hand-made", "foreign"
# What an event raises when its fields are well formed, but do not fit together.
MALFORMED = (ValueError, LookupError, OverflowError)
_MOST_PATHS = 2_000_000


class Damage(NamedTuple):
    kind: str
    tip: bytes
    last_valid: bytes = b""
    commits: tuple[bytes, ...] = ()  # those made by hand, oldest first
    reason: str = ""


class _Cursor:
    """The state after one commit, which the check of the next goes on from."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self.go_to(b"")

    def go_to(self, oid: bytes) -> None:
        commit = commits.read(self._objects, oid) if oid else None
        self.oid, self.position = oid, commit.position if commit else 0
        self.files = tree.Tree(self._objects, commit.tree if commit else tree.EMPTY)
        self.state = State(self.files)


def inspect(objects: Objects, tip: bytes, trusted: bytes, may_join: bool = True) -> Damage | None:
    """Check what `tip` adds to `trusted`. In a fresh clone, with nothing trusted, the tip only."""
    if tip == trusted:
        return None
    if not tip:
        return Damage(DELETED, tip, trusted)
    if not objects.has(tip):
        return Damage(REPLACED if trusted else FOREIGN, tip, trusted)
    if not trusted:
        return _inspect_tip(objects, tip)
    new: list[bytes] = []
    is_joined, place = False, history.position(objects, trusted)
    shared = cache(partial(objects.merge_bases, tip, trusted))

    def parted() -> Damage:
        return Damage(REWOUND if shared() == {tip} else REPLACED, tip, trusted)

    for commit in _lineage(objects, tip):
        if commit.oid == trusted:
            break
        # From where the two parted, the walk would read all of history in vain.
        if commit.position < place and commit.oid in shared():
            return parted()
        new.append(commit.oid)
        # A ledger that this one was joined to has its own past, which is taken on trust.
        is_joined = may_join and _joins(objects, commit, trusted)
        # A repair may skip the trusted tip, if that stood on a fault that only a replay sees.
        if is_joined or (trusted in _skipped(commit) and _is_fair(objects, commit)):
            break
    else:
        is_cut = new[-1] in history.boundary(objects)
        if is_cut and history.position(objects, new[-1]) > place:
            return _inspect_tip(objects, tip)  # a shallow fetch left a gap
        return parted()
    new.reverse()
    damage = _hand_made(new, trusted, *first_fault(objects, new))
    return damage or (_inspect_tip(objects, tip) if is_joined else None)


def replay_all(
    objects: Objects, tip: bytes, progress: Callable[[int, int], None]
) -> tuple[int, Damage | None]:
    """Check all of history. Returns the number of events, and the first fault."""
    from ensemble_git.store import replayers

    with replayers.started(objects.common, history.position(objects, tip)) as others:
        line = [commit.oid for commit in _lineage(objects, tip)][::-1]
        shares = len(others) + 1
        cuts = [len(line) * share // shares for share in range(1, shares + 1)]
        for other, (start, end) in zip(others, pairwise(cuts), strict=True):
            other.give(line[start:end])
        # The others get on about as fast as this process.
        sound, reason = first_fault(
            objects, line[: cuts[0]], lambda n: progress(n * shares, len(line))
        )
        for other, end in zip(others, cuts[1:], strict=True):
            if not reason:
                sound += other.vouched()
                more, reason = first_fault(objects, line[sound:end])
                sound += more
    progress(len(line), len(line))
    return len(line), _hand_made(line, b"", sound, reason)


def first_fault(
    objects: Objects, line: list[bytes], progress: Callable[[int], None] = lambda done: None
) -> tuple[int, str]:
    """How many commits at the start of `line` are events, and why the next is not."""
    cursor = _Cursor(objects)
    for done, oid in enumerate(line):
        progress(done)
        if reason := fault(objects, commits.read(objects, oid), cursor):
            return done, reason
    return len(line), ""


def fault(objects: Objects, commit: Commit, cursor: _Cursor | None = None) -> str:
    """Why `commit` is not an event; "" when it is one. A fault uses up the cursor."""
    try:
        return _fault(objects, commit, cursor or _Cursor(objects))
    except (TooNew, Missing):
        raise
    except EnsembleError as error:
        return error.message
    except MALFORMED:
        return "its event cannot be applied"


def _fault(objects: Objects, commit: Commit, cursor: _Cursor) -> str:
    event = commit.event()
    if len(commit.parents) > 2 or (len(commit.parents) == 2) != (event.action == "merge"):
        return "its parents do not fit its action"
    previous = history.predecessor(commit)
    if event.steps_of(Repair) and not _is_fair(objects, commit):
        return "it is a repair that skips events which stand"
    if not all(map(objects.has, {previous, *commit.parents[1:]} - {b"", cursor.oid})):
        # At the edge of a shallow clone, all that can be checked is that the tree is harmless.
        edge = history.boundary(objects)
        is_cut = commit.oid in edge or (edge and event.action == "repair")
        return _harm(objects, commit) if is_cut else "it goes on from a commit that is not there"
    if previous != cursor.oid:
        cursor.go_to(previous)
    first = cursor.position + 1
    # A merge leaves a gap for the events that it brings.
    room = sum(history.position(objects, joined) for joined in commit.parents[1:])
    if not first <= event.position <= first + room:
        return "its position does not follow its parent's"
    if event.action == "merge" and commit.oid not in history.boundary(objects):
        for joined in history.joined_by(objects, commit):
            if reason := fault(objects, joined):
                return f"it joins {joined.oid.hex()[:12]}, and {reason}"
    engine.apply(cursor.state, event)
    cursor.oid, cursor.position = commit.oid, commit.position
    is_same = cursor.files.seal(save=False) == commit.tree
    return "" if is_same else "its tree is not what its event makes"


def _harm(objects: Objects, commit: Commit) -> str:
    """Read a tree that no verified event led up to: a link or an odd name is a fault."""
    try:
        # A few objects that list one another can spell billions of paths.
        if any(islice(tree.differences(objects, tree.EMPTY, commit.tree), _MOST_PATHS, None)):
            return f"its tree has over {_MOST_PATHS:,} paths"
    except Missing:
        raise
    except Damaged as error:
        return error.message
    return ""


def _joins(objects: Objects, commit: Commit, trusted: bytes) -> bool:
    """Whether this is the merge that brought `trusted` in."""
    if len(commit.parents) != 2 or commit.trailer("Action") != "merge":
        return False
    has = (objects.merge_bases(parent, trusted) == {trusted} for parent in commit.parents)
    return commit.parents[1] == trusted or list(has) == [False, True]


def _hand_made(line: list[bytes], trusted: bytes, sound: int, reason: str) -> Damage | None:
    if not reason:
        return None
    valid = line[sound - 1] if sound else trusted
    return Damage(HAND_MADE, line[-1], valid, tuple(line[sound:]), reason)


def _lineage(objects: Objects, tip: bytes) -> Iterator[Commit]:
    return history.lineage(objects, tip, lambda repair: _is_fair(objects, repair))


def _skipped(commit: Commit) -> list[bytes]:
    if history.predecessor(commit) in (*commit.parents[:1], b""):
        return []
    return [bytes.fromhex(oid) for oid in commit.event().steps_of(Repair)[0].skipped]


def _is_fair(objects: Objects, repair: Commit) -> bool:
    """A repair skips an unbroken run of commits up to its parent, and the first is no event."""
    run = [history.predecessor(repair), *_skipped(repair)]
    if not all(map(objects.has, run)):
        return bool(history.boundary(objects))
    skipped = [commits.read(objects, oid) for oid in run[1:]]
    links = zip(run, skipped, strict=False)
    return (
        bool(skipped)
        and repair.parents == (run[-1],)
        and all(oid in (*after.parents, history.predecessor(after)) for oid, after in links)
        and bool(fault(objects, skipped[0]))
    )


def _inspect_tip(objects: Objects, tip: bytes) -> Damage | None:
    bad: list[bytes] = []
    reason = ""
    for commit in _lineage(objects, tip):
        found = fault(objects, commit) or _harm(objects, commit)
        if not found:
            return Damage(HAND_MADE, tip, commit.oid, tuple(bad[::-1]), reason) if bad else None
        reason = found
        bad.append(commit.oid)
        if len(bad) > 100 and layout.HEADER.encode() not in objects.read(commit.tree):
            break
    return Damage(FOREIGN, tip)


def explain(damage: Damage, ref: str) -> Damaged:
    if damage.kind == FOREIGN:
        return Damaged(
            f"{ref} exists, but does not hold a ledger, so it is left alone",
            "give the ledger another ref: `git config ensemble.ref refs/heads/ensemble-ledger`",
        )
    what = {
        DELETED: "has been deleted",
        REWOUND: "has been moved back to an earlier event",
        REPLACED: "has been replaced by other history",
        HAND_MADE: f"has a commit made by hand ({b''.join(damage.commits[:1]).hex()[:12]})",
    }[damage.kind]
    return Damaged(
        f"the ledger's branch {ref} {what}", "run `ensemble doctor --fix`, which loses no event"
    )
