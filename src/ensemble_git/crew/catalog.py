"""Finding definitions, and the user's approval of those that a repository brings."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ensemble_git import gitfiles
from ensemble_git.crew import definitions
from ensemble_git.crew.definitions import AGREEMENT, Definition
from ensemble_git.errors import InvalidInput
from ensemble_git.project import discovery
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import text
from ensemble_git.store import disk

_FOLDER_LIMIT = 200


class Entry(NamedTuple):
    definition: Definition
    origin: str  # user, project or bundled
    approved: bool


class Skipped(NamedTuple):
    path: str
    reason: str


class Catalog:
    def __init__(self, here: Worktree, env: Mapping[str, str]) -> None:
        self._here = here
        self._home = env.get("HOME") or os.path.expanduser("~")
        state = env.get("XDG_STATE_HOME", "")
        self._state = state if os.path.isabs(state) else f"{self._home}/.local/state"

    def scan(self) -> tuple[list[Entry], list[Skipped]]:
        """For each name the definition that counts, and the files that could not be read."""
        entries, skipped = dict[str, Entry](), list[Skipped]()
        for origin, folder in self._folders():
            try:
                paths = list(_files(folder))
            except OSError as error:
                skipped.append(Skipped(folder, f"it cannot be read: {error.strerror}"))
                continue
            if len(paths) > _FOLDER_LIMIT:
                skipped.append(Skipped(folder, f"only its first {_FOLDER_LIMIT} files are read"))
            for path in paths[:_FOLDER_LIMIT]:
                try:
                    found = definitions.read(path)
                except InvalidInput as error:
                    skipped.append(Skipped(path, f"{error.message}; {error.hint}"))
                else:
                    entries.setdefault(found.role.name.lower(), self._entry(found, origin))
        return [entries[name] for name in sorted(entries)], list(dict.fromkeys(skipped))

    def find(self, typed: str, directory: str) -> Entry:
        """The role of that name, or else the file or agreement folder at that path."""
        entries, skipped = self.scan()
        for broken in skipped:
            # Running another role of the same name instead would be a surprise.
            if os.path.basename(broken.path).lower() == f"{typed.lower()}.md":
                raise InvalidInput(f"{broken.path}: {broken.reason}", "mend or remove that file")
        for entry in entries:
            if entry.definition.role.name.lower() == typed.lower():
                return entry
        path = os.path.normpath(os.path.join(directory, typed))
        path = f"{path}/{AGREEMENT}" if os.path.isdir(path) else path
        if not os.path.isfile(path):
            raise InvalidInput(
                f"there is no role {text.quoted(typed)}", "list them with `ensemble crew roles`"
            )
        try:
            found = definitions.read(path)
        except InvalidInput as error:
            raise InvalidInput(f"{path}: {error.message}", error.hint) from None
        return self._entry(found, "project" if discovery.locate(self._here, path) else "user")

    def approve(self, definition: Definition) -> None:
        with disk.explained(self._state):
            disk.replace(self._approval(definition), definition.path)

    def _entry(self, definition: Definition, origin: str) -> Entry:
        approved = origin != "project" or bool(gitfiles.read(self._approval(definition)))
        return Entry(definition, origin, approved)

    def _approval(self, definition: Definition) -> str:
        """Outside the repository, and for one clone, one role and one content."""
        facts = os.fsencode(f"{self._here.common}\0{definition.role.name}\0{definition.digest}")
        return f"{self._state}/ensemble/approved/{hashlib.sha256(facts).hexdigest()}"

    def _folders(self) -> Iterator[tuple[str, str]]:
        yield "user", f"{self._home}/.agents/agents"
        yield "user", f"{self._home}/.pi/agent/agents"
        if self._here.top:
            yield "project", f"{self._here.top}/.agents/agents"
            yield "project", f"{self._here.top}/.pi/agents"
        yield "bundled", f"{os.path.dirname(__file__)}/roles"


def _files(folder: str) -> Iterator[str]:
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        if os.path.isfile(f"{folder}/{name}/{AGREEMENT}"):
            yield f"{folder}/{name}/{AGREEMENT}"
        elif name.lower().endswith(".md") and name.lower() != "readme.md" and name[0] != ".":
            yield f"{folder}/{name}"
