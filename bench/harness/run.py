"""One run of the benchmark, as a topic sees it."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from bench.harness import history
from bench.harness.checkout import Checkout
from bench.harness.options import Options

Action = Callable[[], object]
Case = tuple[Action, Action]  # what is timed, and what goes before it
Key = TypeVar("Key")


class Bench:
    BARE = "python -c pass"
    IMPORTS = "import floor"

    def __init__(self, options: Options, scratch: Path) -> None:
        self.options = options
        self.sizes = options.sizes
        self.repeats = options.repeats
        self.quick = options.quick
        self._scratch = scratch
        python = Checkout(scratch)
        self.floors: dict[str, Action] = {
            self.BARE: python.command(sys.executable, "-c", "pass"),
            self.IMPORTS: python.command(sys.executable, "-c", "import pygit2, click, json"),
        }

    def directory(self) -> Path:
        """A new empty directory, deleted when the topic ends."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def repository(self, files: Mapping[str, str] = history.FILES) -> Checkout:
        """A new repository on `main`, with these files committed and no ledger."""
        return history.repository(self.directory() / "project", files)

    def project(self, size: int = 0) -> Checkout:
        """A repository of one's own, whose ledger has `size` earlier events."""
        return history.copy(self.options.ledgers, size, self.directory() / "project")

    def time(
        self,
        actions: Mapping[Key, Action | None],
        *,
        before: Mapping[Key, Action] = {},
        repeats: int = 0,
    ) -> dict[Key, float]:
        """The median milliseconds of each action, after a round that is not counted.

        The actions take turns, so that noise falls on all alike. What `before` has under the same
        name runs ahead of each sample, untimed. An action that is None is left out.
        """
        present = [(name, action) for name, action in actions.items() if action]
        samples: dict[Key, list[float]] = {name: [] for name, _ in present}
        for round_number in range((repeats or self.repeats) + 1):
            for name, action in present[:: -1 if round_number % 2 else 1]:
                if name in before:
                    before[name]()
                start = time.perf_counter()
                action()
                samples[name].append(1000 * (time.perf_counter() - start))
        return {name: statistics.median(times[1:]) for name, times in samples.items()}
