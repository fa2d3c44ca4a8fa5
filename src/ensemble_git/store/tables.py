"""The index's SQLite file. Events are numbered from 1, along `history.everything`."""

import contextlib
import heapq
import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ensemble_git.store import modes

# Clocks order nothing, so a span only bounds the times in one block of numbers.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS entry (n INTEGER PRIMARY KEY, oid BLOB UNIQUE, position, joined);
CREATE TABLE IF NOT EXISTS keyed (key TEXT, n INTEGER, PRIMARY KEY (key, n)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS body (n INTEGER PRIMARY KEY, folded BLOB);
CREATE TABLE IF NOT EXISTS span (block INTEGER PRIMARY KEY, earliest TEXT, latest TEXT);
"""
_BLOCK = 32
_FIRST_PAGE = 32
_MOST_AT_ONCE = 10_000  # events in a transaction, for which readers wait
_LAST = "\U0010ffff"
_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


class Facts(NamedTuple):
    """What the index keeps of an event."""

    position: int
    time: str
    keys: tuple[str, ...]
    folded: bytes  # its body


class Entry(NamedTuple):
    oid: bytes
    joined: bool  # a merge brought it in
    facts: Facts


class Mark(NamedTuple):
    """An event that is in the tables. The default stands before the first."""

    n: int = 0
    oid: bytes = b""
    position: int = 0


class Query(NamedTuple):
    """An event matches if it has one of the keys or prefixes, and all the rest holds."""

    keys: frozenset[str] = frozenset()
    prefixes: tuple[str, ...] = ()
    folded: bytes = b""
    since: str = ""
    until: str = _LAST
    joined: bool = True  # whether the events that a merge brought in count

    def matches(self, entry: Entry) -> bool:
        _, time, keys, folded = entry.facts
        return (
            (not self.keys.isdisjoint(keys) or any(key.startswith(self.prefixes) for key in keys))
            and self.folded in folded
            and self.since <= time <= self.until
            and entry.joined <= self.joined
        )


class Tables:
    """Statements are read to their end: an open cursor would hold a lock while the caller works."""

    def __init__(self, path: str) -> None:
        self._database = _connect(path)

    def close(self) -> None:
        self._database.close()

    def ends(self) -> tuple[Mark, Mark]:
        """The first event and the last."""
        marks = self._marks("n IN (1, (SELECT max(n) FROM entry)) ORDER BY n") or [Mark()]
        return marks[0], marks[-1]

    def mark(self, oid: bytes) -> Mark | None:
        """The numbers below a joined event's are not its past, so it has no mark."""
        return next(iter(self._marks("oid = ? AND NOT joined", oid)), None)

    def count(self, key: str, last: int, most: int) -> int:
        statement = "SELECT count(*) FROM (SELECT 1 FROM keyed WHERE key = ? AND n <= ? LIMIT ?)"
        return int(self._database.execute(statement, (key, last, most)).fetchall()[0][0])

    def find(self, query: Query, last: int) -> Iterator[bytes]:
        """Newest first. Some may be just outside the query's times."""
        sources = []
        if "" in query.prefixes:
            sources.append("body" if query.folded else "entry")
        else:
            each = "json_each(:{}) AS wanted CROSS JOIN keyed ON keyed.key {}".format
            sources += [each("keys", "= wanted.value")] * bool(query.keys)
            inside = f"BETWEEN wanted.value AND wanted.value || '{_LAST}'"
            sources += [each("prefixes", inside)] * bool(query.prefixes)
        for stretch in self._stretches(query, last):
            rows = [self._rows(source, query, *stretch) for source in sources]
            for (_, oid), _ in groupby(heapq.merge(*rows, reverse=True)):
                yield oid

    def extend(self, known: Mark, entries: Sequence[Entry]) -> bool:
        """Put `entries`, oldest first, in the place of all after `known`. False if it cannot be."""
        for start in range(0, len(entries), _MOST_AT_ONCE):
            numbered = list(enumerate(entries[start : start + _MOST_AT_ONCE], known.n + 1))
            n, entry = numbered[-1]
            last = Mark(n, entry.oid, entry.facts.position)
            try:
                with self._database as database:
                    database.execute("PRAGMA cache_size = 4000")
                    database.execute("BEGIN IMMEDIATE")
                    # Another process may have got here first, with the same tip or another.
                    if known.n and not self._has(known):
                        return False
                    if not self._has(last):
                        self._cut(known)
                        self._insert(numbered)
            except sqlite3.DatabaseError:
                return False
            known = last
        return True

    def _has(self, mark: Mark) -> bool:
        return self._marks("n = ?", mark.n) == [mark]

    def _cut(self, last: Mark) -> None:
        if self.ends()[1] != last:
            for table in ("entry", "keyed", "body"):
                self._database.execute(f"DELETE FROM {table} WHERE n > ?", (last.n,))

    def _insert(self, numbered: list[tuple[int, Entry]]) -> None:
        insert = self._database.executemany
        insert(
            "INSERT INTO entry VALUES (?, ?, ?, ?)",
            [(n, oid, facts.position, int(joined)) for n, (oid, joined, facts) in numbered],
        )
        insert(
            "INSERT INTO body VALUES (?, ?)",
            [(n, entry.facts.folded) for n, entry in numbered if entry.facts.folded],
        )
        by_key: dict[str, list[int]] = {}
        by_block: dict[int, list[str]] = {}
        for n, entry in numbered:
            by_block.setdefault(n // _BLOCK, []).append(entry.facts.time)
            for key in entry.facts.keys:
                by_key.setdefault(key, []).append(n)
        insert(
            "INSERT INTO keyed SELECT key.key, n.value"
            " FROM json_each(?) AS key, json_each(key.value) AS n",
            [(_json(by_key),)],
        )
        insert(
            "INSERT INTO span VALUES (?, ?, ?) ON CONFLICT (block) DO UPDATE SET"
            " earliest = min(earliest, excluded.earliest), latest = max(latest, excluded.latest)",
            [(block, min(times), max(times)) for block, times in by_block.items()],
        )

    def _marks(self, condition: str, *values: object) -> list[Mark]:
        statement = f"SELECT n, oid, position FROM entry WHERE {condition}"
        return list(map(Mark._make, self._database.execute(statement, values)))

    def _stretches(self, query: Query, last: int) -> Iterator[tuple[int, int]]:
        """The first and last numbers of each run of blocks that can hold the query's times."""
        if not query.since and query.until == _LAST:
            yield 1, last
            return
        fits = "latest >= :since AND earliest <= :until"
        below = "SELECT block FROM span WHERE block <= :block AND {} ORDER BY block DESC LIMIT 1"

        def newest(condition: str, block: int) -> int:
            values = query._asdict() | {"block": block}
            rows = self._database.execute(below.format(condition), values).fetchall()
            return rows[0][0] if rows else -1

        block = last // _BLOCK
        while (top := newest(fits, block)) >= 0:
            block = newest(f"NOT ({fits})", top)
            yield (block + 1) * _BLOCK, min(last, (top + 1) * _BLOCK - 1)

    def _rows(
        self, source: str, query: Query, first: int, last: int
    ) -> Iterator[tuple[int, bytes]]:
        conditions = "n BETWEEN :first AND :last"
        if query.folded:
            source += " CROSS JOIN body USING (n)" * (source != "body")
            conditions += " AND instr(folded, :folded)"
        numbers = f"SELECT n FROM {source} WHERE {conditions} ORDER BY n DESC LIMIT :page"
        statement = f"SELECT n, oid, joined FROM ({numbers}) JOIN entry USING (n) ORDER BY n DESC"
        values: dict[str, object] = {"first": first, "folded": query.folded}
        values |= {"keys": _json(list(query.keys)), "prefixes": _json(query.prefixes)}
        page = _FIRST_PAGE
        while True:
            values |= {"last": last, "page": page}
            rows = self._database.execute(statement, values).fetchall()
            yield from ((n, oid) for n, oid, joined in rows if joined <= query.joined)
            if len(rows) < page:
                return
            # Each page of a prefix scans all its matches, so there must be few pages.
            last, page = rows[-1][0] - 1, page * 4


def _connect(path: str) -> sqlite3.Connection:
    for _ in range(2):
        try:
            database = sqlite3.connect(path, timeout=5, check_same_thread=False)
            modes.share(path)
            database.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = 64;" + _SCHEMA)
        except sqlite3.OperationalError:
            break
        except sqlite3.DatabaseError:
            with contextlib.suppress(OSError):
                os.unlink(path)
        else:
            return database
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.executescript(_SCHEMA + "PRAGMA query_only = ON")
    return database
