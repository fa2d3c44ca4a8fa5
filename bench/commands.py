"""The command line

Each command as a new process, in a linked worktree. The import floor is
`python -c "import pygit2, click, json"`. For `inbox` and `overview`, hcom runs `listen` and `list`,
and agent-parley `status`. Memory is the peak resident size, which includes the pages of git's packs
that were mapped.
"""

import contextlib
import statistics
from collections.abc import Iterator
from functools import partial

from bench.harness import Action, Bench, Case, Row, at_most
from bench.harness.operations import OPERATIONS, Operation
from bench.harness.peers import HCOM, NAMES, PARLEY, PI, hcom, parley, pi
from bench.harness.scene import ME, OTHER, TEXT, Scene

_MOST_MEGABYTES = 50
_PEAK_SAMPLES = 5
_MAIN = ("overview", "send", "inbox", "claim")
# The commands that pi-ensemble has, with what it needs to run before each.
_PI: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("overview", "status", "messages --open", "messages", "claims", "board"), ()),
    **dict.fromkeys(("stale", "audit", "timeline", "doctor", "note", "send", "claim"), ()),
    **dict.fromkeys(("ack", "done", "init"), ()),
    "inbox": ("send", ME, TEXT, "--from", OTHER),
    "release": ("claim", "{}"),
    "retire": ("send", "{}", TEXT),
}


class Side:
    """ensemble-git and the peers, at one size."""

    def __init__(self, bench: Bench, size: int) -> None:
        self.size, self.subject = size, ""
        self.scene = Scene(bench, size)
        self.pi, self.hcom = pi.start(bench, size), hcom.start(bench, size)
        self.parley: parley.Parley | None = None

    def prepare(self, operation: Operation) -> None:
        self.subject = operation.prepare(self.scene)

    def run(self, operation: Operation) -> None:
        self.scene.checkout.run("ensemble", *operation.words(self.subject), codes=(operation.code,))

    def peak_megabytes(self, operation: Operation) -> float:
        peaks = []
        for _ in range(_PEAK_SAMPLES):
            self.prepare(operation)
            command = ("ensemble", *operation.words(self.subject))
            peaks.append(self.scene.checkout.weigh(*command, codes=(operation.code,))[1])
        return statistics.median(peaks)

    def peers(self, operation: Operation) -> dict[str, Case | None]:
        """The peers that have the operation. None is one that is absent."""
        name, nothing = operation.name, self.scene.nothing
        found = {PI: self._pi_case(operation)} if name in _PI else {}
        if name in ("send", "inbox", "overview"):
            found[HCOM] = self._hcom_case(name)
        if name == "overview":
            found[PARLEY] = (partial(self.parley.run, "status"), nothing) if self.parley else None
        return found

    def _pi_case(self, operation: Operation) -> Case | None:
        peer, subject = self.pi, [""]
        if peer is None:
            return None

        def prepare() -> None:
            # pi-ensemble answers any id, and an id will also do as a path and as a name.
            subject[0] = "msg_" + self.scene.new_name().zfill(16)
            if _PI[operation.name]:
                peer.run(*(word.format(subject[0]) for word in _PI[operation.name]))

        return lambda: peer.run(*operation.words(subject[0])), prepare

    def _hcom_case(self, name: str) -> Case | None:
        if self.hcom is None:
            return None
        send, nothing = partial(self.hcom.send, self.hcom.writers[0]), self.scene.nothing
        if name == "inbox":
            return self.hcom.inbox, send
        return (send if name == "send" else partial(self.hcom.run, "list")), nothing


def measure(bench: Bench) -> Iterator[Row]:
    sides = [Side(bench, size) for size in bench.ends]
    operations = [op for op in OPERATIONS if not bench.quick or op.name in _MAIN]
    for operation in operations:
        with contextlib.ExitStack() as stack:
            for side in sides if operation.name == "overview" else ():
                side.parley = stack.enter_context(parley.running(bench, side.size))
            yield from _rows(bench, sides, operation)
    yield from _memory(sides, [operation for operation in operations if operation.everyday])


def _memory(sides: list[Side], operations: list[Operation]) -> Iterator[Row]:
    """The main commands, the three that are hungriest at the largest size, and all that miss."""
    peaks = {operation: sides[-1].peak_megabytes(operation) for operation in operations}
    for rank, operation in enumerate(sorted(peaks, key=peaks.__getitem__, reverse=True)):
        if rank < 3 or peaks[operation] > _MOST_MEGABYTES or operation.name in _MAIN:
            name = f"Peak memory of `{operation.name}`"
            for side in sides:
                peak = peaks[operation] if side is sides[-1] else side.peak_megabytes(operation)
                yield Row(name, peak, "MB", side.size, must=at_most(_MOST_MEGABYTES))


def _rows(bench: Bench, sides: list[Side], operation: Operation) -> Iterator[Row]:
    floor, everyday = bench.IMPORTS, operation.everyday
    actions: dict[tuple[int, str], Action | None] = {(0, floor): bench.floors[floor]}
    before: dict[tuple[int, str], Action] = {}
    for side in sides:
        actions[side.size, ""] = partial(side.run, operation)
        before[side.size, ""] = partial(side.prepare, operation)
        for peer, case in side.peers(operation).items():
            if case:
                actions[side.size, peer], before[side.size, peer] = case
    peers = [key for key in actions if key[1] in NAMES]
    times = bench.time(actions, before=before, seconds=bench.seconds * everyday, sparse=peers)
    for side in sides:
        beside = {peer: times.get((side.size, peer)) for peer in side.peers(operation)}
        yield Row(
            f"`{operation.name}`",
            times[side.size, ""],
            size=side.size,
            beside={floor: times[0, floor], **beside},
            must=at_most(1.25, floor) if everyday else None,
            aim=at_most(1.1, floor) if everyday else None,
            steady=everyday,
            charted=operation.name in ("send", "overview"),
        )
        if operation.name in ("overview", "messages --open") and side.size == 100_000:
            yield Row(
                f"`{operation.name}` against pi-ensemble",
                times[side.size, ""],
                size=side.size,
                beside={PI: beside[PI]},
                must=at_most(0.5, PI),
                aim=at_most(0.33, PI),
            )
