"""From pi-ensemble's absolute paths to the ledger's, wherever the folder has been since."""

import os
from collections.abc import Iterator
from pathlib import Path

from ensemble_git.errors import InvalidInput
from ensemble_git.project import discovery, paths
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import text, values
from ensemble_git.rules.claims import Target


class Places:
    def __init__(self, here: Worktree, folder: Path, old_roots: list[str]) -> None:
        self._here = here
        self._parent = _directory(folder.parent.resolve())
        roots = {*map(_directory, old_roots), _directory(folder.parent), self._parent}
        self._roots = sorted(roots, key=len, reverse=True)
        self._related: dict[str, bool] = {}
        self._known: dict[str, Target | None] = {}

    def target(self, path: str) -> Target | None:
        """None when the path is not in this repository, or cannot be claimed."""
        if path not in self._known:
            try:
                self._known[path] = next(self._readings(path), None)
            except UnicodeEncodeError:
                raise InvalidInput(
                    f"this locale cannot spell the path {text.excerpt(path, 200)}",
                    "set LC_ALL=C.UTF-8, and import again",
                ) from None
        return self._known[path]

    def _readings(self, path: str) -> Iterator[Target]:
        # The system cannot even be asked about a NUL or half a character.
        for spelling in self._spellings(path) if text.visible(path) == path else ():
            try:
                target = paths.target(self._here, self._here.directory, spelling)
                values.check_pattern(target.path)
            except InvalidInput:
                continue
            yield target

    def _spellings(self, path: str) -> Iterator[str]:
        root = next((root for root in self._roots if f"{path}/".startswith(root)), None)
        if root is None:
            yield path
            return
        inside = path[len(root) :] or "."
        # Most paths are placed by their root alone. Looking for each one on disk is slow.
        if self._may_hold_a_worktree(root):
            yield path
        if self._parent != root and self._may_hold_a_worktree(self._parent):
            yield self._parent + inside
        # A root above the repository also served others. Any other was a checkout of it.
        if not self._here.directory.startswith(root):
            yield inside

    def _may_hold_a_worktree(self, root: str) -> bool:
        if root not in self._related:
            real = _directory(os.path.realpath(root))
            tops = (_directory(found.directory) for found in discovery.worktrees(self._here))
            self._related[root] = any(top.startswith(real) or real.startswith(top) for top in tops)
        return self._related[root]


def _directory(path: object) -> str:
    return str(path).rstrip("/") + "/"
