"""pi-ensemble, on the folder that ensemble-git's ledger of the same size was imported from."""

import shutil

from bench.harness import history, peers
from bench.harness.run import Bench
from bench.harness.scene import ME


class Pi:
    def __init__(self, bench: Bench, size: int) -> None:
        assert bench.options.pi_ensemble
        self._script = bench.options.pi_ensemble / "bin/ensemble.mjs"
        self._place = peers.home(bench)
        self._place.env = {**(self._place.env or {}), "PI_ENSEMBLE_AGENT": ME}
        folder = history.folder(bench.options.ledgers, size)
        shutil.copytree(folder, self._place.path / ".pi-ensemble")

    def run(self, *words: str) -> str:
        return self._place.run("node", self._script, *words)


def start(bench: Bench, size: int) -> Pi | None:
    present = bench.options.peers and bench.options.pi_ensemble and shutil.which("node")
    return Pi(bench, size) if present else None
