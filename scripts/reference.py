"""Writes docs/commands.md from the commands' own help, so that the two cannot differ."""

from collections.abc import Iterator
from pathlib import Path

import click

from ensemble_git.cli import app
from ensemble_git.rules import settings

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
COMMON = {"--root", "--json"}
INTRODUCTION = """\
# Commands

`make docs` writes this page from `ensemble --help`. `git ensemble` is the same command.

Every command takes `--agent NAME` (or `--from`), `--root PATH` and `--json`, before or after its
name. Results go to stdout and all else to stderr. With `--json`, an error is one JSON object on
stderr, with `error`, `message`, `hint` and `exit`. Colour is for terminals, and `NO_COLOR` holds.
A body of `-` is read from stdin, as UTF-8 with any line ends. A duration is written like `90s`,
`30m`, `1h30m`, `2d` or `1w`, and SECONDS takes a duration too.

| Exit | Meaning | Exit | Meaning |
|---|---|---|---|
| 0 | Done, or clear | 5 | A reference does not resolve |
| 1 | A conflict, or a check found a problem | 6 | Ledger absent, damaged, read-only or too new |
| 2 | Usage | 7 | The remote is out of reach, or refused |
| 3 | Nothing is pending, or a wait ran out | 9 | Rate limited |
| 4 | Input refused: invalid, too large, unknown, or like a secret | 75 | Busy: try again |

## Limits

Input past a limit is refused with exit 4, and nothing is written.

| What | Most |
|---|---|
| A body, or `config.yaml` | 64 KiB |
| A path, a claim's reason, or a ping's reference | 1,024 bytes |
| Paths in one claim, or named recipients of one message | 1,000 |
| An agent's name | 64 characters |
| A duration | Ten years |
"""


def render() -> str:
    root = click.Context(app.ensemble, info_name="ensemble")
    parts = [INTRODUCTION.rstrip(), "## Settings", "\n".join(_settings())]
    for topic, names in app.TOPICS.items():
        parts.append(f"## {topic}")
        for name in names:
            parts += _describe(app.ensemble, name, root)
    return "\n\n".join(parts) + "\n"


def _settings() -> Iterator[str]:
    yield "| Setting | Default | Meaning |\n|---|---|---|"
    for name, default in settings.Settings()._asdict().items():
        shown = ", ".join(default) if isinstance(default, tuple) else default
        yield f"| `{name}` | {shown} | {settings.MEANINGS[name]} |"
    yield (
        "\nAs in `.gitignore`, an `unguarded` entry with no slash applies in every directory, and"
        "\n`/NAME` at the top only. In `config.yaml`, quote a glob: `- '*.lock'`."
    )


def _describe(group: click.Group, name: str, parent: click.Context) -> Iterator[str]:
    command = group.get_command(parent, name)
    if command is None or command.hidden:
        return
    context = click.Context(command, parent, name)
    yield f"### {context.command_path.removeprefix('ensemble ')}"
    formatter = click.HelpFormatter(width=100)
    command.format_usage(context, formatter)
    command.format_help_text(context, formatter)
    options = (param for param in command.params if isinstance(param, click.Option))
    records = filter(None, (option.get_help_record(context) for option in options))
    own = [row for row in records if row[0].split()[0] not in COMMON]
    if own := [row for row in own if row[1] != "Act as this agent."]:
        with formatter.section("Options"):
            formatter.write_dl(own)
    yield f"```text\n{formatter.getvalue()}```"
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            yield from _describe(command, inner, context)


if __name__ == "__main__":
    PAGE.write_text(render())
