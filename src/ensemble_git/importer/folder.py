"""Reading a whole folder. The log tells what happened, and the other files how things stand."""

import heapq
import json
import os
import re
from collections import defaultdict, deque
from pathlib import Path
from typing import NamedTuple

from ensemble_git.errors import InvalidInput
from ensemble_git.importer import audit_log, entries, markdown
from ensemble_git.importer.entries import UNSIGNED, Entry, Problem
from ensemble_git.rules import layout, times

NAME = ".pi-ensemble"
BOARD, CLAIMS = "blackboard.md", "worktrees.json"
_LARGEST_FILE = 256 << 20
_RETIRED = re.compile(r"(.+)\.(\d{4}-\d\d-\d\dT\d\d)-(\d\d)-(\d\d)-(\d{3}Z)")


class Folder(NamedTuple):
    entries: deque[Entry]  # oldest first, with ids
    retained: set[str]  # the entries whose message is in a live inbox
    archived: set[str]  # those whose message is in an archive of cleared mail
    states: list[Entry]  # for each live agent, its joining and its last look at its inbox
    claims: dict[str, Entry] | None  # by path; None when the file could not be read
    problems: list[Problem]


def locate(given: str) -> Path:
    """The folder, from its own path or that of the directory that holds it."""
    for path in (Path(given, NAME), Path(given)):
        if any(os.path.exists(path / name) for name in (audit_log.NAME, BOARD, CLAIMS)):
            return Path(os.path.abspath(path))
    raise InvalidInput(
        f"{given} is not a pi-ensemble folder, and holds no {NAME}",
        f"name the folder that has {audit_log.NAME} in it",
    )


def read(path: Path) -> Folder:
    try:
        return _Reader(path).read()
    except OSError as error:
        raise InvalidInput(
            f"cannot read {error.filename}: {error.strerror}", "make it readable, and import again"
        ) from None


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries, self.problems = audit_log.read(path)
        self.logged = len(self.entries)
        # Where a text without a time of its own goes. It has to be the same on every run.
        self.undated = self.entries[0].time if self.entries else times.stamp(0)
        self.by_message: dict[str, int] = {}
        self.by_second: dict[tuple[str, str, int], list[int]] = defaultdict(list)
        self.quoted: dict[str, set[str]] = defaultdict(set)
        self.retirements = {Path(e.path).name for e in self.entries if e.action == "retire"}
        for index, entry in enumerate(self.entries):
            if entry.action in ("note", "send"):
                self._remember(index, entry)

    def read(self) -> Folder:
        self._check_version()
        self._texts(BOARD, "")
        retained, archived, states = list[int](), list[int](), list[Entry]()
        for name in self._directories("agents"):
            if name.startswith("."):
                continue
            if not layout.is_name(name):
                self.problems.append(Problem(f"agents/{name}", "skipped: not an agent's name"))
                continue
            archived += self._texts(f"agents/{name}/inbox.read.md", name)
            retained += self._texts(f"agents/{name}/inbox.md", name)
            states += self._state(name)
        for name in self._directories("agents/.retired"):
            archived += self._retired(name)
        claims = self._claims()
        found = self.entries
        entries.give_ids(found)
        unlogged = sorted(found[self.logged :], key=lambda entry: entry.time)
        return Folder(
            deque(heapq.merge(found[: self.logged], unlogged, key=lambda entry: entry.time)),
            {found[index].id for index in retained},
            {found[index].id for index in archived},
            states,
            claims,
            self.problems,
        )

    def _remember(self, index: int, entry: Entry) -> None:
        if entry.message:
            self.by_message.setdefault(entry.message, index)
        else:
            self.by_second[entry.agent, entry.to, int(times.epoch(entry.time))].append(index)
        if "## " in entry.body:
            headings = markdown.HEADING.finditer(entry.body.strip())
            self.quoted[entry.to].update(heading[0] for heading in headings)

    def _texts(self, name: str, owner: str) -> list[int]:
        """The entries of a Markdown file's blocks. What the log lacks is added to them."""
        found = []
        for block in markdown.blocks(
            self._text(name), name, owner, self.quoted[owner], self.undated
        ):
            index = self._logged_as(block)
            if index is None:
                if block.message:
                    self.by_message[block.message] = len(self.entries)
                found += self._add(block)
                continue
            found.append(index)
            below = _below(self.entries[index].body, block.body)
            if below is None:
                changed = "the text was changed by hand; the log's wording is carried over"
                self.problems.append(Problem(block.where, changed))
            elif below:
                found += self._add(markdown.unsigned(block.where, block.time, owner, below))
        return found

    def _logged_as(self, block: Entry) -> int | None:
        if block.message:
            return self.by_message.get(block.message)
        second = int(times.epoch(block.time))
        for moment in range(second, second + 3):
            candidates = self.by_second.get((block.agent, block.to, moment), [])
            for index in candidates:
                if _below(self.entries[index].body, block.body) is not None:
                    candidates.remove(index)
                    return index
        return None

    def _add(self, entry: Entry) -> list[int]:
        self.entries.append(entry)
        return [len(self.entries) - 1]

    def _state(self, name: str) -> list[Entry]:
        where = f"agents/{name}/state.json"
        state = self._object(where) or {}
        if state.get("task") or state.get("status") not in (None, "idle"):
            self.problems.append(Problem(where, "its status and task have no place in the ledger"))
        since = self._entry(where, "join", state.get("since") or self.undated, agent=name)
        last_read = state.get("lastReadAt")
        look = self._entry(where, "inbox_read", last_read, agent=name) if last_read else []
        found = (since or [Entry(where, "join", self.undated, name)]) + look
        entries.give_ids(found)
        return found

    def _retired(self, directory: str) -> list[int]:
        where, parts = f"agents/.retired/{directory}", _RETIRED.fullmatch(directory)
        if parts is None or not layout.is_name(parts[1]):
            self.problems.append(Problem(where, "skipped: not an agent's name and a time"))
            return []
        archived = self._texts(f"{where}/inbox.read.md", parts[1])
        self._texts(f"{where}/inbox.md", parts[1])
        if directory not in self.retirements:
            time = "{1}:{2}:{3}.{4}".format(*parts.groups())
            self.entries += self._entry(where, "retire", time, agent=parts[1], to=parts[1])
        return archived

    def _claims(self) -> dict[str, Entry] | None:
        listed = self._object(CLAIMS)
        if listed is None:
            return None
        claims = {}
        for path, holder in listed.items():
            fields = holder if isinstance(holder, dict) else {"agent": holder}
            time, agent = fields.get("since") or self.undated, fields.get("agent") or UNSIGNED
            for entry in self._entry(f"{CLAIMS}: {path}", "claim", time, agent=agent, path=path):
                claims[path] = entry
        return claims

    def _check_version(self) -> None:
        stated = re.search(r"^version:[ \t]*(\d+)", self._text("config.yaml"), re.MULTILINE)
        if stated and stated[1] != "1":
            raise InvalidInput(
                f"{self.path} has protocol version {stated[1][:9]}, and only 1 can be imported",
                "upgrade ensemble-git",
            )

    def _entry(self, where: str, action: str, time: object, **fields: object) -> list[Entry]:
        try:
            return [entries.checked(where, action, time, **fields)]
        except InvalidInput as error:
            self.problems.append(Problem(where, f"skipped: {error.message}"))
            return []

    def _directories(self, name: str) -> list[str]:
        parent = self.path / name
        return sorted(p.name for p in parent.iterdir() if p.is_dir()) if parent.is_dir() else []

    def _object(self, name: str) -> dict[str, object] | None:
        content = self._text(name)
        try:
            parsed = json.loads(content)
        except (ValueError, RecursionError):
            parsed = None
        if content.strip() and not isinstance(parsed, dict):
            self.problems.append(Problem(name, "it is not a JSON object, so the log is followed"))
        return parsed if isinstance(parsed, dict) else None

    def _text(self, name: str) -> str:
        path = self.path / name
        if not path.is_file():
            return ""
        if path.stat().st_size > _LARGEST_FILE:
            raise InvalidInput(
                f"{path} is over the limit of {_LARGEST_FILE >> 20} MiB",
                "import a copy of the folder without it: the log has the same text",
            )
        try:
            return path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise InvalidInput(f"{path} is not UTF-8", "save it as UTF-8") from None


def _below(logged: str, written: str) -> str | None:
    """What `written` has after the logged text, or None if it does not start with that."""
    if logged == written:
        return ""
    # Editors change white space and line ends, and Node writes half a character as U+FFFD.
    words = re.sub("[\ud800-\udfff]", "\ufffd", markdown.bare(logged)).split()
    found = written.split(maxsplit=len(words))
    return "".join(found[len(words) :]) if found[: len(words)] == words else None
