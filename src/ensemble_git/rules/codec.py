"""Typed records to JSON and back. Decoding checks every field, whoever wrote it.

Records are named tuples: a dataclass costs five times as much to define, on every command.
A field that has its default is left out, so a default is part of the format.
"""

import json
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin

from ensemble_git.errors import Damaged, InvalidInput
from ensemble_git.rules.text import quoted, visible

R = TypeVar("R")
_Reader = Callable[[Any], Any]
_REQUIRED = object()
_MOST_RECORDS = 16_384
_MOST_PASSED = 512
_records: dict[bytes, object] = {}  # by their files' content
_KINDS = {str: "text", int: "a whole number", bool: "true or false", list: "a list"}

_line = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode
# A line for each field, without `indent`, which would switch off the C encoder.
_lines = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",\n ", ": ")
).encode


def plain(record: Any) -> dict[str, Any]:
    return {
        name: _plain_tuple(value) if isinstance(value, tuple) else value
        for (name, default), value in zip(_defaults(record.__class__), record, strict=True)
        if value != default
    }


def _plain_tuple(value: tuple[Any, ...]) -> object:
    if type(value) is not tuple:
        return plain(value)
    return [plain(item) if isinstance(item, tuple) else item for item in value]


def to_line(fields: dict[str, Any]) -> str:
    return visible(_line(fields))


def to_file(record: object) -> bytes:
    data = (visible(_lines(plain(record))) + "\n").encode()
    _remember(data, record)
    return data


def from_file(kind: type[R], data: bytes) -> R:
    record = _records.get(data)
    if not isinstance(record, kind):
        record = _decoded(kind, data)
        _remember(data, record)
    return record


def _remember(data: bytes, record: object) -> None:
    if len(_records) > _MOST_RECORDS:
        _records.clear()
    _records[data] = record


def _decoded(kind: type[R], data: bytes) -> R:
    try:
        return typed(kind, json.loads(data.decode()))
    except (InvalidInput, ValueError, RecursionError) as error:
        raise Damaged(
            f"the ledger holds a malformed {kind.__name__.lower()}: {error}",
            "run `ensemble doctor --full`",
        ) from None


def typed(kind: type[R], fields: object) -> R:
    """Build a record, or raise InvalidInput with the field that is wrong."""
    if not isinstance(fields, dict):
        raise InvalidInput("expected names with values")
    readers = _readers(kind)  # type: ignore[arg-type]
    values = {}
    for name, value in fields.items():
        if name not in readers:
            raise InvalidInput(
                f"{quoted(str(name))} is not known", f"use one of {', '.join(readers)}"
            )
        try:
            values[name] = readers[name](value)
        except InvalidInput as error:
            raise InvalidInput(f"{name}: {error.message}", error.hint) from None
    try:
        return kind(**values)
    except TypeError:
        raise InvalidInput("a field is missing") from None


@cache
def _defaults(kind: Any) -> list[tuple[str, object]]:
    return [(name, kind._field_defaults.get(name, _REQUIRED)) for name in kind._fields]


@cache
def _readers(kind: type) -> dict[str, _Reader]:
    return {name: _reader(hint) for name, hint in kind.__annotations__.items()}


def _reader(hint: Any) -> _Reader:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _checked(*arguments)
    if origin is tuple:
        as_list, item = _checked(list), _reader(arguments[0])
        return lambda value: tuple(map(item, as_list(value)))
    if hasattr(hint, "_fields"):
        return lambda value: typed(hint, value)
    return _checked(origin or hint)


def _checked(kind: Any, check: _Reader | None = None) -> _Reader:
    passed = set[object]()  # names, kinds and times recur from one record to the next

    def read(value: Any) -> object:
        if type(value) is not kind:
            raise InvalidInput(f"expected {_KINDS.get(kind, 'names with values')}")
        if kind is int and not 0 <= value < 10**9:
            raise InvalidInput("the number is out of range")
        if check and value not in passed:
            check(value)
            if len(passed) > _MOST_PASSED:
                passed.clear()
            if len(value) <= 64:
                passed.add(value)
        return value

    return read
