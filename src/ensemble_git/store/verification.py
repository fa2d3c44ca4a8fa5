"""A commit is an event only if applying it to the last valid tree gives its tree."""

from collections.abc import Callable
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


class Damage(NamedTuple):
    kind: str
    tip: bytes
    last_valid: bytes = b""
    commits: tuple[bytes, ...] = ()  # those made by hand, oldest first
    reason: str = ""


def inspect(objects: Objects, tip: bytes, trusted: bytes) -> Damage | None:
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
    is_joined = False
    for commit in history.lineage(objects, tip):
        if commit.oid == trusted:
            break
        new.append(commit.oid)
        # A ledger that this one was joined to has its own past, which is taken on trust.
        is_joined = _joins(objects, commit, trusted)
        if is_joined or _skips_fairly(objects, commit, trusted):
            break
    else:
        is_cut = new[-1] in history.boundary(objects)
        if is_cut and _position(objects, new[-1]) > _position(objects, trusted):
            return _inspect_tip(objects, tip)  # a shallow fetch left a gap
        is_behind = objects.merge_bases(tip, trusted) == {tip}
        return Damage(REWOUND if is_behind else REPLACED, tip, trusted)
    damage = _replay(objects, new[::-1], trusted)
    return damage or (_inspect_tip(objects, tip) if is_joined else None)


def replay_all(
    objects: Objects, tip: bytes, progress: Callable[[int, int], None]
) -> tuple[int, Damage | None]:
    """Check all of history. Returns the number of events, and the first fault."""
    line = [commit.oid for commit in history.lineage(objects, tip)][::-1]
    return len(line), _replay(objects, line, b"", progress)


def fault(objects: Objects, commit: Commit) -> str:
    """Why `commit` is not an event; "" when it is one."""
    try:
        return _fault(objects, commit)
    except (TooNew, Missing):
        raise
    except EnsembleError as error:
        return error.message
    except MALFORMED:
        return "its event cannot be applied"


def _fault(objects: Objects, commit: Commit) -> str:
    event = commit.event()
    if len(commit.parents) > 2 or (len(commit.parents) == 2) != (event.action == "merge"):
        return "its parents do not fit its action"
    previous = history.predecessor(commit)
    if not all(map(objects.has, filter(None, (previous, *commit.parents[1:])))):
        # At the edge of a shallow clone, all that can be checked is that the tree is harmless.
        edge = history.boundary(objects)
        is_cut = commit.oid in edge or (edge and event.action == "repair")
        return _harm(objects, commit) if is_cut else "it goes on from a commit that is not there"
    first = (_position(objects, previous) if previous else 0) + 1
    # A merge leaves a gap for the events that it brings.
    room = sum(_position(objects, joined) for joined in commit.parents[1:])
    if not first <= event.position <= first + room:
        return "its position does not follow its parent's"
    if event.action == "merge" and commit.oid not in history.boundary(objects):
        for joined in history.joined_by(objects, commit):
            if reason := fault(objects, joined):
                return f"it joins {joined.oid.hex()[:12]}, and {reason}"
    files = tree.Tree(objects, commits.read(objects, previous).tree if previous else tree.EMPTY)
    engine.apply(State(files), event)
    return "" if files.seal(save=False) == commit.tree else "its tree is not what its event makes"


def _harm(objects: Objects, commit: Commit) -> str:
    """Read a tree that no verified event led up to: a link or an odd name is a fault."""
    try:
        for _ in tree.differences(objects, tree.EMPTY, commit.tree):
            pass
    except Missing:
        raise
    except Damaged as error:
        return error.message
    return ""


def _joins(objects: Objects, commit: Commit, trusted: bytes) -> bool:
    """Whether this is the merge that brought `trusted` in."""
    if len(commit.parents) != 2 or commit.trailer("Action") != "merge":
        return False
    has = [p == trusted or objects.merge_bases(p, trusted) == {trusted} for p in commit.parents]
    return has == [False, True]


def _replay(
    objects: Objects,
    line: list[bytes],
    valid: bytes,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Damage | None:
    for done, oid in enumerate(line):
        if reason := fault(objects, commits.read(objects, oid)):
            return Damage(HAND_MADE, line[-1], valid, tuple(line[done:]), reason)
        valid = oid
        progress(done + 1, len(line))
    return None


def _skips_fairly(objects: Objects, commit: Commit, trusted: bytes) -> bool:
    """A repair may skip the trusted tip if that stood on a fault that only a replay sees."""
    if history.predecessor(commit) in (*commit.parents[:1], b""):
        return False
    skipped = [bytes.fromhex(oid) for oid in commit.event().steps_of(Repair)[0].skipped]
    return trusted in skipped and bool(fault(objects, commits.read(objects, skipped[0])))


def _inspect_tip(objects: Objects, tip: bytes) -> Damage | None:
    bad: list[bytes] = []
    reason = ""
    for commit in history.lineage(objects, tip):
        found = fault(objects, commit) or _harm(objects, commit)
        if not found:
            return Damage(HAND_MADE, tip, commit.oid, tuple(bad[::-1]), reason) if bad else None
        reason = found
        bad.append(commit.oid)
        if len(bad) > 100 and layout.HEADER.encode() not in objects.read(commit.tree):
            break
    return Damage(FOREIGN, tip)


def _position(objects: Objects, oid: bytes) -> int:
    position = commits.read(objects, oid).trailer("Position")
    return int(position) if position.isdecimal() and len(position) < 10 else -1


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
