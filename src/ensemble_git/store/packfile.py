"""Writing new objects as one pack, where loose files would cost a sync each.

Each tree is known to be a small edit of the one before, which `git pack-objects` would have to
find out by searching. Starting git would also cost more than a small pack does.
"""

import struct
import zlib
from bisect import bisect_right
from hashlib import sha1
from typing import Literal

from ensemble_git.store import disk
from ensemble_git.store.objects import BLOB, COMMIT, TREE, Pending

_TYPES = {COMMIT: 1, TREE: 2, BLOB: 3}
_OFFSET_DELTA = 6
_DEEPEST = 40
_INDEX_START = b"\xfftOc\0\0\0\2"
_INDEX_IDS = len(_INDEX_START) + 256 * 4


def stage(
    objects: dict[bytes, Pending], prefix: str, staging: disk.Staging
) -> list[tuple[str, str]]:
    """Write a pack and its index under temporary names. Returns those, with the final ones."""
    parts = [struct.pack(">4sII", b"PACK", 2, len(objects))]
    end, placed = len(parts[0]), dict[bytes, tuple[int, int, int]]()
    for oid, (kind, data, base) in objects.items():
        start, _, depth = placed.get(base, (0, 0, _DEEPEST))
        if depth < _DEEPEST and len(data) < 1 << 16:
            delta = _delta(objects[base].data, data)
            entry = _header(_OFFSET_DELTA, len(delta)) + _distance(end - start) + _stored(delta)
        else:
            entry, depth = _header(_TYPES[kind], len(data)) + _deflated(data), -1
        placed[oid] = end, zlib.crc32(entry), depth + 1
        parts.append(entry)
        end += len(entry)
    pack = _signed(b"".join(parts))
    folder, name = prefix.rpartition("/")[0], f"{prefix}-{pack[-20:].hex()}"
    # In this order: git does not see a pack without its index.
    return [
        (staging.add(folder, "tmp_pack_{}", pack, 0o444), f"{name}.pack"),
        (staging.add(folder, "tmp_idx_{}", _index(placed, pack[-20:]), 0o444), f"{name}.idx"),
    ]


def listed(index: bytes) -> list[bytes]:
    """The ids in a pack's index, as hex and in the pack's order."""
    count = int.from_bytes(index[_INDEX_IDS - 4 : _INDEX_IDS])
    ids = index[_INDEX_IDS : _INDEX_IDS + 20 * count].hex(" ", 20).encode().split()
    offsets = struct.unpack_from(f">{count}I", index, _INDEX_IDS + 24 * count)
    return [ids[number] for number in sorted(range(count), key=offsets.__getitem__)]


def _index(placed: dict[bytes, tuple[int, int, int]], checksum: bytes) -> bytes:
    ids = sorted(placed)
    firsts = [oid[0] for oid in ids]
    offsets, sums, _ = zip(*map(placed.__getitem__, ids), strict=True)
    fanout = struct.pack(">256I", *[bisect_right(firsts, byte) for byte in range(256)])
    places = struct.pack(f">{2 * len(ids)}I", *sums, *offsets)
    return _signed(b"".join([_INDEX_START, fanout, *ids, places, checksum]))


def _signed(content: bytes) -> bytes:
    return content + sha1(content, usedforsecurity=False).digest()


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
