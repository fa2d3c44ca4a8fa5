"""Times that remember their samples, so that two of them can be compared round by round.

A machine's speed drifts over seconds. Two medians can each land in another spell of it, while two
samples of one round share theirs.
"""

import itertools
import random
import statistics
import time
from collections.abc import Callable, Collection, Mapping
from typing import Self, TypeVar

Action = Callable[[], object]
Key = TypeVar("Key")
_ENOUGH = 40  # rounds; more writes than these would fill the ledger that stands for an empty one
_rounds = itertools.count()


class Timing(float):
    """The median of `samples`, which are milliseconds by the number of their round."""

    samples: dict[int, float]

    def __new__(cls, samples: dict[int, float]) -> Self:
        timing = super().__new__(cls, statistics.median(samples.values()))
        timing.samples = samples
        return timing


def ratio(figure: float, other: float) -> float:
    """The median of the ratios within each round, or of the figures if they share no round."""
    if isinstance(figure, Timing) and isinstance(other, Timing):
        shared = figure.samples.keys() & other.samples.keys()
        if shared:
            return statistics.median(figure.samples[n] / other.samples[n] for n in shared)
    return figure / other


def in_rounds(
    actions: Mapping[Key, Action],
    before: Mapping[Key, Action],
    repeats: int,
    seconds: float,
    sparse: Collection[Key],
) -> dict[Key, Timing]:
    """The number of rounds depends on the clock alone, and never on a verdict."""
    samples: dict[Key, dict[int, float]] = {name: {} for name in actions}
    done, spent = -1, 0.0  # the first round only warms up
    while done < repeats or (spent < seconds and done < _ENOUGH):
        number = next(_rounds)
        names = [name for name in actions if done < repeats or name not in sparse]
        # Shuffled, so that no action always follows the same other one.
        for name in random.Random(number).sample(names, len(names)):
            begun = time.perf_counter()
            if name in before:
                before[name]()
            start = time.perf_counter()
            actions[name]()
            end = time.perf_counter()
            if done >= 0:
                samples[name][number] = 1000 * (end - start)
            if name not in sparse:
                spent += end - begun
        done += 1
    return {name: Timing(found) for name, found in samples.items()}
