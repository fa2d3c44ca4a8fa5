"""Repositories whose ledgers have a past. Each is built once, and copied for whoever needs one."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from bench.harness import workload
from bench.harness.checkout import Checkout

FILES = {"README.md": "# Project\n", "src/app.py": "print('app')\n"}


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


def keep(cache: Path, size: int, checkout: Checkout) -> None:
    """Keep a repository that has imported the folder of this size."""
    path = cache / f"project-{size}"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            # The view is tied to its place, and each copy makes its own.
            placed = shutil.ignore_patterns("view", "worktrees")
            shutil.copytree(checkout.path, Path(scratch, "project"), ignore=placed).rename(path)


def copy(cache: Path, size: int, path: Path) -> Checkout:
    kept = cache / f"project-{size}"
    if kept.exists():
        checkout = Checkout(shutil.copytree(kept, path))
    else:
        checkout = repository(path, FILES)
        checkout.ledger().init()
        if size:
            checkout.run("ensemble", "import", folder(cache, size))
        keep(cache, size, checkout)
    checkout.ledger().path()
    assert len(checkout.ledger().claims().rows) == workload.live_claims(size)
    return checkout
