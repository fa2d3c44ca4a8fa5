"""Our part of a runtime's files. Each edit is from text to text, so that all can be tried first."""

import json
import os
import re
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from ensemble_git.errors import InvalidInput

Json = dict[str, Any]
MARK = "Written by `ensemble setup`"
_HINT = "mend that file, then run this again; nothing was changed"
_JSON_SLIPS = dict.fromkeys("/#", "comments are not allowed")


class Piece(NamedTuple):
    """`edit(text, wanted)` gives the file's text with or without the piece. "" is no file."""

    name: str
    path: str
    edit: Callable[[str, bool], str]


class Unusable(Exception):
    """What is wrong with a file's text."""


def read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", newline="") as file:
            return file.read()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text", _HINT) from None
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}", _HINT) from None


def edited(piece: Piece, text: str, wanted: bool) -> str:
    """A byte order mark and Windows line ends are kept."""
    mark = "\ufeff" * text.startswith("\ufeff")
    plain = text.removeprefix(mark).replace("\r\n", "\n")
    try:
        new = piece.edit(plain, wanted)
    except Unusable as error:
        raise InvalidInput(f"{piece.path} {error}", _HINT) from None
    if new == plain:
        return text
    return new and mark + (new.replace("\n", "\r\n") if "\r\n" in text else new)


def is_installed(piece: Piece) -> bool:
    """In any version, and from any installation."""
    text = read(piece.path)
    return edited(piece, text, False) != text


def own_file(name: str, path: str, content: str) -> Piece:
    def edit(text: str, wanted: bool) -> str:
        if not text or MARK in text:
            return content * wanted
        if wanted:
            raise Unusable("is in the way: `ensemble setup` did not write it")
        return text

    return Piece(name, path, edit)


def in_json(name: str, path: str, change: Callable[[Json, bool], None]) -> Piece:
    def edit(text: str, wanted: bool) -> str:
        before, after = parse_json(text), parse_json(text)
        change(after, wanted)
        if after == before:
            return text
        indent = found[1] if (found := re.search(r'\n([ \t]+)"', text)) else "  "
        written = json.dumps(after, indent=indent, ensure_ascii=False) + "\n"
        # Half of a surrogate pair is valid JSON, but cannot be written as UTF-8.
        return written.encode(errors="backslashreplace").decode() if after else ""

    return Piece(name, path, edit)


def parse_json(text: str) -> Json:
    def unique(pairs: list[tuple[str, Any]]) -> Json:
        if len(found := dict(pairs)) < len(pairs):
            raise Unusable("has the same key twice in one object, and one would be lost")
        return found

    try:
        document = json.loads(text, object_pairs_hook=unique) if text.strip() else {}
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        cause = _JSON_SLIPS.get(text[error.pos :][:1], error.msg)
        if text[: error.pos].rstrip().endswith(",") and text[error.pos :][:1] in ("}", "]"):
            cause = "a comma before this bracket is not allowed"
        raise Unusable(f"is not valid JSON ({where}: {cause})") from None
    except (RecursionError, ValueError):
        raise Unusable("is too deeply nested, or holds too long a number") from None
    if not isinstance(document, dict):
        raise Unusable("does not hold a JSON object")
    return document


def settings(path: str) -> Json:
    """A JSON file that is only consulted. What cannot be read counts as empty."""
    try:
        return parse_json(read(path).removeprefix("\ufeff"))
    except (Unusable, InvalidInput):
        return {}


def lookup(document: object, *keys: str) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def change_at(document: Json, keys: list[str], empty: Any, change: Callable[[Any], Any]) -> None:
    """Replace the value under `keys`. Whatever that leaves empty goes."""
    key, *rest = keys
    old = document.get(key, {} if rest else empty)
    if not isinstance(old, dict if rest else type(empty)):
        raise Unusable(f"has an unexpected kind of value for {key!r}")
    new = dict(old) if rest else change(old)
    if rest:
        change_at(new, rest, empty, change)
    if new:
        document[key] = new
    elif old:
        del document[key]


def hooks(path: str, wanted_groups: dict[str, Json]) -> Piece:
    """For each event, one group of ours among the user's."""

    def change(document: Json, wanted: bool) -> None:
        present = document.get("hooks")
        for event in dict.fromkeys(
            [*wanted_groups, *(present if isinstance(present, dict) else ())]
        ):
            ours = wanted_groups.get(event) if wanted else None
            if ours or isinstance(lookup(document, "hooks", event), list):
                change_at(document, ["hooks", event], [], lambda old, ours=ours: _merged(old, ours))  # type: ignore[misc]

    return in_json("hooks", path, change)


def is_our_command(command: object) -> bool:
    try:
        words = shlex.split(command) if isinstance(command, str) else []
    except ValueError:
        return False
    words = words[words[:1] == ["exec"] :]
    is_hook = len(words) > 2 and (os.path.basename(words[0]), words[1]) == ("ensemble", "hook")
    return is_hook and words[3:] in ([], ["--wake"])


def _merged(groups: list[Any], ours: Json | None) -> list[Any]:
    """Ours stays where it was, since Codex remembers a review by position."""
    merged = []
    for group in groups:
        handlers = lookup(group, "hooks")
        handlers = handlers if isinstance(handlers, list) else []
        theirs = [one for one in handlers if not is_our_command(lookup(one, "command"))]
        if theirs == handlers or theirs:
            merged.append(group if theirs == handlers else group | {"hooks": theirs})
        elif ours:
            merged.append(ours)
            ours = None
    return [*merged, ours] if ours else merged
