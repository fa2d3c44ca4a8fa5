"""A function as a tool: its signature is the schema, and its docstring the description."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args, get_origin

from ensemble_git.errors import EnsembleError, UsageError
from ensemble_git.ledger import Ledger
from ensemble_git.rules import text

# Clients cut longer replies short without saying where the rest is.
REPLY_LIMIT = 16_000

Words = Sequence[str]

_SCHEMAS: dict[object, dict[str, Any]] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    Words: {"type": "array", "items": {"type": "string"}},
}


class Reply(NamedTuple):
    """`delivered` runs once the client has been sent this, and such a reply is never cut."""

    text: str
    failed: bool = False
    delivered: Callable[[], None] | None = None


class Tool:
    """`function` takes the caller's Ledger, and then the tool's arguments by name.

    An argument is a str, bool, int, float, Words or a Literal of strings. A `slow` tool runs
    in a thread of its own, so that other calls are answered meanwhile.
    """

    def __init__(self, function: Callable[..., str | Reply], slow: bool = False) -> None:
        _, *parameters = inspect.signature(function, eval_str=True).parameters.values()
        self.name = function.__name__
        self.description = " ".join((function.__doc__ or "").split())
        self.slow = slow
        self._function = function
        self._kinds = {parameter.name: parameter.annotation for parameter in parameters}
        self._required = [p.name for p in parameters if p.default is p.empty]

    @property
    def schema(self) -> dict[str, Any]:
        properties = {name: _schema(kind) for name, kind in self._kinds.items()}
        required = {"required": self._required} if self._required else {}
        return {"type": "object", "properties": properties, **required}

    def call(
        self, shared: Callable[[], Ledger], env: Mapping[str, str], arguments: Mapping[str, Any]
    ) -> Reply:
        """Run as the agent that `env` stands for. The copy keeps the shared store's caches."""
        warnings: list[str] = []
        try:
            ledger = copy.copy(shared())
            ledger.env, ledger.warn = env, warnings.append
            result = self._function(ledger, **self._checked(arguments))
            reply = Reply(result) if isinstance(result, str) else result
        except EnsembleError as error:
            reply = _refusal(error.message, error.hint)
        except OSError as error:
            reply = _refusal(str(error), "run `ensemble doctor`")
        remarks = "".join(f"\nwarning: {text.one_line(warning)}" for warning in warnings)
        words = text.visible(reply.text.removesuffix("\n"))
        return reply._replace(text=(words if reply.delivered else _cut(words)) + _cut(remarks))

    def _checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in arguments.items() if value is not None}
        hint = f"{self.name} takes {', '.join(self._kinds) or 'no arguments'}"
        for name, value in given.items():
            if name not in self._kinds:
                raise UsageError(f"there is no argument {text.quoted(name)}", hint)
            kind = self._kinds[name]
            if kind == Words and isinstance(value, str):
                given[name] = [value]
            elif not _fits(value, kind):
                raise UsageError(f"{name} must be {_expected(kind)}", hint)
        if missing := [name for name in self._required if given.get(name, []) == []]:
            raise UsageError(f"{self.name} needs {' and '.join(missing)}", hint)
        return given


def _refusal(message: str, hint: str) -> Reply:
    advice = f"\nhint: {text.one_line(hint)}" if hint else ""
    return Reply(f"error: {text.one_line(message)}{advice}", failed=True)


def _schema(kind: object) -> dict[str, Any]:
    if get_origin(kind) is Literal:
        return {"type": "string", "enum": list(get_args(kind))}
    return _SCHEMAS[kind]


def _fits(value: object, kind: object) -> bool:
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if kind == Words:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return type(value) is kind or (kind is float and type(value) is int)


def _expected(kind: object) -> str:
    if get_origin(kind) is Literal:
        return f"one of {', '.join(get_args(kind))}"
    return "a list of strings" if kind == Words else f"of type {_SCHEMAS[kind]['type']}"


def _cut(words: str) -> str:
    if len(words) <= REPLY_LIMIT:
        return words
    rest = f"{len(words) - REPLY_LIMIT:,} more characters not shown; the command line shows all"
    return f"{words[:REPLY_LIMIT]}\n<!-- {rest} -->"
