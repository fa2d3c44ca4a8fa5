"""hcom, whose command line is native code. It has no claims."""

import contextlib
import sqlite3
import subprocess
from pathlib import Path

from bench.harness import peers
from bench.harness.run import Bench
from bench.harness.scene import TEXT

READER = "reader"


class Hcom:
    def __init__(self, bench: Bench, size: int, writers: int) -> None:
        self._program = peers.installed(bench.options.cache, peers.HCOM)
        self._place = peers.home(bench)
        self.writers = [f"writer{number}" for number in range(writers)]
        for name in (READER, *self.writers):
            self.run("start", "--as", name)
        self.send(self.writers[0])
        self._repeat_message(size)

    def run(self, *words: str) -> str:
        return self._place.run(self._program, *words)

    def send(self, sender: str) -> None:
        self.run("send", f"@{READER}", "--name", sender, "--", TEXT)

    def inbox(self) -> None:
        assert TEXT in self.run("listen", "1", "--name", READER)

    def listen(self) -> "subprocess.Popen[str]":
        return self._place.start(self._program, "listen", "30", "--json", "--name", READER)

    def _repeat_message(self, size: int) -> None:
        """Its past is copies of one real message, read by all: sending them takes too long."""
        path = Path((self._place.env or {})["HOME"], ".hcom/hcom.db")
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            fields = "timestamp, type, instance, data"
            row = database.execute(f"SELECT {fields} FROM events WHERE type = 'message'").fetchone()
            database.executemany(f"INSERT INTO events ({fields}) VALUES (?, ?, ?, ?)", [row] * size)
            database.execute("UPDATE instances SET last_event_id = (SELECT max(id) FROM events)")


def start(bench: Bench, size: int, writers: int = 1) -> Hcom | None:
    present = bench.options.peers and peers.installed(bench.options.cache, peers.HCOM).exists()
    return Hcom(bench, size, writers) if present else None
