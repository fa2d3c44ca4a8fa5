"""Repositories whose ledgers have a past."""

from collections.abc import Mapping
from pathlib import Path

from bench.harness.checkout import Checkout

FILES = {"README.md": "# Project\n", "src/app.py": "print('app')\n"}


def repository(path: Path, files: Mapping[str, str]) -> Checkout:
    path.mkdir(parents=True)
    checkout = Checkout(path)
    checkout.git("init", "--quiet", "--initial-branch=main")
    checkout.commit(files, "Start")
    return checkout


def copy(cache: Path, size: int, path: Path) -> Checkout:
    checkout = repository(path, FILES)
    ledger = checkout.ledger("agent0")
    ledger.init()
    with ledger.batch():
        for number in range(size):
            ledger.note(f"note {number}")
    return checkout
