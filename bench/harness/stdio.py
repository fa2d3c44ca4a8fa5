"""A client of `ensemble mcp` that adds next to nothing to the server's time."""

import json
import subprocess
from typing import Any

from bench.harness.checkout import Checkout


class Client:
    def __init__(self, checkout: Checkout, agent: str, *options: str) -> None:
        command = ("ensemble", "mcp", "--agent", agent, *options)
        self._process = checkout.start(*command, stdin=subprocess.PIPE)
        who = {"name": "bench", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=who)
        self._write({"method": "notifications/initialized"})

    def ask(self, method: str, **params: object) -> Any:
        self._write({"id": 1, "method": method, "params": params})
        assert self._process.stdout
        return json.loads(self._process.stdout.readline())["result"]

    def call(self, tool: str, **arguments: object) -> str:
        result = self.ask("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return str(result["content"][0]["text"])

    def close(self) -> None:
        self._process.communicate(timeout=30)

    def _write(self, message: dict[str, object]) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self._process.stdin, flush=True)
