"""Reading `audit.jsonl`."""

import json
from pathlib import Path
from typing import NamedTuple

from ensemble_git.errors import InvalidInput
from ensemble_git.importer import entries
from ensemble_git.importer.entries import Entry, Problem
from ensemble_git.rules import text

NAME = "audit.jsonl"
_LONGEST_LINE = 16 << 20
_READS = ("status", "board_read", "claims_read", "doctor")
_RESPONSE = {"agent": "from", "message": "messageId", "body": "body"}
_CLAIM = {"agent": "agent", "path": "path"}
# For each action, the fields of its entry and pi-ensemble's names for them.
_FIELDS = {
    "init": {"agent": "actor", "path": "root"},
    "note": {"agent": "from", "body": "body"},
    "send": {**_RESPONSE, "to": "to", "type": "type", "reply_to": "replyTo"},
    **dict.fromkeys(("ack", "done"), _RESPONSE),
    **dict.fromkeys(("inbox_read", "inbox_clear"), {"agent": "agent"}),  # noqa: RUF024
    **dict.fromkeys(("claim", "claim_update", "release"), _CLAIM),
    "retire": {"agent": "by", "to": "agent", "body": "reason", "path": "archivedTo"},
}
_REQUIRED = {
    "note": ("body",),
    "send": ("to", "type", "body"),
    "retire": ("to",),
    **dict.fromkeys(("ack", "done"), ("message",)),
    **dict.fromkeys(("claim", "claim_update", "release"), ("path",)),
}


class Log(NamedTuple):
    entries: list[Entry]
    problems: list[Problem]


def read(folder: Path) -> Log:
    log, number, parsed = Log([], []), 0, False
    if not (folder / NAME).is_file():
        return Log([], [Problem(NAME, "it is missing, so all comes from the other files")])
    with open(folder / NAME, encoding="utf-8", errors="surrogateescape") as file:
        while line := file.readline(_LONGEST_LINE):
            number += 1
            where = f"{NAME}:{number}"
            if len(line) == _LONGEST_LINE:
                raise InvalidInput(
                    f"{where} is longer than {_LONGEST_LINE >> 20} MiB", "shorten it in a copy"
                )
            try:
                if line := line.removeprefix("\ufeff").strip():
                    record = _record(line)
                    parsed = True
                    log.entries.extend(_entries(where, record))
            except InvalidInput as error:
                log.problems.append(Problem(where, f"skipped: {error.message}"))
    if log.problems and not parsed:
        raise InvalidInput(
            f"no line of {folder / NAME} is a JSON object in UTF-8",
            "save it as UTF-8 with one record a line, or import a copy of the folder without it",
        )
    return log


def _record(line: str) -> dict[str, object]:
    try:
        line.encode()
        record = json.loads(line)
    except UnicodeEncodeError:
        raise InvalidInput("the line is not UTF-8") from None
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise InvalidInput("the line is not a JSON object")
    return record


def _entries(where: str, record: dict[str, object]) -> list[Entry]:
    action = str(record.get("action"))
    # A retirement's own record releases the agent's claims.
    if action in _READS or (action == "release" and record.get("via") == "retire"):
        return []
    if action not in _FIELDS:
        raise InvalidInput(f"the action {text.quoted(action, 30)} is not known")
    fields = {ours: record.get(theirs) for ours, theirs in _FIELDS[action].items()}
    for name in ("agent", *_REQUIRED.get(action, ())):
        if not fields[name]:
            raise InvalidInput(f"the {action} has no {_FIELDS[action][name]!r}")
    return [entries.checked(where, action, record.get("ts"), **fields)]
