"""`remote` and `sync`."""

import click

from ensemble_git.cli.meanwhile import meanwhile
from ensemble_git.cli.session import Session, command, common_options, input_rows
from ensemble_git.errors import RemoteError
from ensemble_git.ledger.sharing import RemoteStatus
from ensemble_git.rules import text, times


@click.group(invoke_without_command=True, params=common_options())
@click.pass_context
def remote(ctx: click.Context) -> None:
    """Share the ledger between machines, through a git remote.

    \b
    ensemble remote set origin
    ensemble remote status
    ensemble remote off
    """
    if ctx.invoked_subcommand is None:
        ctx.exit(ctx.invoke(_status))


@command("set", group=remote)
@click.argument("name")
def _set(session: Session, name: str) -> None:
    """Share through the git remote NAME, which then decides on every write.

    The ledger, with all its messages, becomes as public as that remote. If the remote has a
    ledger of its own, the two are joined, and where claims clash the remote's stand.

    \b
    ensemble remote set origin
    """
    ledger = session.ledger
    with meanwhile("syncing"):
        done, ref = ledger.share(name), ledger.store.ref
    joined = "; the two ledgers are joined" * ("joined" in done)
    session.emit(
        lambda: {"remote": name, "ref": ref, "joined": bool(joined), "pushed": bool(done)},
        lambda: f"sharing {ref} through {name}{joined}",
    )


@command("off", group=remote)
def _off(session: Session) -> None:
    """Stop sharing. The local ledger keeps every event, and the remote keeps its branch."""
    name = session.ledger.unshare()
    session.emit(
        lambda: {"remote": None, "previous": name or None},
        lambda: f"no longer sharing through {name}" if name else "the ledger is not shared",
    )


@command("status", group=remote)
def _status(session: Session) -> int:
    """Show the remote, the age of the copy and what waits to go out. Exit 7 if it is in trouble."""
    status = session.ledger.remote_status()
    session.emit(
        lambda: {
            "remote": status.remote or None,
            "url": status.url or None,
            "ref": status.ref,
            "tip": status.tip.commit.hex(),
            "position": status.tip.position,
            "queued": status.queued,
            "ageSeconds": None if status.age is None else round(status.age, 1),
            "trouble": status.trouble or None,
        },
        lambda: _words(status),
    )
    return RemoteError.exit_code if status.trouble else 0


@command("admit", group=remote)
def _admit(session: Session) -> None:
    """On a server: judge a push, given on stdin as git gives it to a pre-receive hook.

    Exit 1 unless the ledger's ref moves by a fast-forward that is made of valid events.
    """
    from ensemble_git.store.remote import admission

    store = session.ledger.store
    for *ends, ref in input_rows("([0-9a-f]{40}) ([0-9a-f]{40}) ([^ ]+)"):
        if ref == store.ref:
            old, new = (bytes.fromhex(end) if end.strip("0") else b"" for end in ends)
            admission.admit(store.common, ref, old, new)
    session.emit(lambda: {"admitted": True}, lambda: "")


@command()
def sync(session: Session) -> None:
    """Fetch the shared ledger, and send what was written offline.

    Other commands do both as they go. This one asks the remote even if it has just failed.
    """
    ledger = session.ledger
    with meanwhile("syncing"):
        done = ledger.sync()
    session.emit(
        lambda: {"remote": ledger.store.link().name, "received": done.received, "sent": done.sent},
        lambda: f"received {text.count(done.received, 'event')}, sent {done.sent}",
    )


def _words(status: RemoteStatus) -> str:
    if not status.remote:
        return "the ledger is not shared; `ensemble remote set NAME` shares it"
    heard = "unknown" if status.age is None else f"{times.span(status.age)} ago"
    lines = [
        f"remote: {status.remote} ({status.url})",
        f"ref: {status.ref} at {status.tip.commit.hex()[:12]}, event {status.tip.position:,}",
        f"last in step: {heard}",
        f"waiting to go out: {text.count(status.queued, 'event')}",
    ]
    return "\n".join([*lines, *[f"trouble: {status.trouble}"] * bool(status.trouble)])
