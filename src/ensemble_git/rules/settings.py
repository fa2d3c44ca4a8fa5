"""The ledger's settings. `config.yaml` keeps them as typed, and the header keeps them as JSON."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from ensemble_git.errors import InvalidInput
from ensemble_git.rules import codec, patterns, text, times
from ensemble_git.rules.values import Duration, Line, Pattern, one_of

_LOCK_FILES = (
    "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb deno.lock "
    "uv.lock poetry.lock pdm.lock Pipfile.lock Cargo.lock go.sum Gemfile.lock composer.lock "
    "mix.lock pubspec.lock Podfile.lock Package.resolved packages.lock.json gradle.lockfile "
    "flake.lock"
)
_NULLS = ("~", "null", "Null", "NULL")


def term(ttl: str) -> int:
    """Seconds that a lease runs; 0 for `never`."""
    if ttl.lower() == "never":
        return 0
    if seconds := times.duration(ttl):
        return seconds
    raise InvalidInput("a lease cannot be zero long", "use a duration such as 30m, or never")


class Settings(NamedTuple):
    lease: Annotated[str, term] = "24h"
    guard: Annotated[str, one_of("value", "block", "warn", "off")] = "block"
    auto_claim: Annotated[str, one_of("value", "warn", "exclusive", "off")] = "warn"
    unguarded: tuple[Pattern, ...] = tuple(_LOCK_FILES.split())
    base_branch: Line = ""
    free_text: Annotated[str, one_of("value", "all", "humans")] = "all"
    wait_reminder: Duration = "5m"
    wake_batch: Duration = "30s"
    refresh: Duration = "5s"
    clock_skew: Duration = "2m"
    crew_limit: int = 4
    crew_timeout: Duration = "20m"

    def is_unguarded(self, path: str) -> bool:
        """As in `.gitignore`, an entry with no slash before its end applies in every directory."""
        names, others = _sorted_out(self.unguarded)
        folded = patterns.fold(path)
        return not names.isdisjoint(folded.split("/")) or any(
            patterns.covers(entry, False, folded) for entry in others
        )


@lru_cache(maxsize=4)
def _sorted_out(entries: tuple[str, ...]) -> tuple[frozenset[str], list[str]]:
    """The plain names, which one look-up settles, and the patterns that need matching."""
    anywhere = [entry for entry in entries if "/" not in entry.rstrip("/")]
    names = frozenset(patterns.key(entry) for entry in anywhere if not patterns.is_glob(entry))
    globs = ["**/" + entry for entry in anywhere if patterns.is_glob(entry)]
    return names, globs + [entry.removeprefix("./") for entry in entries if entry not in anywhere]


MEANINGS = {
    "lease": "How long a claim runs without --ttl, or never.",
    "guard": "What hooks do about another agent's path: block, warn or off.",
    "auto_claim": "What an agent's first edit of a file does: warn, exclusive or off.",
    "unguarded": "Paths that directory, glob and automatic claims do not cover.",
    "base_branch": "The branch that work lands on. Empty: origin's default, else main or master.",
    "free_text": "all, or humans to restrict agents to pings among themselves.",
    "wait_reminder": "How long a request may wait on a question before its sender is told.",
    "wake_batch": "The least time between two wakes of one agent.",
    "refresh": "How old a shared ledger's copy may be before a read fetches.",
    "clock_skew": "How far machines' clocks may differ. Other machines' leases get this extra.",
    "crew_limit": "How many agents `ensemble crew` runs at once.",
    "crew_timeout": "How long a delegated request may run.",
}

TEMPLATE = """\
# Settings of this ledger. `ensemble config` lists them all, with their defaults.
# Change them with `ensemble config set NAME VALUE` or `ensemble config edit`.
"""


def parse(source: str) -> dict[str, Any]:
    """The settings that `config.yaml` states, checked."""
    text.check_size(source, "configuration", text.BODY_LIMIT)
    stated: dict[str, Any] = {}
    for name, value in _entries(source):
        if name in stated:
            raise InvalidInput(f"config.yaml sets {name} twice", "keep one of the two lines")
        stated[name] = value
    try:
        codec.typed(Settings, stated)
    except InvalidInput as error:
        hint = error.hint or "`ensemble config` shows a valid value for each setting"
        raise InvalidInput(f"config.yaml: {error.message}", hint) from None
    return stated


def with_setting(source: str, name: str, value: str | int | Sequence[str] | None) -> str:
    """`config.yaml` with one setting replaced, or removed for None. Comments elsewhere stay."""
    import yaml

    name = setting_name(name)
    lines = source.splitlines(keepends=True)
    place, indent = len(lines), ""
    for key, node in _nodes(source):
        indent = " " * key.start_mark.column
        if setting_name(key.value) == name:
            last = node.value[-1] if node.id == "sequence" and not node.flow_style else node
            place, end = key.start_mark.line, last.end_mark
            # Text under `|` or `>` ends at the start of the next line, which is not its own.
            del lines[place : end.line + (end.column > 0)]
    if value is not None:
        stated = _coerce(name, _as_typed(name, value))
        dumped = yaml.safe_dump({name: stated}, allow_unicode=True).splitlines(keepends=True)
        lines[place:place] = [indent + line for line in dumped]
    return "".join(line if line.endswith("\n") else line + "\n" for line in lines)


def setting_name(typed: str) -> str:
    name = typed.strip().lower().replace("-", "_")
    if name not in Settings._fields:
        raise InvalidInput(
            f"there is no setting {text.quoted(typed)}",
            f"use one of {', '.join(Settings._fields)}",
        )
    return name


def _as_typed(name: str, value: str | int | Sequence[str]) -> str | list[str]:
    values = [str(value)] if isinstance(value, str | int) else list(value)
    if _is_list(name):
        return [item for value in values for item in value.split(",")]
    if len(values) != 1:
        raise InvalidInput(f"{name} takes one value", f"see it with `ensemble config get {name}`")
    return values[0]


def _entries(source: str) -> Iterator[tuple[str, object]]:
    for key, node in _nodes(source):
        name, where = setting_name(key.value), f"config.yaml, line {key.start_mark.line + 1}"
        items = node.value if node.id == "sequence" else [node]
        if any(item.id != "scalar" for item in items):
            raise InvalidInput(
                f"{where}: {name} takes no nested values", "write one value, or a plain list"
            )
        values = ["" if not item.style and item.value in _NULLS else item.value for item in items]
        if node.id == "scalar" and _is_list(name):
            values = values[0].split(",")
            if any(len(value.split()) > 1 for value in values):
                raise InvalidInput(
                    f"{where}: {name} may be one path with spaces, or several paths",
                    "put commas between the paths, or write a list with a `- PATH` on each line",
                )
        yield name, _coerce(name, values if node.id == "sequence" or _is_list(name) else values[0])


def _nodes(source: str) -> list[tuple[Any, Any]]:
    """YAML as nodes: values stay text, so `guard: off` is not a boolean, and aliases stay small."""
    import yaml

    hint = "write one `name: value` on each line, indent with spaces, and quote globs"
    for number, line in enumerate(source.split("\n"), 1):
        # It looks like a space, and YAML would blame another line.
        if "\xa0" in line.partition("#")[0]:
            raise InvalidInput(f"config.yaml, line {number} has a no-break space", "type a space")
    try:
        root: Any = yaml.compose(source, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        detail = text.excerpt(str(error).replace('"<unicode string>", ', ""), 200)
        raise InvalidInput(f"config.yaml is not valid YAML: {detail}", hint) from None
    if root is None or root.value == "":
        return []
    if root.id != "mapping" or root.flow_style or any(key.id != "scalar" for key, _ in root.value):
        raise InvalidInput("config.yaml is not a list of settings", hint)
    return list(root.value)


def _is_list(name: str) -> bool:
    return isinstance(Settings._field_defaults[name], tuple)


def _coerce(name: str, value: str | list[str]) -> object:
    if isinstance(value, list):
        # Each once: with aliases, a small file can repeat a long path thousands of times.
        paths = filter(None, map(str.strip, dict.fromkeys(value)))
        # As in `.gitignore`, a slash in front means the top directory only.
        return ["." + path if path.startswith("/") else path for path in paths]
    value = value.strip()
    if isinstance(Settings._field_defaults[name], int):
        return int(value) if value.isdecimal() and len(value) < 10 else value
    return value if name == "base_branch" else value.lower()
