"""The three ways in. Each runs in processes of its own, which may be killed at any moment."""

import contextlib
import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stress.records import FAILED, KILLED, OK, REFUSED, Answer, Operation
from stress.workload import LEASE

ENSEMBLE = (sys.executable, "-m", "ensemble_git")
_REFUSALS = re.compile(r"is claimed by|is queued for by|does not hold|cannot go to|no request is")

# A restart is a fork of a process that has done the imports, so kills can be frequent.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["stress.api"])


class Client:
    """One agent in one worktree. `pid` is the process that acts for it, while there is one."""

    interface = ""

    def __init__(self, agent: str, directory: Path, env: Mapping[str, str], fault: str) -> None:
        self.agent, self.directory, self.env, self.fault = agent, directory, env, fault
        self.pid = 0
        self.busy = False
        self._killed = 0

    def ask(self, operation: Operation) -> Answer:
        self.start()
        self.busy = True
        try:
            return self._ask(operation)
        finally:
            self.busy = False

    def kill(self, with_children: bool) -> bool:
        pid = self.pid
        if not pid or pid == self._killed:
            return False
        self._killed = pid
        try:
            (os.killpg if with_children else os.kill)(pid, signal.SIGKILL)
        except ProcessLookupError:
            return False
        return True

    def start(self) -> None:
        """Have a process ready, if this interface keeps one."""

    def stop(self) -> None:
        """Let that process end by itself."""

    def _ask(self, operation: Operation) -> Answer:
        raise NotImplementedError

    def _died(self, pid: int, words: str) -> Answer:
        self.stop()
        return Answer(KILLED, words) if pid == self._killed else Answer(FAILED, f"died: {words}")


class Cli(Client):
    interface = "cli"

    def _ask(self, operation: Operation) -> Answer:
        # Files, since the children of a killed command would keep a pipe open.
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            process = subprocess.Popen(
                [*ENSEMBLE, *_arguments(operation), "--agent", self.agent],
                cwd=self.directory,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
            self.pid = process.pid
            code, self.pid = process.wait(), 0
            output.seek(0)
            errors.seek(0)
            if code < 0:
                return self._died(process.pid, output.read())
            return _error(output.read() + errors.read()) if code else Answer(OK, output.read())


class Api(Client):
    interface = "api"

    def start(self) -> None:
        from stress import api

        if not self.pid:
            self._pipe, theirs = _FORKS.Pipe()
            arguments = (theirs, self.directory, self.agent, dict(self.env), self.fault)
            self._process = _FORKS.Process(target=api.serve, args=arguments, daemon=True)
            self._process.start()
            theirs.close()
            self.pid = self._pipe.recv()

    def stop(self) -> None:
        if self.pid:
            self.pid = 0
            self._pipe.close()
            self._process.join()

    def _ask(self, operation: Operation) -> Answer:
        words = ""
        try:
            self._pipe.send(operation)
            while isinstance(reply := self._pipe.recv(), str):
                words += reply
        except (EOFError, OSError):
            return self._died(self.pid, words)
        return _error(str(reply[0])) if reply else Answer(OK, words)


class Mcp(Client):
    interface = "mcp"

    def start(self) -> None:
        if self.pid:
            return
        self._process = subprocess.Popen(
            [*ENSEMBLE, "mcp", "--agent", self.agent],
            cwd=self.directory,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._calls = 0
        me = {"name": "stress", "version": "1"}
        self._call("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=me)
        self._send(method="notifications/initialized")
        self.pid = self._process.pid

    def stop(self) -> None:
        if self.pid:
            self.pid = 0
            self._process.communicate()

    def _ask(self, operation: Operation) -> Answer:
        name, arguments = _tool(operation)
        try:
            reply = self._call("tools/call", name=name, arguments=arguments)
        except (ValueError, OSError):
            return self._died(self.pid, "")
        if "error" in reply:
            return Answer(FAILED, str(reply["error"]))
        words = reply["result"]["content"][0]["text"]
        return _error(words) if reply["result"].get("isError") else Answer(OK, words)

    def _call(self, method: str, **params: object) -> Any:
        assert self._process.stdout
        self._calls += 1
        self._send(id=self._calls, method=method, params=params)
        return json.loads(self._process.stdout.readline())

    def _send(self, **message: object) -> None:
        assert self._process.stdin
        line = json.dumps({"jsonrpc": "2.0", **message}) + "\n"
        os.write(self._process.stdin.fileno(), line.encode())


def lock_holders() -> set[int]:
    """The processes that hold a kernel lock. Only Linux tells."""
    with contextlib.suppress(OSError):
        held = re.findall(r"(?m)^\d+: FLOCK +\w+ +WRITE (\d+)", Path("/proc/locks").read_text())
        return set(map(int, held))
    return set()


def _error(words: str) -> Answer:
    return Answer(REFUSED if _REFUSALS.search(words) else FAILED, words)


def _arguments(operation: Operation) -> list[str]:
    kind, text, paths, other, flag = operation
    match kind:
        case "claim":
            return [kind, *paths, "--reason", text, "--ttl", LEASE, *[f"--{flag}"] * bool(flag)]
        case "transfer":
            return [kind, *paths, "--to", other]
        case "send":
            return [kind, other, text, "--key", text, "--type", message_type(other)]
        case "done":
            return [kind, other, "--body", text]
    return [kind, *paths, *filter(None, [text])]


def _tool(operation: Operation) -> tuple[str, dict[str, object]]:
    kind, text, paths, other, flag = operation
    match kind:
        case "claim":
            flags = {flag: True} if flag else {}
            return kind, {"paths": paths, "reason": text, "ttl": LEASE, **flags}
        case "send":
            return kind, {"to": other, "body": text, "key": text, "type": message_type(other)}
        case "take" | "done":
            return "request", {"action": kind, "id": other, "body": text}
        case "note":
            return "board", {"note": text}
    return kind, {"paths": paths} if paths else {}


def message_type(to: str) -> str:
    """Only what goes to the pool is a request, since only that is ever closed."""
    return "handoff" if to == "@any" else "note"
