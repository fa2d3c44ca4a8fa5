"""Repositories whose ledgers have a past. Each is built once, and copied for whoever needs one."""

import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from bench.harness import workload
from bench.harness.checkout import Checkout

FILES = {"README.md": "# Project\n", "src/app.py": "print('app')\n"}
_LONGEST_USE = 11 * 3600  # seconds; once its leases are half gone, a write would extend them all


def repository(path: Path, files: Mapping[str, str]) -> Checkout:
    path.mkdir(parents=True)
    checkout = Checkout(path)
    checkout.git("init", "--quiet", "--initial-branch=main")
    checkout.commit(files, "Start")
    return checkout


def folder(cache: Path, size: int) -> Path:
    """The pi-ensemble folder of this size. It is shared, so copy it before writing to it."""
    path = cache / f"folder-{size}"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            workload.write_folder(Path(scratch, "folder"), size)
            Path(scratch, "folder").rename(path)
    return path


def drop_outdated(cache: Path) -> None:
    for other in set(cache.parent.glob("*")) - {cache}:
        shutil.rmtree(other)
    for built in cache.glob("*"):
        if time.time() - built.stat().st_mtime > _LONGEST_USE:
            shutil.rmtree(built)


def keep(cache: Path, size: int, checkout: Checkout) -> None:
    """Keep a repository that has imported the folder of this size, in place of an earlier one."""
    path = cache / f"project-{size}"
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        made = _duplicate(checkout.path, Path(scratch, "new"))
        if path.exists():
            path.rename(Path(scratch, "old"))
        made.touch()
        made.rename(path)


def copy(cache: Path, size: int, path: Path) -> Checkout:
    kept = cache / f"project-{size}"
    if kept.exists():
        # An index that this code does not accept is rebuilt once, and not in every copy.
        store = Checkout(kept).ledger().store
        store.index.catch_up(store.tip().commit)
        checkout = Checkout(_duplicate(kept, path))
    else:
        checkout = repository(path, FILES)
        checkout.ledger().init()
        if size:
            checkout.run("ensemble", "import", folder(cache, size))
        keep(cache, size, checkout)
    checkout.ledger().path()
    assert len(checkout.ledger().claims().rows) == workload.live_claims(size)
    return checkout


def _duplicate(source: Path, target: Path) -> Path:
    # The view is tied to its place, and each copy makes its own.
    placed = shutil.ignore_patterns("view", "worktrees")
    return shutil.copytree(source, target, ignore=placed, copy_function=_link_or_copy)


def _link_or_copy(source: str, target: str) -> None:
    """Packs are never written to, so copies on one file system can share them."""
    is_near = os.stat(source).st_dev == os.stat(os.path.dirname(target)).st_dev
    is_pack = Path(source).parent.name == "pack"
    (os.link if is_pack and is_near else shutil.copy2)(source, target)
