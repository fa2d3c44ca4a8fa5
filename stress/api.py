"""The process that acts through the Python API. It answers in the command line's words."""

import contextlib
import os
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from ensemble_git.ledger import Ledger
from stress import faults
from stress.clients import message_type
from stress.records import Operation
from stress.workload import LEASE


def serve(pipe: Connection, directory: Path, agent: str, env: dict[str, str], fault: str) -> None:
    """For each operation, send what was shown as text, and then a list of errors."""
    os.setsid()
    os.environ.clear()
    os.environ.update(env)
    if fault:
        faults.FAULTS[fault]()
    ledger = Ledger.open(directory, agent=agent, warn=lambda warning: None)
    pipe.send(os.getpid())
    with contextlib.suppress(EOFError, ConnectionError):  # the run has ended
        while True:
            operation = pipe.recv()
            try:
                _perform(ledger, operation, pipe.send)
            except Exception as error:
                pipe.send([str(error) if hasattr(error, "hint") else traceback.format_exc()])
            else:
                pipe.send([])


def _perform(ledger: Ledger, operation: Operation, show: Callable[[str], None]) -> None:
    kind, text, paths, other, flag = operation
    match kind:
        case "claim":
            modes = {name: flag == name for name in ("shared", "queue", "force")}
            result = ledger.claim(*paths, reason=text, ttl=LEASE, **modes)
            show("queued" if result.waiter else "claimed")
        case "release":
            show("".join(f"released {claim.path}" for claim in ledger.release(*paths).claims))
        case "transfer":
            ledger.transfer(*paths, to=other)
        case "check":
            ledger.check(*paths)
        case "send":
            show(ledger.send(other, text, key=text, type=message_type(other)).id)
        case "take":
            show(ledger.take().id)
        case "done":
            ledger.done(other, body=text)
        case "note":
            ledger.note(text)
        case "inbox":
            with ledger.reading() as inbox:
                show("\n".join(f"{{#{message.id}}}" for message in inbox.messages))
