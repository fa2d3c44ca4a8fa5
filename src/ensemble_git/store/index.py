"""A local index of history by key (`message:ID`, `to:NAME`, ...), time and text.

It may lag, be read-only or be deleted: whatever it lacks is found by walking.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice

from ensemble_git.rules import patterns
from ensemble_git.rules.events import Event
from ensemble_git.store import commits, history
from ensemble_git.store.commits import Commit
from ensemble_git.store.objects import Objects
from ensemble_git.store.tables import Entry, Facts, Mark, Query, Tables

_LONGEST_LAG = 80  # keys, of which a usual event has three or four
_LONGEST_WALK = 1000  # events. A reader that wants more waits for the index to catch up
_MOST_COUNTED = 10_000  # events, so that counting does not grow with history


class _Gap:
    """The events that the tables lack, newest first, and the one before them."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.known = Mark()


class Index:
    def __init__(self, objects: Objects, local: str) -> None:
        self._objects = objects
        self._path = f"{local}/index.sqlite"
        self._facts: dict[bytes, Facts] = {}
        self._last_gap = _Gap()

    def learn(self, oid: bytes, event: Event) -> None:
        """Spare the decoding of an event that this process has just made."""
        self._facts[oid] = _facts(event)

    def find(
        self, tip: bytes, keys: Sequence[str], since: str = "", words: str = ""
    ) -> Iterator[Commit]:
        """The commits that mention any key, newest first. A key that ends in `*` is a prefix.

        Their time is not before `since`, and their body holds `words` in any case.
        """
        exact = frozenset(key for key in keys if not key.endswith("*"))
        prefixes = tuple(key[:-1] for key in keys if key.endswith("*"))
        return self._find(tip, Query(exact, prefixes, _folded(words), since))

    def last_until(self, tip: bytes, instant: str) -> Commit | None:
        """The newest commit of the tip's lineage whose time is not after `instant`."""
        return next(self._find(tip, Query(prefixes=("",), until=instant, joined=False)), None)

    def count(self, tip: bytes, keys: Sequence[str]) -> int | None:
        """How many commits `find` gives, for whole keys that no event has two of; None if many."""
        with closing(Tables(self._path)) as tables:
            gap = _Gap()
            recent = sum(map(Query(frozenset(keys)).matches, self._walk(tables, tip, gap)))
            found = recent + sum(tables.count(key, gap.known.n, _MOST_COUNTED + 1) for key in keys)
        return found if found <= _MOST_COUNTED else None

    def catch_up(self, tip: bytes) -> None:
        with closing(Tables(self._path)) as tables:
            list(self._walk(tables, tip, _Gap(), lag=0))

    def _find(self, tip: bytes, query: Query) -> Iterator[Commit]:
        with closing(Tables(self._path)) as tables:
            gap = _Gap()
            # A search can pass over most commits undecoded, so it does not wait for the index.
            clue = _clue(query.folded)
            walk = self._missing(tables, tip, gap, clue) if clue else self._walk(tables, tip, gap)
            for entry in filter(query.matches, walk):
                yield commits.read(self._objects, entry.oid)
            for oid in tables.find(query, gap.known.n):
                commit = commits.read(self._objects, oid)
                if query.since <= commit.trailer("Time") <= query.until:
                    yield commit

    def _walk(
        self, tables: Tables, tip: bytes, gap: _Gap, lag: int = _LONGEST_LAG
    ) -> Iterator[Entry]:
        """Fill `gap`, giving its entries on the way. One that is long goes into the tables."""
        missing = self._missing(tables, tip, gap)
        for entry in islice(missing, _LONGEST_WALK):
            gap.entries.append(entry)
            yield entry
        rest = list(missing)
        gap.entries += rest
        self._last_gap = gap
        durable = [entry for entry in gap.entries if entry.oid not in self._objects.pending]
        is_long = sum(len(entry.facts.keys) for entry in durable) > lag
        if is_long and tables.extend(gap.known, durable[::-1]):
            self._facts, self._last_gap = {}, _Gap()
        yield from rest

    def _missing(self, tables: Tables, tip: bytes, gap: _Gap, clue: str = "") -> Iterator[Entry]:
        """The events that the tables lack, less those whose commit lacks `clue`."""
        before, (first, last) = self._last_gap, tables.ends()
        # The numbers change all the way down with a merge, or when a shallow clone is deepened.
        is_numbered = first.position <= 1 or not self._has_a_past(first.oid)
        walked = before.entries[0].oid if before.entries and before.known == last else b""
        lineage = tip
        for commit in history.everything(self._objects, tip):
            oid = commit.oid
            if is_numbered and oid == walked:
                gap.known = last
                yield from before.entries
                return
            may_be_known = is_numbered and last.n and commit.position <= last.position
            if may_be_known and (known := tables.mark(oid)):
                gap.known = known
                return
            if not clue or clue in commit.message.decode(errors="replace").casefold():
                facts = self._facts.get(oid) or self._facts.setdefault(oid, _facts(commit.event()))
                yield Entry(oid, oid != lineage, facts)
            lineage = history.predecessor(commit) if oid == lineage else lineage
            is_numbered = is_numbered and len(commit.parents) < 2
            # Without reading it: that commit is often the newest packed one.
            is_next = is_numbered and commit.parents == (lineage,) == (last.oid,)
            if is_next and oid not in history.boundary(self._objects):
                gap.known = last
                return

    def _has_a_past(self, oid: bytes) -> bool:
        older = islice(history.lineage(self._objects, oid), 1, None)
        return self._objects.has(oid) and any(older)


def _facts(event: Event) -> Facts:
    keys = tuple(map(sys.intern, event.mentions()))  # all of history may be in memory
    return Facts(event.position, event.time, keys, _folded(event.words))


def _clue(folded: bytes) -> str:
    """The longest stretch of a text that a commit is sure to hold unescaped."""
    return max(re.split(rb"[^!-\[\]-~]", folded), key=len).decode()


def _folded(words: str) -> bytes:
    return patterns.fold(words).encode(errors="surrogatepass")
