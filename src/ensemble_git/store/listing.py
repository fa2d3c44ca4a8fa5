"""Decoded claims, kept in one local file by their objects, so that a long list is quick to read.

An object never changes, so the file cannot be stale. It serves lists only, and never a verdict.
"""

import contextlib
import marshal
import os
from typing import Any
from zlib import crc32

from ensemble_git.rules.records import Claim
from ensemble_git.rules.state import State
from ensemble_git.store import disk
from ensemble_git.store.tree import Tree

_WORTH_READING = 200  # claims in a list
_WORTH_WRITING = 32  # claims that the file lacks
_Rows = dict[bytes, tuple[Any, ...]]


def claims(local: str, state: State, paths: list[str]) -> list[Claim]:
    """The claims in these files of the state."""
    if len(paths) < _WORTH_READING:
        return [state.load(Claim, path) for path in paths]
    assert isinstance(state.files, Tree)
    file, oids = f"{local}/claims-listed", list(map(state.files.object_at, paths))
    known = _read(file)
    found = [
        Claim._make(known[oid]) if oid in known else state.load(Claim, path)
        for oid, path in zip(oids, paths, strict=True)
    ]
    if len(set(oids) - known.keys()) >= _WORTH_WRITING and os.path.isdir(local):
        with contextlib.suppress(OSError):
            data = marshal.dumps(dict(zip(oids, map(tuple, found), strict=True)))
            disk.overwrite(file, _checksum(data) + data)
    return found


def _read(path: str) -> _Rows:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        stated, data = file.read(4), file.read()
        if stated == _checksum(data):
            rows: _Rows = marshal.loads(data)
            return rows
    return {}


def _checksum(data: bytes) -> bytes:
    """It fails for a file that is half written, or whose rows have other fields."""
    return crc32(data, crc32(repr((marshal.version, Claim._fields)).encode())).to_bytes(4)
