"""Lists are bounded, and say how much they leave out."""

from collections.abc import Iterator
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Page(NamedTuple, Generic[T]):
    """Rows, and how many more were left out. None means some, but they were not counted."""

    rows: list[T]
    omitted: int | None = 0


def most(limit: int) -> int | None:
    """A limit as the end of a slice. One of 0 or less means all."""
    return limit if limit > 0 else None


def latest(newest_first: Iterator[T], limit: int) -> Page[T]:
    """`last`, of rows that would be costly to count."""
    found = list(islice(newest_first, limit + 1 if limit > 0 else None))
    return Page(found[:limit][::-1], None) if 0 < limit < len(found) else Page(found[::-1])


def last(rows: list[T], limit: int) -> Page[T]:
    """The last `limit` rows; 0 means all."""
    return Page(rows[-limit:], max(0, len(rows) - limit)) if limit > 0 else Page(rows)
