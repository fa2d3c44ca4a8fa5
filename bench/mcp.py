"""MCP

From writing a request to reading its answer, with the server running: ours on a pipe, and
agent-parley's on loopback. `inbox` answers first and then marks the mail, so it has a second row
that waits for that write; agent-parley needs a second call for it.
"""

import contextlib
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from bench.harness import Bench, Case, Row, at_most
from bench.harness.peers import PARLEY, parley
from bench.harness.scene import FULL, FULLEST, ME, OTHER, TEXT, Scene
from bench.harness.stdio import Client

_MARKED = "`inbox`, until the mail is marked"
_JUDGED = ("`send`", "`inbox`", _MARKED, "`claim`")
_LISTS = ("`overview`", "`board`", f"`overview`{FULL}", f"`inbox`{FULL}")


class Call(NamedTuple):
    """`prepare` gives the subject that the arguments are made from."""

    tool: str
    detail: str = ""
    arguments: Callable[[str], dict[str, object]] = lambda _: {}
    prepare: Callable[[Scene], str] = Scene.nothing

    @property
    def name(self) -> str:
        return f"`{self.tool}`" + f", {self.detail}" * bool(self.detail)


CALLS = [
    Call("overview"),
    Call("board"),
    Call("check", "", lambda _: {"paths": ["README.md"]}),
    Call("send", "", lambda _: {"to": OTHER, "body": TEXT}),
    Call("inbox", prepare=Scene.one_mail),
    Call("inbox", "until the mail is marked", prepare=Scene.one_mail),
    Call("claim", "", lambda path: {"paths": [path]}, Scene.free_path),
    Call("release", "", lambda path: {"paths": [path]}, Scene.my_path),
    Call("board", "adding a note", lambda _: {"note": TEXT}),
    Call("request", "done", lambda id: {"action": "done", "id": id}, Scene.request_to_me),
    Call("request", "show", lambda id: {"action": "show", "id": id}, Scene.my_request),
    Call("ping", "answering", lambda id: {"verb": "ack", "reply_to": id}, Scene.request_to_me),
    Call("wait", "for a settled request", lambda id: {"id": id}, Scene.settled_request),
]


def measure(bench: Bench) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        cases: dict[tuple[int, str], dict[str, Case]] = {}
        for size in bench.sizes:
            scene = Scene(bench, size)
            client = stack.enter_context(contextlib.closing(Client(scene.checkout, ME)))
            fullest = stack.enter_context(contextlib.closing(Client(scene.main, FULLEST)))
            cases[size, ""] = {call.name: _case(scene, client, call) for call in CALLS}
            cases[size, ""] |= _full_cases(scene, fullest)
            if peer := stack.enter_context(parley.running(bench, size)):
                cases[size, PARLEY] = _parleys(scene, *peer.lanes)
        for name in cases[size, ""]:
            having = {key: case[name] for key, case in cases.items() if name in case}
            times = bench.time(
                {key: action for key, (action, _) in having.items()},
                before={key: prepare for key, (_, prepare) in having.items()},
                seconds=bench.seconds / (2 if name in _JUDGED else 10),
            )
            for size in bench.sizes:
                row = Row(name, times[size, ""], size=size)
                if name in _JUDGED:
                    row = row._replace(
                        beside={PARLEY: times.get((size, PARLEY))},
                        must=at_most(1, PARLEY),
                        aim=at_most(0.5, PARLEY),
                        charted=name != "`inbox`",
                    )
                yield row._replace(steady=name not in _LISTS)
        yield Row(
            "The list of tools",
            _bytes(client.ask("tools/list")),
            "bytes",
            beside={PARLEY: _bytes(peer.lanes[0].ask("tools/list")) if peer else None},
        )
    start = bench.time({"": lambda: Client(scene.checkout, ME).close()}, repeats=3)
    yield Row("Starting the server, and ending it", start[""])


def _bytes(listed: object) -> int:
    return len(json.dumps(listed, separators=(",", ":")))


def _case(scene: Scene, client: Client, call: Call) -> Case:
    arguments: dict[str, object] = {}

    def before() -> None:
        client.ask("ping")  # so that no earlier write is still under way
        arguments.update(call.arguments(call.prepare(scene)))

    def action() -> None:
        answer = client.call(call.tool, **arguments)
        assert call.tool != "inbox" or TEXT in answer
        if call.name == _MARKED:
            client.ask("ping")

    return action, before


def _full_cases(scene: Scene, client: Client) -> dict[str, Case]:
    def refill() -> None:
        """With as many messages as a call takes out, so that the inbox stays full."""
        client.ask("ping")
        with scene.other.batch():
            for _ in range(full - len(scene.other.state().mail.paths(FULLEST))):
                scene.other.send(FULLEST, TEXT, type="note")

    full = len(scene.other.state().mail.paths(FULLEST))
    return {
        f"`{tool}`{FULL}": (partial(client.call, tool), refill) for tool in ("overview", "inbox")
    }


def _parleys(scene: Scene, me: parley.Lane, other: parley.Lane) -> dict[str, Case]:
    def inbox(mark: bool) -> list[object]:
        fetched = json.loads(me.call("fetch_inbox", unread=True, include_bodies=True))["messages"]
        for message in fetched if mark else ():
            me.call("mark_message_read", message_id=message["id"])
        return list(fetched)

    def one_mail() -> None:
        inbox(mark=True)
        other.send(me.name)

    def read(mark: bool) -> None:
        assert len(inbox(mark)) == 1

    return {
        "`send`": (partial(me.send, other.name), scene.nothing),
        "`inbox`": (partial(read, mark=False), one_mail),
        _MARKED: (partial(read, mark=True), one_mail),
        "`claim`": (
            lambda: me.call("file_reservation_paths", paths=[scene.free_path()]),
            scene.nothing,
        ),
    }
