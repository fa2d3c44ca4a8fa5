"""Bringing in a pi-ensemble folder."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from ensemble_git.ledger.base import Base, StrPath
from ensemble_git.project import identity
from ensemble_git.rules import text

if TYPE_CHECKING:
    from ensemble_git.importer.entries import Problem


class Imported(NamedTuple):
    folder: str
    added: dict[str, int]  # the number of new events, by action
    present: int  # events that an earlier import brought in
    problems: "list[Problem]"


class Importing(Base):
    def import_folder(
        self,
        directory: StrPath,
        *,
        old_root: str = "",
        dry_run: bool = False,
        allow_secret: bool = False,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Imported:
        """Add what a `.pi-ensemble/` folder holds and the ledger lacks. The folder is only read.

        `old_root` is the directory that its paths start with, if its log does not say.
        """
        from ensemble_git.importer import carry, folder, places, plan, run

        self._check_writable()
        lookups = self._history()
        source = folder.locate(os.path.join(self.directory, directory))
        planned = plan.make(folder.read(source), old_root)
        where = places.Places(self.here, source, planned.roots)
        carrier = carry.Carrier(where, self.now(), identity.clone_token(self.here), allow_secret)
        work = run.Run(self.store, lookups, carrier)
        present = work.count_present(planned.entries)
        (work.rehearse if dry_run else work.write)(planned.entries, progress)
        if work.added and not dry_run:
            sentence = f"imports {text.count(work.added.total(), 'event')} from pi-ensemble"
            self._write(lambda turn: turn.describe("import", sentence))
        return Imported(str(source), dict(work.added), present, planned.problems + carrier.problems)
