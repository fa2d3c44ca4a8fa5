"""Any folder is refused with a hint, or becomes events that replay and are not added twice."""

import contextlib
import json
import tempfile
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from ensemble_git.errors import InvalidInput
from ensemble_git.store import verification

one_of = st.sampled_from
TIME = "2026-03-01T10:00:00.000Z"
ODD = [None, "", " ", "\0", "\ud83d", "a\nb", "x" * 5000, "@any", "..", 7, 1.5, True, [], {"a": 1}]
times = one_of(
    [TIME, "2026-03-01T10:00:01Z", "2025-01-01", "1970-01-01T00:00Z", "2999-12-31T23:59:59.999Z"]
)
names = one_of(["ann", "Ann", "ben", "sam", "ensemble", "pi-ensemble"])
ids = one_of(["msg_00000001", "msg_00000002", "msg_0000000A", "msg_0000000a", "msg_00000001x"])
types = one_of(["note", "handoff", "question", "result", "ack"])
paths = st.builds(
    str.__add__,
    one_of(["/old", "/old/", "/old/", "/", "", "C:\\old\\"]),
    one_of(["", "src", "SRC/app.py", "**", "a/../..", "resource:x", ".git", "\ud83d", "\0", "a\n"]),
)
bodies = one_of(
    ["hi", " ", "\ud83d", "auto-closed by msg_00000002", f"## {TIME} — ann [note]", "é" * 40_000]
)
actions = one_of(
    [
        *("init", "note", "send", "send", "send", "ack", "done", "inbox_read", "inbox_clear"),
        *("claim", "claim", "claim_update", "release", "retire"),
    ]
)
FIELDS = {
    **dict.fromkeys(("from", "to", "agent", "actor", "by"), names),
    **dict.fromkeys(("path", "root"), paths),
    "ts": times,
    "action": actions,
    "type": types,
    "body": bodies,
    "reason": bodies,
    "messageId": st.none() | ids,
    "replyTo": st.none() | ids,
    "archivedTo": paths.map(lambda root: f"{root}/.pi-ensemble/agents/.retired/ann"),
}


def records(fields):
    """Mostly as pi-ensemble writes them."""
    slip = st.dictionaries(one_of(sorted(fields)), one_of(ODD), max_size=1)
    return st.builds(dict.__or__, st.fixed_dictionaries(fields), slip)


block = st.builds(
    "## {} — {}{}{}\n\n{}\n{}\n".format,
    times | one_of(["2026-13-41Tnoon", "0001-01-01T00:00"]),
    names | one_of(["../x", "two words"]),
    one_of(["", " → ben"]).flatmap(lambda to: types.map(f"{to} [{{}}]".format)),
    st.just("") | (ids | one_of(["nonsense"])).map(" {{#{}}}".format),
    bodies.map(lambda body: body.replace("\ud83d", "\0")),
    st.just("") | ids.map("<!-- reply-to: {} -->".format),
)
markdown = st.lists(block | st.text(max_size=9), max_size=3).map("".join)
holder = records({"agent": names, "since": times}) | one_of(["ann", *ODD])
state = records({"since": times, "lastReadAt": times, "status": st.just("idle")})
RETIRED = "agents/.retired/ann.2026-03-01T10-00-00-000Z"
folders = st.fixed_dictionaries(
    {
        "audit.jsonl": st.lists(records(FIELDS).map(json.dumps), min_size=4, max_size=14).map(
            "\n".join
        )
    },
    optional={
        "blackboard.md": markdown,
        "agents/ben/inbox.md": markdown,
        "agents/ben/inbox.read.md": markdown,
        f"{RETIRED}/inbox.md": markdown,
        "agents/.retired/ben.2026-99-01T10-00-00-000Z/inbox.read.md": markdown,
        "agents/ben/state.json": state.map(json.dumps),
        "agents/Ann/state.json": state.map(json.dumps) | st.text(max_size=5),
        "worktrees.json": st.dictionaries(paths, holder, max_size=3).map(json.dumps),
    },
)


def claim_under(root):
    lines = [{"action": "init", "root": root}, {"action": "claim", "path": f"{root}/src"}]
    common = {"ts": TIME, "actor": "ann", "agent": "ann"}
    return {"audit.jsonl": "\n".join(json.dumps(common | line) for line in lines)}


class Undone(Exception):
    """Leaves the batch, so that the next example finds the ledger as it was."""


@settings(max_examples=60)
@given(files=folders)
@example(files=claim_under("/old\0"))
@example(files=claim_under("/old\ud83d"))
@example(files={"audit.jsonl": "".join(f'{{"action": {"[" * n}{"]" * n}}}\n' for n in range(1000))})
def test_any_folder(project, files):
    ledger = project.ledger()
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(Undone), ledger.batch():
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(content)
        try:
            ledger.import_folder(folder)
        except InvalidInput as error:
            assert error.hint
            assert not ledger.store.transaction.events
            raise Undone from None
        made = list(ledger.store.transaction.events)
        assert verification.first_fault(ledger.store.objects, made) == (len(made), "")
        assert ledger.import_folder(folder).added == {}
        raise Undone
