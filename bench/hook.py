"""On every tool call

`ensemble hook claude` and `ensemble pending` as new processes. The quiet edit is of a file that the
agent has edited before. agent-parley's hook is a shell script that asks its running server.
"""

import contextlib
import json
from collections.abc import Iterator
from functools import partial

from bench.harness import Action, Bench, Checkout, Row, at_most
from bench.harness.peers import PARLEY, parley
from bench.harness.scene import FULL, FULLEST, Scene

_HOOK = ("ensemble", "hook", "claude")
_QUIET, _FIRST = "Hook before an edit", "Hooks around the first edit of a file"
_REFUSAL = "Hook that refuses an edit"


def measure(bench: Bench) -> Iterator[Row]:
    floor = bench.BARE
    with contextlib.ExitStack() as stack:
        actions: dict[tuple[int, str], Action | None] = {(0, floor): bench.floors[floor]}
        for size in bench.sizes:
            ours = _ours(Scene(bench, size))
            actions |= {(size, name): action for name, action in ours.items()}
            peer = stack.enter_context(parley.running(bench, size))
            actions[size, PARLEY] = _parleys(peer.lanes[0]) if peer else None
        # Apart, because a write leaves the disk busy for whatever is timed next.
        slow = {key: actions.pop(key) for key in list(actions) if key[1] in (_FIRST, _REFUSAL)}
        times = bench.time(actions, seconds=2 * bench.seconds)
        times |= bench.time(slow, seconds=2 * bench.seconds)
    for name in ours:
        for size in bench.sizes:
            is_main, is_quiet = name == _QUIET, name not in (_FIRST, _REFUSAL)
            beside = {PARLEY: times.get((size, PARLEY))} if is_main else {}
            yield Row(
                name,
                times[size, name],
                size=size,
                beside={floor: times[0, floor], **beside} if is_quiet else {},
                must=at_most(1.7, floor) if is_quiet else None,
                aim=at_most(0.5, PARLEY) if is_main and size == 100_000 else None,
                charted=is_main,
            )


def _ours(scene: Scene) -> dict[str, Action]:
    here, held = scene.checkout, scene.others_path()
    here.run(*_HOOK, stdin=_event(here, "SessionStart"))
    for event in ("PreToolUse", "PostToolUse"):
        here.run(*_HOOK, stdin=_event(here, event))

    # This agent has been told of its mail, and has yet to read it.
    fullest = scene.main.worktree(FULLEST)
    fullest.ledger().join(FULLEST)
    for event in ("SessionStart", "PreToolUse", "PostToolUse"):
        fullest.run(*_HOOK, stdin=_event(fullest, event, "README.md"))

    def first_edit() -> None:
        path = scene.free_path()
        _answer(here, "PreToolUse", path)
        _answer(here, "PostToolUse", path)

    return {
        _QUIET: partial(_answer, here, "PreToolUse"),
        "Hook after an edit": partial(_answer, here, "PostToolUse"),
        "`pending`": here.command("ensemble", "pending", codes=(3,)),
        f"Hook after an edit{FULL}": partial(_answer, fullest, "PostToolUse", "README.md"),
        f"`pending`{FULL}": fullest.command("ensemble", "pending", codes=(0 if scene.size else 3,)),
        _FIRST: first_edit,
        _REFUSAL: partial(_answer, here, "PreToolUse", held, '"deny"'),
    }


def _answer(here: Checkout, event: str, path: str = "src/app.py", expected: str = "") -> None:
    said = here.run(*_HOOK, stdin=_event(here, event, path))
    assert expected in said if expected else not said, said


def _parleys(lane: parley.Lane) -> Action:
    lane.checkout.run(*lane.hook, stdin=_event(lane.checkout, "SessionStart"))
    return lane.checkout.command(*lane.hook, stdin=_event(lane.checkout, "PreToolUse"))


def _event(checkout: Checkout, name: str, path: str = "src/app.py") -> str:
    head = {"session_id": checkout.path.name, "cwd": str(checkout.path), "hook_event_name": name}
    edit = {"file_path": str(checkout.path / path), "old_string": "a", "new_string": "b"}
    tool = {"tool_name": "Edit", "tool_input": edit, "tool_use_id": "1"}
    return json.dumps(head | ({"source": "startup"} if name == "SessionStart" else tool))
