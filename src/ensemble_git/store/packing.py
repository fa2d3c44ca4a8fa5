"""Packing the ledger's own objects as it goes, so that it never trips the user's `gc --auto`.

Only packs named `ensemble-*` are merged, and only loose files that a new pack holds are deleted.
"""

import contextlib
import math
import os
import time

from ensemble_git import git, gitfiles
from ensemble_git.store import disk, syncing
from ensemble_git.store.packfile import PREFIX

_PACKS_PER_SIZE = 6
_LARGEST_MERGE = 400_000  # objects: beyond this one command would stall, so `git gc` takes over
_INDEX_BYTES = 28  # for each object


def pack_loose(common: str, since: bytes, tip: bytes) -> None:
    """Pack what the commits after `since` added."""
    span = ("--ignore-missing", tip.hex(), f"^{since.hex()}")
    listed = git.run(common, "rev-list", "--objects", "--missing=allow-any", *span).output
    loose = {}
    for line in listed.splitlines():
        path = f"{common}/objects/{line[:2].decode()}/{line[2:40].decode()}"
        if os.path.exists(path):
            loose[path] = line
    if loose:
        _pack(common, list(loose.values()), "--window=4")
        paths = list(loose)
        syncing.together(_remove, [paths[start::8] for start in range(8)])


def merge_packs(common: str) -> None:
    """Merge packs of like size, so that their number grows with the logarithm of history."""
    while not _gc_is_running(common) and (packs := _next_merge(f"{common}/objects/pack")):
        ids = []
        for pack in packs:
            with open(pack + ".idx", "rb") as index:
                listing = git.run(common, "show-index", stdin=index.read()).output
            # In the order of the old packs, which keeps a delta near its base.
            rows = sorted((line.split() for line in listing.splitlines()), key=lambda r: int(r[0]))
            ids += [row[1] for row in rows]
        merged = _pack(common, ids, "--window=0")
        # The index goes first: git does not see a pack without one.
        _remove([p + end for p in packs if p != merged for end in (".idx", ".pack", ".rev")])


def _pack(common: str, objects: list[bytes], window: str) -> str:
    base = f"{common}/objects/pack/{PREFIX}"
    disk.make_directory(os.path.dirname(base))
    options = ("--quiet", "--delta-base-offset", "--threads=1", window, base)
    stdin = b"\n".join(objects) + b"\n"
    name = git.run(common, "-c", "pack.packSizeLimit=0", "pack-objects", *options, stdin=stdin).text
    disk.sync_directories([os.path.dirname(base)])
    return f"{base}-{name}"


def _next_merge(folder: str) -> list[str]:
    names = set(os.listdir(folder))
    # A multi-pack index breaks when one of its packs goes.
    indexed = gitfiles.read(f"{folder}/multi-pack-index") if "multi-pack-index" in names else ""
    indexed += "".join(names) if "multi-pack-index.d" in names else ""
    tiers: dict[int, dict[str, int]] = {}
    for name in sorted(names):
        stem = name.removesuffix(".idx")
        ours = name.startswith(f"{PREFIX}-") and stem != name and f"{stem}.pack" in names
        if ours and f"{stem}.keep" not in names and stem not in indexed:
            count = os.path.getsize(f"{folder}/{name}") // _INDEX_BYTES
            tier = int(math.log(max(1, count / 500), _PACKS_PER_SIZE))
            tiers.setdefault(tier, {})[f"{folder}/{stem}"] = count
    for _, sizes in sorted(tiers.items()):
        smallest = sorted(sizes, key=sizes.__getitem__)[:_PACKS_PER_SIZE]
        if len(smallest) == _PACKS_PER_SIZE and sum(sizes[p] for p in smallest) <= _LARGEST_MERGE:
            return smallest
    return []


def _gc_is_running(common: str) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return time.time() - os.path.getmtime(f"{common}/gc.pid") < 3600
    return False


def _remove(paths: list[str]) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
