"""Stdin and stdout as the two streams that the SDK's server runs on.

The SDK's own transport passes each line through a thread and a task, in both directions, and that
costs more than most tools do.
"""

import asyncio
import contextlib
import json
import os
import selectors
from collections import deque
from collections.abc import Callable
from typing import Self

import anyio
from anyio.abc import AsyncResource
from mcp import types
from mcp.shared.message import SessionMessage

from ensemble_git.errors import InvalidInput

_MOST_MIB = 16  # of one line; far more than any tool takes


def event_loop() -> asyncio.AbstractEventLoop:
    """Unlike epoll, select takes any stdin, a file too, and needs no system call to arm it."""
    return asyncio.SelectorEventLoop(selectors.SelectSelector())


class Output(AsyncResource):
    """`after` is given each message once it has left the process."""

    def __init__(self, after: Callable[[types.JSONRPCMessage], None]) -> None:
        self._descriptor, self._after = os.dup(1), after
        os.dup2(2, 1)  # nothing that a child prints may reach the client

    async def send(self, item: SessionMessage) -> None:
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
        try:
            while line:
                line = line[os.write(self._descriptor, line) :]
        except OSError as error:
            raise anyio.BrokenResourceError from error
        self._after(item.message)

    async def aclose(self) -> None:
        pass


class Input(AsyncResource):
    """A request that is malformed is answered here, or its client would wait for ever."""

    def __init__(self, output: Output) -> None:
        self._descriptor, self._output = os.dup(0), output
        self._lines, self._partial = deque[bytes](), bytearray()
        self.failure: InvalidInput | None = None  # why it ended before stdin did
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)  # nor may a child take what the client sends

    async def receive(self) -> SessionMessage:
        while True:
            line = await self._line()
            try:
                return SessionMessage(types.jsonrpc_message_adapter.validate_json(line))
            except ValueError:
                if line.strip():
                    with contextlib.suppress(anyio.BrokenResourceError):
                        await self._output.send(SessionMessage(_refusal(line)))

    async def _line(self) -> bytes:
        while not self._lines:
            await anyio.wait_readable(self._descriptor)
            chunk = os.read(self._descriptor, 65_536)
            if len(self._partial) > _MOST_MIB << 20:
                self.failure = InvalidInput(
                    f"a message is over the limit of {_MOST_MIB} MiB",
                    "have the client start the server again",
                )
            if self.failure or not (chunk or self._partial):
                raise anyio.EndOfStream
            *ends, rest = (chunk or b"\n").split(b"\n")
            for end in ends:
                self._lines.append(bytes(self._partial + end))
                self._partial.clear()
            self._partial += rest
        return self._lines.popleft()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage:
        try:
            return await self.receive()
        except anyio.EndOfStream:
            raise StopAsyncIteration from None

    async def aclose(self) -> None:
        pass


def _refusal(line: bytes) -> types.JSONRPCError:
    code, found = types.PARSE_ERROR, None
    # This parser takes half of a surrogate pair, which a model may write and the SDK refuses.
    with contextlib.suppress(ValueError, RecursionError, AttributeError):
        document, code = json.loads(line.decode(errors="replace")), types.INVALID_REQUEST
        found = document.get("id")
    is_id = type(found) is int or (isinstance(found, str) and found.isprintable())
    error = types.ErrorData(code=code, message="this is not a JSON-RPC message in valid Unicode")
    return types.JSONRPCError(jsonrpc="2.0", id=found if is_id else None, error=error)
