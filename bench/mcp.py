"""MCP

From writing a request to reading its answer, with the server running: ours on a pipe, and
agent-parley's on loopback. `inbox` answers first and then marks the mail, so it has a second row
that waits for that write; agent-parley needs a second call for it.
"""

import contextlib
import json
from collections.abc import Iterator
from functools import partial

from bench.harness import Action, Bench, Case, Row, at_most
from bench.harness.peers import PARLEY, parley
from bench.harness.scene import ME, OTHER, TEXT, Scene
from bench.harness.stdio import Client

_MARKED = "`inbox`, until the mail is marked"
_JUDGED = ("`send`", "`inbox`", _MARKED, "`claim`")


def measure(bench: Bench) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        cases: dict[tuple[int, str], dict[str, Case]] = {}
        for size in bench.sizes:
            scene = Scene(bench, size)
            client = stack.enter_context(contextlib.closing(Client(scene.checkout, ME)))
            cases[size, ""] = _ours(scene, client)
            if peer := stack.enter_context(parley.running(bench, size)):
                cases[size, PARLEY] = _parleys(scene, *peer.lanes)
        for name in cases[size, ""]:
            having = {key: case[name] for key, case in cases.items() if name in case}
            times = bench.time(
                {key: action for key, (action, _) in having.items()},
                before={key: prepare for key, (_, prepare) in having.items()},
                repeats=(5 if name in _JUDGED else 2) * bench.repeats,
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
                yield row._replace(steady=name not in ("`overview`", "`board`"))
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


def _ours(scene: Scene, client: Client) -> dict[str, Case]:
    subject = [""]

    def after(prepare: Action, action: Action) -> Case:
        def before() -> None:
            client.ask("ping")  # so that no earlier write is still under way
            subject[0] = str(prepare())

        return action, before

    def inbox(wait: bool) -> None:
        assert TEXT in client.call("inbox")
        if wait:
            client.ask("ping")

    def request(action: str) -> None:
        client.call("request", action=action, id=subject[0])

    call, nothing = client.call, scene.nothing
    return {
        "`overview`": after(nothing, partial(call, "overview")),
        "`board`": after(nothing, partial(call, "board")),
        "`check`": after(nothing, partial(call, "check", paths=["README.md"])),
        "`send`": after(nothing, partial(call, "send", to=OTHER, body=TEXT)),
        "`inbox`": after(scene.one_mail, partial(inbox, wait=False)),
        _MARKED: after(scene.one_mail, partial(inbox, wait=True)),
        "`claim`": after(scene.free_path, lambda: call("claim", paths=subject)),
        "`release`": after(scene.my_path, lambda: call("release", paths=subject)),
        "`board`, adding a note": after(nothing, partial(call, "board", note=TEXT)),
        "`request`, done": after(scene.request_to_me, partial(request, "done")),
        "`request`, show": after(scene.my_request, partial(request, "show")),
        "`ping`, answering": after(
            scene.request_to_me, lambda: call("ping", verb="ack", reply_to=subject[0])
        ),
        "`wait`, for a settled request": after(
            lambda: scene.other.done(scene.my_request())[0].id, lambda: call("wait", id=subject[0])
        ),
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
