"""`import`."""

import gc
import os

import click

from ensemble_git.cli.session import Session, command, limit_option, secret_option
from ensemble_git.ledger.importing import Imported
from ensemble_git.rules import text


@command("import")
@click.argument("directory", metavar="DIR")
@click.option("--dry-run", is_flag=True, help="Only say what would be added, and what would not.")
@click.option(
    "--old-root",
    default="",
    metavar="PATH",
    help="What the claimed paths start with, if the folder's log does not say.",
)
@limit_option(50)
@secret_option
def import_folder(
    session: Session, directory: str, dry_run: bool, old_root: str, limit: int, allow_secret: bool
) -> None:
    """Bring in a pi-ensemble folder, with its times and message ids.

    Repeating it adds only what is new. The folder is left as it is.

    \b
    ensemble import .pi-ensemble --dry-run
    ensemble import .pi-ensemble
    """
    # The command makes no cycles, and each collection would walk every entry of the folder.
    gc.disable()
    result = session.ledger.import_folder(
        os.path.abspath(directory),
        old_root=old_root,
        dry_run=dry_run,
        allow_secret=allow_secret,
        progress=session.progress("importing"),
    )
    shown = result._replace(problems=result.problems[: limit or None])
    omitted = len(result.problems) - len(shown.problems)
    session.emit(
        lambda: {
            "folder": result.folder,
            "dryRun": dry_run,
            "imported": sum(result.added.values()),
            "actions": result.added,
            "alreadyImported": result.present,
            "problems": [problem._asdict() for problem in shown.problems],
            "omitted": omitted,
        },
        lambda: _words(shown, dry_run),
    )
    session.left_out(omitted, "problem")


def _words(result: Imported, dry_run: bool) -> str:
    events = text.count(sum(result.added.values()), "event")
    lines = [f"{'would import' if dry_run else 'imported'} {events} from {result.folder}"]
    if result.added:
        kinds = sorted(result.added.items())
        lines.append("  " + ", ".join(f"{action}: {count}" for action, count in kinds))
    if result.present:
        lines.append(f"  already in the ledger: {result.present}")
    if result.problems:
        lines.append("not carried over as it was:")
        lines += [f"  {where}: {what}" for where, what in result.problems]
    return "\n".join(map(text.one_line, lines))
