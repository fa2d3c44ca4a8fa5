"""The command group, and the one place that turns errors into text and exit codes."""

import gc
import importlib
import io
import sys

import click

from ensemble_git import __version__, libgit2
from ensemble_git.cli.session import CONTEXT, Session, common_options
from ensemble_git.errors import EnsembleError, LedgerUnavailable, UsageError
from ensemble_git.rules import text

# For each topic of the help, its commands and the module that is loaded when one is run.
TOPICS = {
    "Start": {"init": "start", "demo": "demo", "setup": "runtimes", "guide": "runtimes"},
    "Claims": {
        **dict.fromkeys(("claim", "release", "claims", "renew", "transfer", "why"), "claims"),
        "check": "checks",
        "conflicts": "forecast",
    },
    "Mail": dict.fromkeys(("send", "inbox", "note", "board"), "mail"),
    "Requests": dict.fromkeys(
        ("ack", "done", "nack", "blocked", "cancel", "take", "defer", "ping", "messages", "show"),
        "requests",
    ),
    "Waiting": {"pending": "waiting", "wait": "waiting", "wake": "runtimes"},
    "Agents": {
        **dict.fromkeys(("whoami", "join", "agents", "stale", "retire"), "agents"),
        "crew": "crew",
    },
    "Looking": {
        **dict.fromkeys(("overview", "status"), "overview"),
        **dict.fromkeys(("top", "report"), "views"),
        **dict.fromkeys(("timeline", "audit", "search"), "history"),
        "path": "start",
    },
    "Sharing": {"remote": "remote", "sync": "remote"},
    "Upkeep": {
        "config": "config",
        "doctor": "doctor",
        "hooks": "hooks",
        "import": "importing",
        "completion": "start",
        "mcp": "mcp",
        "hook": "runtimes",
    },
}
_MODULES = {name: module for topic in TOPICS.values() for name, module in topic.items()}
_EVERYDAY = ("init", "setup", "claim", "release", "send", "inbox", "done", "overview", "doctor")
# What people type for a command, where spelling does not lead to it.
_MEANT = {
    "log": "timeline",
    "history": "timeline",
    "list": "overview",
    "ls": "overview",
    "lock": "claim",
    "unlock": "release",
    "unclaim": "release",
    "reply": "done",
    "read": "inbox",
    "mail": "inbox",
    "spawn": "crew spawn",
    "version": "--version",
}


class Topics(click.Group):
    is_brief = True  # a summary of every command fills several screens

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"ensemble_git.cli.{_MODULES[cmd_name]}")
        found = (item for item in vars(module).values() if isinstance(item, click.Command))
        return next((command for command in found if command.name == cmd_name), None)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            typed = text.excerpt(args[0])
            close = get_close_matches(typed.lower(), [*_MODULES, *_MEANT], n=1)
            guess = f"did you mean `ensemble {_MEANT.get(close[0], close[0])}`? " if close else ""
            raise UsageError(f"there is no command {typed!r}", f"{guess}see `ensemble help`")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in ({"Everyday commands": _EVERYDAY} if self.is_brief else TOPICS).items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:<10}", c.get_short_help_str(66)) for c in commands])
        if self.is_brief:
            with formatter.section("All commands (`ensemble help` says what each does)"):
                formatter.write_dl([(f"{t:<10}", ", ".join(names)) for t, names in TOPICS.items()])


@click.group(cls=Topics, params=common_options(), context_settings=CONTEXT)
@click.version_option(__version__, prog_name="ensemble-git", message="%(prog)s %(version)s")
def ensemble() -> None:
    """A coordination ledger for coding agents, kept on the git branch `ensemble`.

    \b
    ensemble init
    ensemble claim src/auth/ --reason "rework token refresh"
    ensemble send bob "Review the login flow"
    ensemble inbox
    """


def run(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    session = Session(as_json="--json" in options)
    ensemble.is_brief = arguments != ["help"]
    if arguments[:1] in ([], ["help"]):
        arguments = [*arguments[1:], "--help"]
    libgit2.owns_process = True
    gc.freeze()
    gc.set_threshold(100_000)  # loading pygit2 and long lists keep many objects, with few cycles
    gc.enable()
    try:
        code = ensemble.main(arguments, "ensemble", standalone_mode=False, obj=session)
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "ensemble"
        message = text.excerpt(error.format_message(), 300)
        return session.fail(UsageError(message, f"see `{command} --help`"))
    except EnsembleError as error:
        return session.fail(error)
    except OSError as error:
        return session.fail(LedgerUnavailable(str(error), "run `ensemble doctor`"))
    except click.Abort:
        return 130
    except SystemExit as stop:  # shell completion, and a closed pipe
        return stop.code if isinstance(stop.code, int) else 1
    return code if isinstance(code, int) else 0
