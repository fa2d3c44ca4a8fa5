"""Whatever a model passes to a tool, it gets words back, and the ledger stays sound."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble_git.crew import tools as crew
from ensemble_git.runtimes.mcp.tools import TOOLS

PIECES = ["", " ", "\n", "\0", "\x1b", "é", "-", "--", "*", "/", "..", ",", ":", "@", "9" * 5000]
PIECES += ["n" * 300, "d/" * 600, "bob", "@all", "@any", "src/", "resource:", "msg_", "1h", "²"]
PIECES += ["question", "result", "review", "halt", "done", "commit:", "path:", "pr:1@", "HEAD"]
WORDS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)
OTHERS = st.none() | st.booleans() | st.floats() | st.just({"a": []}) | st.just([[10**400]])


def values(schema, request):
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    return {
        "string": WORDS | st.sampled_from([request, "bob", "README.md"]),
        "array": st.lists(WORDS, max_size=3),
        "boolean": st.booleans(),
        "number": st.sampled_from([0, -1, -(10**400), float("nan")]),
    }[schema["type"]]


@pytest.mark.parametrize("tool", [*TOOLS, *crew.TOOLS], ids=lambda tool: tool.name)
def test_any_arguments_get_an_answer(alice, bob, tool):
    ledger, request = alice.ledger(), bob.ledger().send("alice", "Review").id
    fields = {name: values(kind, request) for name, kind in tool.schema["properties"].items()}
    # `wait` would wait by default.
    required = {name: fields.pop(name) for name in tool.schema.get("required", ())}
    required |= {"seconds": fields.pop("seconds")} if "seconds" in fields else {}
    mistakes = st.dictionaries(st.sampled_from([*fields, "force"]), OTHERS, max_size=1)

    @settings(max_examples=40)
    @given(st.fixed_dictionaries(required, optional=fields), st.just({}) | mistakes)
    def check(arguments, mistake):
        # With no PATH there is no runtime for `spawn` to start.
        reply = tool.call(lambda: ledger, os.environ | {"PATH": "/nowhere"}, arguments | mistake)
        assert reply.text and reply.text.replace("\n", "").isprintable()
        assert not reply.text.startswith("error: ") or "\nhint: " in reply.text

    check()
    alice.ensemble("doctor", "--full")
