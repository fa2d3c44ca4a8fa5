"""A measured figure, and the targets that it is judged by."""

from collections.abc import Mapping
from typing import NamedTuple

from bench.harness.timing import ratio


class Target(NamedTuple):
    """A bound in the row's unit, or, with `of`, a multiple of a figure beside the row."""

    bound: float
    of: str
    is_ceiling: bool


def at_most(bound: float, of: str = "") -> Target:
    return Target(bound, of, True)


def at_least(bound: float, of: str = "") -> Target:
    return Target(bound, of, False)


class Row(NamedTuple):
    """`beside` holds the floors and peers that were measured with it; None is an absent peer."""

    name: str
    value: float
    unit: str = "ms"
    size: int | None = None
    beside: Mapping[str, float | None] = {}
    must: Target | None = None
    aim: Target | None = None
    steady: bool = True  # it has to stay within 20% of its figure at the smallest size
    charted: bool = False

    def against(self, target: Target) -> float | None:
        """The figure in the terms of the bound. None when that is relative to an absent peer."""
        if not target.of:
            return self.value
        other = self.beside[target.of]
        return None if other is None else ratio(self.value, other)

    def meets(self, target: Target) -> bool | None:
        found = self.against(target)
        if found is None:
            return None
        return found <= target.bound if target.is_ceiling else found >= target.bound
