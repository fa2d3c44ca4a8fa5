"""The small types that records are made of. Each check runs on input and on all that is decoded."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from ensemble_git.errors import InvalidInput
from ensemble_git.rules import layout, text, times

PATTERN_LIMIT = 1024
PATHS_LIMIT = 1000

_TIME = re.compile(r"(?:19[7-9]|2\d\d)\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", re.ASCII)
_ID = re.compile(r"(?:msg|evt|clm)_[A-Za-z0-9_-]{8,64}")


def check_name(name: str) -> None:
    if not layout.is_name(name):
        raise InvalidInput(
            f"invalid agent name: {text.quoted(name, 70)}",
            "use 1-64 letters, digits, dots, underscores and hyphens, starting with a letter "
            "or digit",
        )


def _check_recipient(name: str) -> None:
    if name != layout.POOL:
        check_name(name)


def _check_time(instant: str) -> None:
    if not _TIME.fullmatch(instant):
        raise InvalidInput(f"invalid time: {text.quoted(instant)}")
    datetime.fromisoformat(instant)


def check_id(value: str) -> None:
    if not _ID.fullmatch(value):
        raise InvalidInput(f"invalid id: {text.quoted(value)}")


def check_pattern(pattern: str) -> None:
    text.check_size(pattern, "path", PATTERN_LIMIT)
    parts = pattern.removeprefix("./").removesuffix("/").split("/")
    if {"", ".", ".."} & set(parts) or "\n" in pattern or text.visible(pattern) != pattern:
        raise InvalidInput(
            f"{text.quoted(pattern)} cannot be claimed",
            "name a file, directory or glob in the repository, without control characters",
        )


def _check_line(line: str) -> None:
    text.check_size(line, "field", 2 * PATTERN_LIMIT)
    if "\n" in line or text.visible(line) != line:
        raise InvalidInput(f"control characters in {text.quoted(line)}")


def _check_body(body: str) -> None:
    text.check_size(body, "body", text.BODY_LIMIT)


def is_object_id(value: str) -> bool:
    return len(value) == 40 and not value.strip("0123456789abcdef")


def _check_commit(commit: str) -> None:
    if not is_object_id(commit):
        raise InvalidInput(f"invalid commit: {text.quoted(commit)}")


def one_of(what: str, *choices: str) -> Callable[[str], None]:
    def check(value: str) -> None:
        if value not in choices:
            raise InvalidInput(
                f"invalid {what}: {text.quoted(value)}", f"use one of {', '.join(choices)}"
            )

    return check


Name = Annotated[str, check_name]
Recipient = Annotated[str, _check_recipient]
Time = Annotated[str, _check_time]
Id = Annotated[str, check_id]
Pattern = Annotated[str, check_pattern]
Line = Annotated[str, _check_line]
Body = Annotated[str, _check_body]
CommitId = Annotated[str, _check_commit]
Duration = Annotated[str, times.duration]
