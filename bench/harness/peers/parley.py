"""agent-parley: a server on loopback, and a stand-in `claude` that only notes what it is given."""

import contextlib
import http.client
import json
import os
import secrets
import shlex
import signal
import socket
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bench.harness import peers
from bench.harness.checkout import Checkout
from bench.harness.run import Bench
from bench.harness.scene import TEXT

_STAND_IN = """\
#!/bin/sh
[ "$1" = --version ] && exec echo "2.1.300 (Claude Code)"
printf '%s\\0' "$AGENT_PARLEY_TOKEN" "$PWD" "$@" end > "$HOME/$AGENT_PARLEY_PARTICIPANT.given"
exec sleep 3600
"""


class Lane(NamedTuple):
    """One agent."""

    name: str
    port: int
    token: str
    checkout: Checkout
    hook: list[str]

    def ask(self, method: str, **params: object) -> Any:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Agent-Parley-Protocol": "1",
            "Content-Type": "application/json",
        }
        # The server closes the connection after each answer.
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", "/mcp/", body.encode(), headers)
            return json.load(connection.getresponse())["result"]

    def call(self, tool: str, **arguments: object) -> str:
        result = self.ask("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return str(result["content"][0]["text"])

    def send(self, to: str) -> None:
        key = secrets.token_hex(8)
        self.call("send_message", to=[to], subject=key, body_md=TEXT, idempotency_key=key)


class Parley:
    def __init__(self, bench: Bench, stack: contextlib.ExitStack) -> None:
        self._program = peers.installed(bench.options.cache, peers.PARLEY)
        self._place, self._stack = peers.home(bench), stack
        env = self._place.env or {}
        self._home = Path(env["HOME"])
        self._state = self._home / ".local/state/agent-parley"
        self.lanes: list[Lane] = []
        Path(env["PATH"], "claude").write_text(_STAND_IN)
        Path(env["PATH"], "claude").chmod(0o755)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._state.mkdir(0o700, parents=True)
        for name, settings in (
            ("config.json", {"port": self._port, "token": secrets.token_urlsafe()}),
            ("supervision.json", {"max_load_ratio": 1000, "min_available_mib": 0}),
        ):
            (self._state / name).write_text(json.dumps(settings))
        stack.callback(self.run, "down")

    def run(self, *words: str) -> str:
        return self._place.run(self._program, *words)

    def add_lane(self, name: str) -> None:
        launcher = self._place.start(
            *(self._program, "run", name, "--provider", "claude"),
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._stack.callback(_end, launcher)
        noted, deadline = self._home / f"{name}.given", time.monotonic() + 60
        while not (noted.exists() and noted.read_text().endswith("end\0")):
            assert launcher.poll() is None, launcher.communicate()[0]
            assert time.monotonic() < deadline, "agent-parley did not start the stand-in"
            time.sleep(0.02)
        token, directory, *words = noted.read_text().split("\0")
        hooks = json.loads(words[words.index("--settings") + 1])["hooks"]
        hook = shlex.split(hooks["PreToolUse"][0]["hooks"][0]["command"])
        env = {**(self._place.env or {}), "AGENT_PARLEY_PARTICIPANT": name}
        self.lanes.append(Lane(name, self._port, token, Checkout(Path(directory), env), hook))

    def repeat_message(self, size: int) -> None:
        """Its past is copies of one real message, read by all: sending them takes too long."""
        self.lanes[1].send(self.lanes[0].name)
        path = self._state / "bridge.sqlite3"
        with contextlib.closing(sqlite3.connect(path, timeout=30)) as database, database:
            (last,) = database.execute("SELECT max(id) FROM messages").fetchone()
            database.executemany(
                """INSERT INTO messages
                (id, project_id, sender_id, thread_id, subject, body_md, dedup_key)
                SELECT :id, project_id, sender_id, 'past' || :id, subject, body_md, 'past' || :id
                FROM messages WHERE id = :last""",
                ({"id": last + 1 + number, "last": last} for number in range(size)),
            )
            database.execute(
                """INSERT INTO message_recipients (message_id, agent_id)
                SELECT id, agent_id FROM messages, message_recipients
                WHERE id > :last AND message_id = :last""",
                {"last": last},
            )
            database.execute("UPDATE message_recipients SET read_ts = CURRENT_TIMESTAMP")


@contextlib.contextmanager
def running(bench: Bench, size: int, lanes: int = 2) -> Iterator[Parley | None]:
    if not (bench.options.peers and peers.installed(bench.options.cache, peers.PARLEY).exists()):
        yield None
        return
    with contextlib.ExitStack() as stack:
        parley = Parley(bench, stack)
        for number in range(lanes):
            parley.add_lane(f"lane{number}")
        parley.repeat_message(size)
        yield parley


def _end(launcher: "subprocess.Popen[str]") -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(launcher.pid, signal.SIGKILL)
    launcher.wait()
