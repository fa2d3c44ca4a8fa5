"""A measured figure, and the targets that it is judged by."""

from collections.abc import Mapping
from typing import NamedTuple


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

    def meets(self, target: Target) -> bool | None:
        """None when the target is relative to a peer that is absent."""
        scale = self.beside[target.of] if target.of else 1
        if scale is None:
            return None
        limit = target.bound * scale
        return self.value <= limit if target.is_ceiling else self.value >= limit
