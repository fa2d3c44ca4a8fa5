"""Whatever the hook is sent, it answers in the runtime's format, and a denial is never lost."""

import io
import json
import subprocess
import sys

from hypothesis import example, given, settings
from hypothesis import strategies as st
from runtimes.hook_calls import Conversation

from ensemble_git.runtimes import hook
from ensemble_git.runtimes.call import EVENTS, Call

HEADINGS = st.sampled_from(["Add File", "Update File", "Delete File", "Move to"])
PIECES = ["src", "app.py", "/", "..", ".", ".git", "*", "?", " ", "\0", "\r", "\x1b", "é", "\ud83d"]
PIECES += ["\udc80", "resource:", "worktree:", "-", "//", "n" * 300, "d/" * 600]
NAMES = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=3,
)
FIELDS = st.fixed_dictionaries(
    {"hook_event_name": st.sampled_from(EVENTS) | VALUES},
    optional={
        **dict.fromkeys(("session_id", "agent_id", "source", "stop_hook_active", "cwd"), VALUES),
        "tool_name": st.sampled_from(["Edit", "apply_patch"]) | VALUES,
        "tool_input": st.dictionaries(st.sampled_from(["file_path", "command"]), VALUES) | VALUES,
    },
)


def patching(session, patch):
    return session.payload("PreToolUse", tool_name="apply_patch", tool_input={"command": patch})


def answered(monkeypatch, capsys, raw):
    """In this process, since a new one for each example would be slow."""
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(raw)))
    assert hook.main(["codex"]) == 0
    output, errors = capsys.readouterr()
    assert not errors and output.isascii()
    return json.loads(output or "{}")


def test_any_input_gets_a_reply_that_blocks_nothing(alice, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(alice.path)

    @settings(max_examples=150)
    @given(FIELDS.map(lambda fields: json.dumps(fields).encode()) | st.binary())
    def check(raw):
        reply = answered(monkeypatch, capsys, raw)
        assert reply.keys() <= {"systemMessage", "hookSpecificOutput"}
        assert "permissionDecision" not in reply.get("hookSpecificOutput", {})

    check()
    alice.ensemble("doctor", "--full")


def test_no_other_name_in_a_patch_hides_a_claimed_file(alice, bob, monkeypatch, capsys):
    bob.ledger().claim("README.md")
    session = Conversation(alice, "codex")

    @settings(max_examples=80)
    @given(st.lists(NAMES, max_size=3), HEADINGS)
    @example(["n" * 300 + "/x", "\ud83d", "d/" * 200_000], "Add File")
    def check(names, heading):
        patch = "".join(f"*** {heading}: {name}\n" for name in names)
        allowed = answered(monkeypatch, capsys, patching(session, patch).encode())
        assert "systemMessage" not in allowed
        patch += f"*** {heading}: README.md"
        denied = answered(monkeypatch, capsys, patching(session, patch).encode())
        assert denied["hookSpecificOutput"]["permissionDecision"] == "deny"

    check()


def test_nor_does_one_when_the_agent_is_outside_the_repository(alice, bob, tmp_path):
    bob.ledger().claim("README.md")
    patch = f"*** Add File: \ud83d/x\n*** Delete File: {alice.path}/README.md"
    fields = {"cwd": tmp_path, "tool_name": "apply_patch", "tool_input": {"command": patch}}
    assert Conversation(alice, "codex").says("PreToolUse", **fields).startswith("DENIED")


@given(
    st.lists(st.tuples(HEADINGS, st.from_regex(r"[a-zé:*][a-z /:*]{0,8}[a-z]", fullmatch=True))),
    st.text(st.characters(exclude_characters="\n")),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_patch_names_its_headings_and_nothing_in_its_content(files, content, newline):
    lines = [f"*** {how}: {name}{newline}+{content}*** Add File: decoy" for how, name in files]
    fields = {"tool_name": "apply_patch", "tool_input": {"command": newline.join(lines)}}
    document = json.dumps(fields | {"hook_event_name": "PreToolUse", "cwd": "/top"})
    expected = dict.fromkeys(f"/top/{name}" for _, name in files)
    assert Call("codex", document, {}, "").paths == list(expected)


def test_a_patch_of_more_files_than_one_claim_takes_is_guarded(alice, bob):
    bob.ledger().claim("README.md")
    session, patch = Conversation(alice, "codex"), ""
    for number in range(1001):
        patch += f"*** Add File: new/{number}.py\n"
    fields = {"tool_name": "apply_patch", "tool_input": {"command": patch}}
    assert session.says("PreToolUse", **fields) == ""
    assert "also edited by alice" in Conversation(bob).edit("new/1000.py")
    fields["tool_input"]["command"] += "*** Delete File: README.md"
    assert session.says("PreToolUse", **fields).startswith("DENIED")


def test_endless_input_is_refused_under_a_memory_cap(alice):
    capped = "ulimit -v 200000; exec ensemble hook claude < /dev/zero"
    done = subprocess.run(["sh", "-c", capped], cwd=alice.path, capture_output=True, check=True)
    assert "over 32 MiB, so it was not checked" in json.loads(done.stdout)["systemMessage"]
