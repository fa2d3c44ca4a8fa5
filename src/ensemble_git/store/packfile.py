"""Writing many new objects as one pack, where loose files would cost a sync each.

Each tree is known to be a small edit of the one before, which `git pack-objects` would have to
find out by searching. `git index-pack` checks the result.
"""

import struct
import zlib
from hashlib import sha1
from typing import Literal

from ensemble_git import git
from ensemble_git.store import disk
from ensemble_git.store.objects import BLOB, COMMIT, TREE, Objects

PREFIX = "ensemble"
_TYPES = {COMMIT: 1, TREE: 2, BLOB: 3}
_OFFSET_DELTA = 6
_DEEPEST = 40


def write(objects: Objects) -> None:
    """Put the pending objects on disk, durably."""
    parts = [struct.pack(">4sII", b"PACK", 2, len(objects.pending))]
    end, placed = len(parts[0]), dict[bytes, tuple[int, int]]()
    for oid, (kind, data, base) in objects.pending.items():
        start, depth = placed.get(base, (0, _DEEPEST))
        if depth < _DEEPEST and len(data) < 1 << 16:
            delta = _delta(objects.pending[base].data, data)
            entry = _header(_OFFSET_DELTA, len(delta)) + _distance(end - start) + _stored(delta)
            placed[oid] = end, depth + 1
        else:
            entry = _header(_TYPES[kind], len(data)) + _deflated(data)
            placed[oid] = end, 0
        parts.append(entry)
        end += len(entry)
    content = b"".join(parts)
    checksum = sha1(content, usedforsecurity=False)
    folder = f"{objects.directory}/pack"
    name = f"{folder}/{PREFIX}-{checksum.hexdigest()}"
    with disk.Staging() as staging:
        pack = staging.add(folder, "tmp_pack_{}", content + checksum.digest(), 0o444)
        index = staging.add(folder, "tmp_idx_{}", b"")
        git.run(objects.common, "index-pack", "--no-rev-index", "-o", index, pack)
        staging.sync()
        staging.rename(pack, f"{name}.pack")
        staging.rename(index, f"{name}.idx")
    disk.sync_directories([folder])


def _delta(old: bytes, new: bytes) -> bytes:
    """Copy what the two share at the start and at the end, and insert the rest."""
    size = min(len(old), len(new))
    head = size - _differing(old[:size], new[:size], "big")
    size -= head
    tail = size - _differing(old[len(old) - size :], new[len(new) - size :], "little")
    delta = _size(len(old)) + _size(len(new)) + _copy(0, head)
    middle = new[head : len(new) - tail]
    for start in range(0, len(middle), 127):
        piece = middle[start : start + 127]
        delta += b"%c%b" % (len(piece), piece)
    return delta + _copy(len(old) - tail, tail)


def _differing(a: bytes, b: bytes, order: Literal["big", "little"]) -> int:
    """How many bytes remain from the first difference on, counted from one end."""
    return ((int.from_bytes(a, order) ^ int.from_bytes(b, order)).bit_length() + 7) // 8


def _copy(offset: int, size: int) -> bytes:
    return struct.pack("<BIH", 0xBF, offset, size) if size else b""


def _size(number: int) -> bytes:
    return b"%c" % number if number < 128 else b"%c" % (number & 127 | 128) + _size(number >> 7)


def _header(kind: int, size: int) -> bytes:
    first = kind << 4 | size & 15
    return b"%c" % first if size < 16 else b"%c" % (first | 128) + _size(size >> 4)


def _distance(number: int) -> bytes:
    encoded = b"%c" % (number & 127)
    while number := number >> 7:
        number -= 1
        encoded = b"%c" % (number & 127 | 128) + encoded
    return encoded


def _stored(data: bytes) -> bytes:
    """A zlib stream with no compression. Setting up a compressor costs more than a delta does."""
    if len(data) > 1024:
        return _deflated(data)
    header = struct.pack("<3sHH", b"\x78\x01\x01", len(data), len(data) ^ 0xFFFF)
    return header + data + zlib.adler32(data).to_bytes(4)


def _deflated(data: bytes) -> bytes:
    compressor = zlib.compressobj(1, zlib.DEFLATED, 12, 4)
    return compressor.compress(data) + compressor.flush()
