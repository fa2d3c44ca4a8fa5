"""`config`."""

import os

import click

from ensemble_git.cli.session import Session, body_of, command, common_options
from ensemble_git.errors import EnsembleError, UsageError
from ensemble_git.rules import settings


class _Settings(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in settings.MEANINGS and not ctx.resilient_parsing:  # as `git config` is used
            raise UsageError(
                f"{cmd_name} is a setting, and not a command",
                f"run `ensemble config get {cmd_name}`, or `ensemble config set {cmd_name} VALUE`",
            )
        return super().get_command(ctx, cmd_name)


@click.group(cls=_Settings, params=common_options(), invoke_without_command=True)
@click.pass_context
def config(ctx: click.Context) -> None:
    """List, get, set and edit the ledger's settings.

    They are shared by everyone, and a change is an event like any other.

    \b
    ensemble config
    ensemble config set lease 8h
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(show)


@command("list", config)
def show(session: Session) -> None:
    """Show every setting, with its meaning."""
    values = session.ledger.settings()._asdict()
    lines = (f"# {settings.MEANINGS[name]}\n{name}: {_plain(values[name])}" for name in values)
    session.emit(lambda: values, lambda: "\n".join(lines))


@command("get", config)
@click.argument("name")
def get(session: Session, name: str) -> None:
    """Print one setting."""
    _print(session, session.ledger.settings(), name, "")


@command("set", config)
@click.argument("name")
@click.argument("values", nargs=-1, required=True, metavar="VALUE...")
def assign(session: Session, name: str, values: tuple[str, ...]) -> None:
    """Change one setting. A list takes several values.

    \b
    ensemble config set guard warn
    ensemble config set unguarded '*.lock' go.sum
    """
    _print(session, session.ledger.set_setting(name, values), name, f"{name}: ")


@command("unset", config)
@click.argument("name")
def unset(session: Session, name: str) -> None:
    """Return one setting to its default."""
    _print(session, session.ledger.set_setting(name, None), name, f"{name}: ")


@command("edit", config)
@click.argument("source", required=False, type=click.Choice(["-"]), metavar="[-]")
def edit(session: Session, source: str | None) -> None:
    """Edit config.yaml in $EDITOR, or with `-` replace it from stdin."""
    ledger = session.ledger
    before = ledger.config()
    if source is None and not session.is_terminal and not {"VISUAL", "EDITOR"} & os.environ.keys():
        raise UsageError(
            "there is no terminal for an editor", "use `ensemble config set NAME VALUE`"
        )
    edited = body_of(["-"]) + "\n" if source else _edited(before)
    if not edited.strip():
        raise UsageError(
            "the new config.yaml is empty", "reset a setting with `ensemble config unset`"
        )
    try:
        values = ledger.configure(edited, replacing=before)
    except EnsembleError as error:
        if source is None:
            error.hint += f"; your text is in {_keep(edited)}"
        raise
    session.emit(values._asdict, lambda: "unchanged" if ledger.config() == before else "saved")


def _edited(before: str) -> str:
    try:
        raw = click.edit(before.encode(), extension=".yaml", require_save=False)
    except click.ClickException as error:
        hint = "set EDITOR to one that works, or use `ensemble config set NAME VALUE`"
        raise UsageError(f"{error.message}; nothing was changed", hint) from None
    return before if raw is None else raw.decode("utf-8-sig", "surrogateescape")


def _keep(edited: str) -> str:
    import tempfile

    with tempfile.NamedTemporaryFile(
        prefix="ensemble-config-", suffix=".yaml", delete=False
    ) as file:
        file.write(edited.encode(errors="surrogateescape"))
    return file.name


def _print(session: Session, values: settings.Settings, typed: str, label: str) -> None:
    name = settings.setting_name(typed)
    value = getattr(values, name)
    session.emit(lambda: {name: value}, lambda: label + _plain(value) + "\n")


def _plain(value: object) -> str:
    return ", ".join(value) if isinstance(value, tuple) else str(value)
