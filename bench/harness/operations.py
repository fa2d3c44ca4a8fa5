"""Every operation, as a command line and as a call. `prepare` gives the value of `{}`."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

from bench.harness.scene import FULLEST, ME, OTHER, TEXT, Scene
from ensemble_git import Ledger
from ensemble_git.errors import Conflict
from ensemble_git.ledger.audit import Filter


class Operation(NamedTuple):
    name: str
    line: str
    call: Callable[[Ledger, str], object] | None
    prepare: Callable[[Scene], str] = Scene.nothing
    code: int = 0
    everyday: bool = True

    def words(self, subject: str) -> list[str]:
        return shlex.split(self.line.format(subject, text=shlex.quote(TEXT)))


def _read(ledger: Ledger, _: str) -> None:
    with ledger.reading() as inbox:
        assert len(inbox.messages) == 1


def _refused(ledger: Ledger, path: str) -> None:
    try:
        ledger.claim(path)
    except Conflict:
        return
    raise AssertionError(f"{path} was granted")


def _answer(action: str, prepare: Callable[[Scene], str] = Scene.request_to_me) -> Operation:
    return Operation(
        action, f"{action} {{}} {{text}}", lambda me, id: me.respond(action, [id], TEXT), prepare
    )


def _plain(line: str, call: Callable[[Ledger], object] | None, everyday: bool = True) -> Operation:
    return Operation(line, line, call and (lambda me, _: call(me)), everyday=everyday)


# Reads come first, so that the ledger of size 0 is still nearly empty for them.
OPERATIONS = [
    _plain("overview", None),
    Operation("status", "status", None, Scene.moved_claim),
    _plain("messages --open", lambda me: me.messages(open_only=True)),
    _plain("messages", Ledger.messages),
    Operation("claims", "claims", lambda me, _: me.claims(), Scene.moved_claim),
    _plain("board", Ledger.board),
    _plain("agents", Ledger.agents),
    _plain("stale", Ledger.stale),
    _plain("audit", Ledger.audit),
    _plain("timeline", None),
    _plain(f"timeline --agent {OTHER}", lambda me: me.audit(Filter(OTHER))),
    _plain("inbox --history", Ledger.cleared_mail),
    _plain(f"inbox --no-clear --agent {FULLEST}", lambda me: me.acting_as(FULLEST).inbox()),
    _plain("whoami", Ledger.whoami),
    Operation("path", "path", lambda me, _: me.path(), Scene.moved_claim),
    _plain("config", lambda me: me.state().settings),
    _plain("check README.md", lambda me: me.check("README.md")),
    _plain("check --staged", Ledger.check_staged),
    _plain("doctor", Ledger.doctor, everyday=False),
    _plain("--help", None, everyday=False),
    Operation("why", "why {}", Ledger.why, Scene.others_path),
    Operation("show", "show {}", Ledger.thread, Scene.my_request),
    Operation("note", "note {text}", lambda me, _: me.note(TEXT)),
    Operation("send", f"send {OTHER} {{text}}", lambda me, _: me.send(OTHER, TEXT)),
    Operation("inbox", "inbox", _read, Scene.one_mail),
    Operation("claim", "claim {}", Ledger.claim, Scene.free_path),
    Operation("claim, refused", "claim {}", _refused, Scene.others_path, code=1),
    Operation("release", "release {}", Ledger.release, Scene.my_path),
    Operation("renew", "renew {} --ttl 2d", lambda me, p: me.renew(p, ttl="2d"), Scene.my_path),
    Operation(
        "transfer",
        f"transfer {{}} --to {OTHER}",
        lambda me, path: me.transfer(path, to=OTHER),
        Scene.my_path,
    ),
    *map(_answer, ("ack", "done", "nack", "blocked")),
    _answer("cancel", Scene.my_request),
    Operation("take", "take", lambda me, _: me.take(), Scene.pool_request),
    Operation("defer", "defer {} --for 1h", lambda me, id: me.defer(id, "1h"), Scene.request_to_me),
    # One agent's pings are rate limited.
    Operation(
        "ping",
        f"ping review commit:HEAD --to {OTHER} --agent {{}}",
        lambda me, name: me.acting_as(name).ping("review", "commit:HEAD", to=OTHER),
        Scene.new_name,
    ),
    Operation("retire", "retire {}", Ledger.retire, Scene.new_agent),
    Operation("config set", "config set crew_timeout {}", None, Scene.duration, everyday=False),
    _plain(f"join {ME}", lambda me: me.join(ME)),
    _plain("init", Ledger.init, everyday=False),
]
