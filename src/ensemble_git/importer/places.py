"""From pi-ensemble's absolute paths to the ledger's, wherever the folder has been since."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ensemble_git.errors import InvalidInput
from ensemble_git.project import paths
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import values
from ensemble_git.rules.claims import Target


class Places:
    def __init__(self, here: Worktree, folder: Path, old_roots: list[str]) -> None:
        self._here = here
        self._parent = folder.parent.resolve()
        roots = set(map(PurePosixPath, [*old_roots, str(folder.parent), str(self._parent)]))
        self._roots = sorted(roots, key=lambda root: len(root.parts), reverse=True)
        self._known: dict[str, Target | None] = {}

    def target(self, path: str) -> Target | None:
        """None when the path is not in this repository, or cannot be claimed."""
        if path not in self._known:
            self._known[path] = next(self._readings(path), None)
        return self._known[path]

    def _readings(self, path: str) -> Iterator[Target]:
        for spelling in self._spellings(PurePosixPath(path)):
            try:
                target = paths.target(self._here, self._here.directory, spelling)
                values.check_pattern(target.path)
            except InvalidInput:
                continue
            yield target

    def _spellings(self, path: PurePosixPath) -> Iterator[str]:
        yield str(path)
        root = next((root for root in self._roots if path.is_relative_to(root)), None)
        if root:
            inside = path.relative_to(root)
            yield os.path.join(self._parent, inside)
            # A root above the repository also served others. Any other was a checkout of it.
            if root not in PurePosixPath(self._here.directory).parents:
                yield str(inside)
