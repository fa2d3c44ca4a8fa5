"""Packing the ledger's own objects as it goes, so that it never trips the user's `gc --auto`.

Only packs named `ensemble-*` are merged, and only loose files that a new pack holds are deleted.
"""

import contextlib
import glob
import math
import os
import re
import time
from collections.abc import Iterable, Iterator

from ensemble_git import git, gitfiles
from ensemble_git.errors import Busy
from ensemble_git.store import disk, lock, packfile, threads
from ensemble_git.store.objects import Objects

_PREFIX = "ensemble"
_SMALL = "ensemble-small"  # these stand in for loose objects, and are packed with them
_DISCARDED = "ensemble/discarded"
_KEPT_WHILE_WRITING = "ensemble-git is writing this pack"
_LARGEST_SMALL = 500  # objects
_MOST_SMALL = 12
_PACK_AT = 8  # small packs; packing them then leaves room for the writes that go on meanwhile
_MOST_LOOSE = 100
_PACKS_PER_SIZE = 6
_LARGEST_MERGE = 400_000  # objects: beyond this one command would stall, so `git gc` takes over
_LARGEST_SEARCH = 10_000  # objects
_WINDOW = 10  # the neighbours that git tries as the base of a delta
_INDEX_BYTES = 28  # for each object
_COMMIT_AND_TREE = re.compile(rb"^\w{40} \w{40}$", re.MULTILINE)
_CHANGED = re.compile(rb" (\w{40}) [AM]\t(.*)")


def stage(objects: Objects, staging: disk.Staging) -> list[tuple[str, str]]:
    """Stage the pending objects as a pack. Nothing, if there are enough small packs for now."""
    folder, count = f"{objects.directory}/pack", len(objects.pending)
    disk.make_directory(folder)
    small = sum(name.startswith(_SMALL) and name.endswith(".idx") for name in os.listdir(folder))
    objects.is_pack_due = small == _PACK_AT
    if small >= _MOST_SMALL and count <= _MOST_LOOSE:
        return []
    prefix = _SMALL if count <= _LARGEST_SMALL and small < _MOST_SMALL else _PREFIX
    renames = packfile.stage(objects.pending, f"{folder}/{prefix}", staging)
    staging.until_exit.enter_context(_kept(renames[0][1].removesuffix(".pack")))
    return renames


def discard(common: str, objects: Iterable[bytes]) -> None:
    """Have objects that no ref will reach packed too, or they would pile up loose.

    Deleting them is left to `git gc`: something else may have come to share one.
    """
    path = f"{common}/{_DISCARDED}"
    with contextlib.suppress(OSError), open(disk.create(path, os.O_APPEND), "a") as file:
        file.write("".join([f"{oid.hex()}\n" for oid in objects]))


def pack_loose(common: str, since: bytes, tip: bytes) -> None:
    """Pack what the commits after `since` added, what was discarded, and the small packs."""
    _free_abandoned(f"{common}/objects/pack")
    small = [] if _gc_is_running(common) else [p for p in _own(common) if _is_small(p)]
    in_small = set(_contents(small))
    lines, loose = [], []
    listing = f"{common}/{_DISCARDED}"
    discarded = re.findall(rb"[0-9a-f]{40}", os.fsencode(gitfiles.read(listing)))
    for oid, name in (dict.fromkeys(discarded, b"") | _added(common, since, tip)).items():
        path = f"{common}/objects/{oid[:2].decode()}/{oid[2:].decode()}"
        if is_loose := os.path.exists(path):
            loose.append(path)
        if is_loose or oid in in_small:
            lines.append(b"%b %b" % (oid, name))
    # The listed ones go first, with their paths, by which git finds deltas. It skips repeats.
    if objects := [*lines, *sorted(in_small)]:
        _replace(common, small, objects, _WINDOW)
        threads.together(_remove, loose)
    _remove(listing)


def merge_packs(common: str) -> None:
    """Merge packs of like size, so that their number grows with the logarithm of history."""
    while not _gc_is_running(common) and (packs := _next_merge(common)):
        # In the order of the old packs, which keeps a delta near its base.
        objects = _contents(packs)
        # Each young pack has its own whole copy of most trees, so those are worth a search.
        _replace(common, packs, objects, _WINDOW if len(objects) <= _LARGEST_SEARCH else 0)


@contextlib.contextmanager
def _kept(pack: str) -> Iterator[None]:
    """`git repack -ad` deletes a pack that no ref reaches yet, unless it has a .keep file."""
    with lock.held(f"{pack}.keep", 5) as descriptor:
        try:
            os.write(descriptor, _KEPT_WHILE_WRITING.encode())
            yield
        finally:
            with contextlib.suppress(OSError):
                os.unlink(f"{pack}.keep")


def _free_abandoned(folder: str) -> None:
    """Remove the .keep files of writers that were killed."""
    for path in glob.glob(f"{glob.escape(folder)}/{_PREFIX}-*.keep"):
        if gitfiles.read(path) == _KEPT_WHILE_WRITING:
            with contextlib.suppress(Busy), lock.held(path, 0):
                os.unlink(path)


def _added(common: str, since: bytes, tip: bytes) -> dict[bytes, bytes]:
    """Objects with their paths. `rev-list --objects` would read all of the older tree as well."""
    commits = git.run(common, "rev-list", "--ignore-missing", tip.hex(), f"^{since.hex()}").output
    options = ("--stdin", "-t", "-m", "--root", "--always", "--no-renames", "--format=%H %T")
    # It would load the user's index, for nothing.
    no_index = {"GIT_INDEX_FILE": f"{common}/ensemble/no-index"}
    listed = git.run(common, "diff-tree", *options, stdin=commits, env=no_index).output
    own = dict.fromkeys(b" ".join(_COMMIT_AND_TREE.findall(listed)).split(), b"")
    return own | dict(_CHANGED.findall(listed))


def _replace(common: str, packs: list[str], objects: list[bytes], window: int) -> None:
    """Make one pack of `objects`, which include all that is in `packs`."""
    base = f"{common}/objects/pack/{_PREFIX}"
    disk.make_directory(os.path.dirname(base))
    options = ("--quiet", "--delta-base-offset", "--threads=1", "--index-version=2")
    command = ("-c", "pack.packSizeLimit=0", "pack-objects", *options, f"--window={window}", base)
    stdin = b"\n".join(objects) + b"\n"
    name = git.run(common, *command, stdin=stdin).text
    disk.sync_directories([os.path.dirname(base)])
    if not _gc_is_running(common):
        # The index goes first: git does not see a pack without one.
        old = [pack for pack in packs if pack != f"{base}-{name}"]
        _remove(*(pack + end for pack in old for end in (".idx", ".pack", ".rev")))


def _contents(packs: list[str]) -> list[bytes]:
    ids = []
    for pack in packs:
        with open(pack + ".idx", "rb") as index:
            ids += packfile.listed(index.read())
    return ids


def _own(common: str) -> list[str]:
    """The packs that may be replaced."""
    folder = f"{common}/objects/pack"
    names = set(os.listdir(folder)) if os.path.isdir(folder) else set()
    # A multi-pack index breaks when one of its packs goes.
    indexed = gitfiles.read(f"{folder}/multi-pack-index") if "multi-pack-index" in names else ""
    indexed += "".join(names) if "multi-pack-index.d" in names else ""
    stems = sorted(name.removesuffix(".idx") for name in names if name.startswith(f"{_PREFIX}-"))
    return [
        f"{folder}/{stem}"
        for stem in stems
        if f"{stem}.pack" in names and f"{stem}.keep" not in names and stem not in indexed
    ]


def _is_small(pack: str) -> bool:
    return os.path.basename(pack).startswith(_SMALL)


def _next_merge(common: str) -> list[str]:
    tiers: dict[int, dict[str, int]] = {}
    for pack in _own(common):
        if not _is_small(pack):
            count = os.path.getsize(pack + ".idx") // _INDEX_BYTES
            tier = int(math.log(max(1, count / _LARGEST_SMALL), _PACKS_PER_SIZE))
            tiers.setdefault(tier, {})[pack] = count
    for _, sizes in sorted(tiers.items()):
        smallest = sorted(sizes, key=sizes.__getitem__)[:_PACKS_PER_SIZE]
        if len(smallest) == _PACKS_PER_SIZE and sum(sizes[p] for p in smallest) <= _LARGEST_MERGE:
            return smallest
    return []


def _gc_is_running(common: str) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return time.time() - os.path.getmtime(f"{common}/gc.pid") < 3600
    return False


def _remove(*paths: str) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
