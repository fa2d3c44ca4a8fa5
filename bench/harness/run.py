"""One run of the benchmark, as a topic sees it."""

import os
import sys
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from bench.harness import history, timing
from bench.harness.checkout import Checkout
from bench.harness.options import Options
from bench.harness.timing import Action, Key

Case = tuple[Action, Action]  # what is timed, and what goes before it


class Bench:
    BARE = "python -c pass"
    IMPORTS = "import floor"

    def __init__(self, options: Options, scratch: Path) -> None:
        self.options = options
        self.sizes = options.sizes
        self.ends = sorted({min(self.sizes), max(self.sizes)})
        self.repeats = options.repeats
        self.seconds = options.seconds
        self.quick = options.quick
        self.large = options.large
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
        project = history.copy(self.options.ledgers, size, self.directory() / "project")
        if size and not self.quick:
            os.sync()  # or the writes that are timed would wait for the copy to reach the disk
        return project

    def time(
        self,
        actions: Mapping[Key, Action | None],
        *,
        before: Mapping[Key, Action] = {},
        repeats: int = 0,
        seconds: float = 0,
        sparse: Collection[Key] = (),
    ) -> dict[Key, float]:
        """The median milliseconds of each action, over rounds that run each of them once.

        There are `repeats` rounds, and then more, without the `sparse` actions, until the others
        have had `seconds` or 40 rounds. What `before` has under the same name runs ahead of
        each sample, untimed. An action that is None is left out.
        """
        present = {name: action for name, action in actions.items() if action}
        return {**timing.in_rounds(present, before, repeats or self.repeats, seconds, sparse)}
