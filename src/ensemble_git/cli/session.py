"""What every command shares: its common options, its ledger, and how it speaks."""

import contextlib
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import click

from ensemble_git.errors import EnsembleError, InvalidInput, LedgerUnavailable, UsageError
from ensemble_git.ledger import Ledger
from ensemble_git.project import discovery
from ensemble_git.rules import text, times

F = TypeVar("F", bound=Callable[..., Any])
CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_SHIELD = "\0"  # no real argument can hold this
_LINE_LIMIT = 16 * 1024  # room for the two longest refs that git can store


def _seconds(typed: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(typed) < 1e9:
            return float(typed)
    with contextlib.suppress(InvalidInput):
        return times.duration(typed)
    raise click.BadParameter("give seconds, or a duration such as 10m")


def _rows(typed: str) -> int:
    with contextlib.suppress(ValueError):
        if 0 <= int(typed) <= 10**9:
            return int(typed)
    raise click.BadParameter("give a number of rows, or 0 for all")


# Functions, because click's own ranges print their bounds in the help.
SECONDS = click.types.FuncParamType(_seconds)
ROWS = click.types.FuncParamType(_rows)


class Session:
    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self.agent: str | None = None
        self.root: str | None = None

    @cached_property
    def ledger(self) -> Ledger:
        root = self.root or discovery.configured_root(os.environ)
        ledger = Ledger.open(root, agent=self.agent, warn=self.warn)
        if root and discovery.holds_cwd(ledger.here):
            ledger.directory = os.getcwd()
        return ledger

    def ledger_at(self, when: str | None) -> Ledger:
        return self.ledger.at(when) if when else self.ledger

    @property
    def is_terminal(self) -> bool:
        return sys.stdout is not None and sys.stdout.isatty()

    def emit(self, data: Callable[[], object], words: Callable[[], str]) -> None:
        """Write the result as JSON or as text. It has left the process when this returns."""
        self.write(self.json(data()) if self.as_json else words())

    def json(self, data: object) -> str:
        indent = 2 if self.is_terminal else None
        return json.dumps(data, ensure_ascii=False, check_circular=False, indent=indent)

    def write(self, words: str, paint: Callable[[str], str] = str) -> None:
        try:
            if words:
                sys.stdout.write(paint(text.visible(words.removesuffix("\n"))) + "\n")
            sys.stdout.flush()
        except BrokenPipeError:
            raise click.exceptions.Exit(141) from None
        except (OSError, AttributeError) as error:
            hint = "the command may still have taken effect: see `ensemble timeline`"
            raise LedgerUnavailable(f"could not write the output: {error}", hint) from None

    def warn(self, warning: str) -> None:
        _remark("warning", "yellow", warning)

    def left_out(self, omitted: int | None, noun: str, flag: str = "--limit 0") -> None:
        if omitted != 0:
            rows = f"earlier {noun}s" if omitted is None else text.count(omitted, f"more {noun}")
            _remark("note", "cyan", f"{rows} not shown; {flag} shows all")

    def fail(self, error: EnsembleError) -> int:
        if self.as_json:
            fields = {"error": error.kind, "message": error.message, "hint": error.hint}
            report = json.dumps({**fields, "exit": error.exit_code, **error.details})
            sys.stderr.write(report + "\n")
        else:
            _remark("error", "red", error.message)
            if error.hint:
                _remark("hint", "cyan", error.hint)
        return error.exit_code

    def progress(self, label: str) -> Callable[[int, int], None]:
        """Shows how far long work has come, on a terminal only."""
        shown = [-1]

        def show(done: int, total: int) -> None:
            percent = 100 * done // max(1, total)
            if percent != shown[0] and sys.stderr.isatty():
                shown[0] = percent
                line = f"{label}: {percent}% ({done:,} of {total:,})" if done < total else ""
                sys.stderr.write(f"\r\x1b[K{line}")
                sys.stderr.flush()

        return show


def colour(words: str, name: str, stream: Any) -> str:
    wanted = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return click.style(words, fg=name) if wanted else words


def _remark(label: str, tint: str, words: str) -> None:
    sys.stderr.write(f"{colour(label + ':', tint, sys.stderr)} {text.one_line(words)}\n")


def common_options(agent_help: str = "Act as this agent.") -> list[click.Parameter]:
    def keep(ctx: click.Context, option: click.Parameter, value: object) -> None:
        if value not in (None, False) and ctx.obj is not None:
            setattr(ctx.obj, str(option.name), value)

    shared: dict[str, Any] = {"expose_value": False, "callback": keep}
    return [
        click.Option(["--agent", "--from", "agent"], metavar="NAME", help=agent_help, **shared),
        click.Option(["--root"], metavar="PATH", help="Use the repository at PATH.", **shared),
        click.Option(["--json", "as_json"], is_flag=True, help="Print JSON.", **shared),
    ]


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Text such as "- first point" or "--force is broken" is text, and not an option."""
        rest = super().parse_args(ctx, [_SHIELD * _is_text(word) + word for word in args])
        for name, value in ctx.params.items():
            if isinstance(value, str):
                ctx.params[name] = value.removeprefix(_SHIELD)
            elif isinstance(value, tuple):
                ctx.params[name] = tuple(str(word).removeprefix(_SHIELD) for word in value)
        return rest


def _is_text(word: str) -> bool:
    return word.startswith("-") and len(word.partition("=")[0].split()) > 1


def command(
    name: str | None = None,
    group: click.Group | None = None,
    agent_help: str = "Act as this agent.",
) -> Callable[[Callable[..., int | None]], click.Command]:
    """A command with the common options. It gets the Session first, and may return an exit code."""

    def build(function: Callable[..., int | None]) -> click.Command:
        made = click.command(name, cls=Command)(click.pass_obj(function))
        made.params += common_options(agent_help)
        if group:
            group.add_command(made)
        return made

    return build


def limit_option(default: int) -> Callable[[F], F]:
    explanation = f"The most rows to show; 0 is all. Default: {default}."
    return click.option("--limit", type=ROWS, default=default, metavar="N", help=explanation)


def at_option(function: F) -> F:
    explanation = "As things stood at a commit, or at a time such as 2h or 2027-01-02T09:30."
    return click.option("--at", metavar="REV|TIME", help=explanation)(function)


def secret_option(function: F) -> F:
    explanation = "Write text that was wrongly taken for a credential."
    return click.option("--allow-secret", is_flag=True, help=explanation)(function)


def timeout_option(function: F) -> F:
    explanation = "Give up after this long, with exit 3."
    return click.option("--timeout", type=SECONDS, metavar="SECONDS", help=explanation)(function)


def body_of(words: Sequence[str]) -> str:
    """Words joined by spaces, or stdin for `-`."""
    if list(words) != ["-"]:
        return " ".join(words)
    if sys.stdin is None:
        raise InvalidInput("stdin is closed", "give the text as arguments")
    piped = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "surrogateescape")
    # Enough to see that a body is too long, without reading all of an endless one.
    body = piped.read(text.BODY_LIMIT + 2).removesuffix("\n")
    text.check_size(body, "text on stdin", text.BODY_LIMIT)
    return body.rstrip("\n")


def input_rows(form: str) -> Iterator[tuple[str, ...]]:
    """The groups of `form` in each line that git gives a hook. Any other line ends the reading."""
    while sys.stdin and (line := sys.stdin.buffer.readline(_LINE_LIMIT)):
        row = re.fullmatch(form, os.fsdecode(line).rstrip("\r\n"))
        if row and len(line) < _LINE_LIMIT:
            yield row.groups()
        elif line.strip():
            raise UsageError("the input is not what git gives this hook", "see `git help githooks`")
