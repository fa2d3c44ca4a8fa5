"""A local index from keys (`message:ID`, `to:NAME`, ...) to events, so look-ups skip history.

It may lag, be read-only or be deleted: whatever it lacks is found by walking.
"""

import contextlib
import heapq
import itertools
import os
import sqlite3
from collections.abc import Iterator, Sequence

from ensemble_git.rules.events import Event
from ensemble_git.store import commits, history
from ensemble_git.store.commits import Commit
from ensemble_git.store.objects import Objects

_SCHEMA = """
CREATE TABLE IF NOT EXISTS event (n INTEGER PRIMARY KEY, oid BLOB NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS mention (key TEXT, n INTEGER, PRIMARY KEY (key, n)) WITHOUT ROWID;
"""
_LONGEST_WALK = 24
_PAGE = 256
_HOUR = "hour:"
_LAST = "\U0010ffff"
EVERYTHING = "*"


class Index:
    def __init__(self, objects: Objects, local: str) -> None:
        self._objects = objects
        self._path = f"{local}/index.sqlite"
        self._known: dict[bytes, set[str]] = {}

    def learn(self, oid: bytes, event: Event) -> None:
        """Spare the decoding of an event that this process has just made."""
        self._known[oid] = event.mentions() | {_hour(event.time)}

    def find(self, tip: bytes, keys: Sequence[str], since: str = "") -> Iterator[Commit]:
        """The commits that mention any key, newest first. A key that ends in `*` is a prefix.

        With `since`, it stops where all that remain are older, however clocks were set.
        """
        with contextlib.closing(self._open()) as database:
            recent, known = self._recent(database, tip, keys)
            rows = [self._rows(database, key, known) for key in keys]
            first = self._first_since(database, since) or known + 1 if since else 0
            merged = (row for row, _ in itertools.groupby(heapq.merge(*rows, reverse=True)))
            older = (oid for _, oid in itertools.takewhile(lambda row: row[0] >= first, merged))
            for oid in itertools.chain(recent, older):
                yield commits.read(self._objects, oid)

    def count(self, tip: bytes, keys: Sequence[str]) -> int:
        """How many commits `find` gives, for whole keys that no event has two of."""
        with contextlib.closing(self._open()) as database:
            recent, known = self._recent(database, tip, keys)
            query = "SELECT count(*) FROM mention WHERE key = ? AND n <= ?"
            older: int = sum(database.execute(query, (key, known)).fetchone()[0] for key in keys)
            return len(recent) + older

    def catch_up(self, tip: bytes) -> None:
        with contextlib.closing(self._open()) as database:
            self._extend(database, *self._gap(database, tip))

    def _open(self) -> sqlite3.Connection:
        for _ in range(2):
            try:
                database = sqlite3.connect(self._path, timeout=5, check_same_thread=False)
                database.executescript(
                    "PRAGMA synchronous = NORMAL; PRAGMA cache_size = 64;" + _SCHEMA
                )
            except sqlite3.OperationalError:
                break
            except sqlite3.DatabaseError:
                with contextlib.suppress(OSError):
                    os.unlink(self._path)
            else:
                return database
        database = sqlite3.connect(":memory:", check_same_thread=False)
        database.executescript(_SCHEMA)
        return database

    def _recent(
        self, database: sqlite3.Connection, tip: bytes, keys: Sequence[str]
    ) -> tuple[list[bytes], int]:
        """The matches that the index lacks, and the number of the newest event that it has."""
        gap, known = self._gap(database, tip)
        on_disk = [oid for oid in gap if oid not in self._objects.pending]
        if len(on_disk) > _LONGEST_WALK and self._extend(database, on_disk, known):
            gap, known = self._gap(database, tip)
        exact, prefixes = set(keys), tuple(key[:-1] for key in keys if key.endswith("*"))
        return [
            oid
            for oid in gap
            if any(key in exact or key.startswith(prefixes) for key in self._mentions(oid))
        ], known

    def _gap(self, database: sqlite3.Connection, tip: bytes) -> tuple[list[bytes], int]:
        """The commits that the index lacks, newest first, and the number of the next one."""
        gap: list[bytes] = []
        # Numbers follow the walk, which a merge changes all the way down.
        usable = database.execute("SELECT 1 FROM event LIMIT 1").fetchall() != []
        for commit in history.everything(self._objects, tip):
            query = "SELECT n FROM event WHERE oid = ?"
            if usable and (rows := database.execute(query, (commit.oid,)).fetchall()):
                return gap, rows[0][0]
            usable = usable and len(commit.parents) < 2
            gap.append(commit.oid)
        return gap, 0

    def _extend(self, database: sqlite3.Connection, gap: list[bytes], known: int) -> bool:
        if not gap:
            return True
        numbered = list(enumerate(reversed(gap), known + 1))
        mentions = sorted((key, n) for n, oid in numbered for key in self._mentions(oid))
        # Of each hour, the first event is enough.
        mentions = [
            (key, n)
            for (before, _), (key, n) in itertools.pairwise([("", 0), *mentions])
            if key != before or not key.startswith(_HOUR)
        ]
        try:
            with database:
                database.execute("PRAGMA cache_size = 4000")
                database.execute("BEGIN IMMEDIATE")
                stored = database.execute(
                    "SELECT oid FROM event WHERE n = ?", (known + 1,)
                ).fetchall()
                if stored and stored[0][0] == gap[-1]:
                    return True  # another process has just done it
                if stored:
                    database.execute("DELETE FROM event WHERE n > ?", (known,))
                    database.execute("DELETE FROM mention WHERE n > ?", (known,))
                database.executemany("INSERT INTO event VALUES (?, ?)", numbered)
                database.executemany("INSERT INTO mention VALUES (?, ?)", mentions)
        except sqlite3.DatabaseError:
            return False
        self._known.clear()
        return True

    def _mentions(self, oid: bytes) -> set[str]:
        if oid not in self._known:
            self.learn(oid, commits.read(self._objects, oid).event())
        return self._known[oid]

    def _first_since(self, database: sqlite3.Connection, since: str) -> int | None:
        query = "SELECT min(n) FROM mention WHERE key >= ? AND key < ?"
        first: int | None = database.execute(query, (_hour(since), _HOUR + _LAST)).fetchone()[0]
        return first

    def _rows(
        self, database: sqlite3.Connection, key: str, last: int
    ) -> Iterator[tuple[int, bytes]]:
        joined = "SELECT n, oid FROM mention JOIN event USING (n) WHERE"
        if key.endswith("*") and key != EVERYTHING:
            query = f"{joined} key >= ? AND key < ? AND +mention.n <= ? ORDER BY +n DESC"
            yield from database.execute(query, (key[:-1], key[:-1] + _LAST, last)).fetchall()
            return
        query = f"{joined} key = :key AND mention.n <= :last ORDER BY mention.n DESC"
        if key == EVERYTHING:
            query = "SELECT n, oid FROM event WHERE n <= :last ORDER BY n DESC"
        # By pages: an open cursor would hold a lock while the caller works.
        page = f"{query} LIMIT {_PAGE}"
        while rows := database.execute(page, {"key": key, "last": last}).fetchall():
            yield from rows
            last = rows[-1][0] - 1


def _hour(instant: str) -> str:
    return _HOUR + instant[:13]
