"""The real server process, spoken to line by line and through the SDK's client."""

import json
import os
import re
import subprocess
import sys

import anyio
import mcp
import pytest
from workbench import Project

from ensemble_git.store.glance import Glance


class Client:
    def __init__(self, project, *options):
        self.process = project.start("mcp", *options, stdin=subprocess.PIPE)
        self.last = 0
        who = {"name": "test", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=who)
        self.tell("notifications/initialized")

    def tell(self, method, head=(), **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **dict(head)}
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def begin(self, method, **params):
        self.last += 1
        self.tell(method, {"id": self.last}, **params)

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        self.begin(method, **params)
        return self.read()

    def call(self, name, fails=False, meta=None, **arguments):
        result = self.ask("tools/call", name=name, arguments=arguments, _meta=meta or {})["result"]
        assert result["isError"] == fails, result
        return result["content"][0]["text"]


@pytest.fixture
def connect():
    clients = []
    yield lambda *where: clients.append(Client(*where)) or clients[-1]
    for client in clients:
        _, errors = client.process.communicate(timeout=30)
        assert (client.process.returncode, errors) == (0, "")


def test_the_sdk_client_lists_and_calls(alice):
    async def talk():
        where = mcp.StdioServerParameters(
            command="ensemble", args=["mcp"], cwd=alice.path, env=dict(os.environ)
        )
        async with mcp.Client(where) as client:
            return await client.list_tools(), await client.call_tool("claim", {"paths": ["src/"]})

    listed, claimed = anyio.run(talk)
    assert len(listed.tools) == 10
    assert claimed.content[0].text == "claimed src/"
    assert alice.log()[-1] == "alice claims src/"


def test_the_tool_list_is_small_and_has_no_override(alice, connect):
    client = connect(alice)
    client.begin("tools/list")
    line = client.process.stdout.readline()
    assert len(line.encode()) <= 3000
    assert not re.search("force|secret|config|spawn", line)
    assert "there is no tool" in client.ask("tools/call", name="config")["error"]["message"]


def test_only_crew_adds_the_tools_that_launch(alice, connect):
    client = connect(alice, "--crew")
    listed = client.ask("tools/list")["result"]["tools"]
    assert [tool["name"] for tool in listed[10:]] == ["spawn", "delegate", "crew"]
    assert client.call("spawn", fails=True, role="nobody").startswith("error: ")


def test_a_server_started_before_init_works_after_it(unstarted, connect):
    client = connect(unstarted.worktree("alice"))
    assert client.call("inbox", fails=True).endswith("hint: run `ensemble init`")
    unstarted.ledger().init()
    assert client.call("claim", paths=["src/"]) == "claimed src/"


def test_a_server_started_outside_a_repository_fails_only_its_calls(tmp_path, connect):
    client = connect(Project(tmp_path))
    assert "not in a git repository" in client.call("overview", fails=True)


def test_a_client_in_the_main_checkout_is_not_taken_for_the_person(project, connect):
    assert connect(project).call("overview").startswith("you are mcp (agent)")


def test_identity_is_resolved_for_each_call(project, connect):
    client = connect(project)
    client.call("claim", paths=["src/"], meta={"threadId": "one"})
    shell = project.json("whoami", env={"CODEX_THREAD_ID": "one"})
    assert project.ledger().claims().rows[0].holder == shell["agent"] == "codex"
    assert "you are codex " not in client.call("overview")


def test_mail_is_cleared_once_it_has_been_returned(alice, bob, connect):
    client = connect(alice)
    bob.ledger().send("alice", "Review the login flow")
    assert "Review the login flow" in client.call("inbox")
    assert "no mail; 1 request still open" in client.call("inbox")


def test_a_wait_holds_up_no_other_call_and_a_cancelled_one_marks_nothing(alice, bob, connect):
    client = connect(alice)
    asked = alice.ledger().send("bob", "Review").id
    client.begin("tools/call", name="wait", arguments={"id": asked})
    cancelled = client.last
    client.begin("tools/call", name="wait", arguments={})
    client.tell("notifications/cancelled", requestId=cancelled)
    assert client.call("check", paths=["src/app.py"]) == "clear: 1 path checked"
    bob.ledger().done(asked, body="Fine")
    answer = client.read()
    assert answer["id"] == cancelled + 1
    assert "1 unread message (1 result)" in answer["result"]["content"][0]["text"]
    assert "1 unread message" in client.call("overview")


def test_closing_stdin_ends_a_server_that_is_waiting(alice, connect):
    client = connect(alice)
    client.begin("tools/call", name="wait", arguments={})
    client.call("overview")


@pytest.mark.parametrize(
    ("line", "answered"),
    [
        ("not JSON", None),
        ("[" * 100_000, None),
        ('{"jsonrpc": "2.0", "id": 7}', 7),
        ('{"jsonrpc": "2.0", "id": "x", "method": "ping", "params": {"a": "\\ud83d"}}', "x"),
    ],
    ids=["text", "deep", "no method", "half a pair"],
)
def test_a_malformed_line_is_answered_and_the_server_goes_on(alice, connect, line, answered):
    client = connect(alice)
    print(f"\r\n{line}", file=client.process.stdin, flush=True)
    refusal = client.read()
    assert refusal["id"] == answered and "not a JSON-RPC message" in refusal["error"]["message"]
    assert "over the limit" in client.call("send", fails=True, to="bob", body="é" * 300_000)


def test_calls_sent_together_show_mail_once_and_the_view_follows(alice, bob, connect):
    client = connect(alice)
    bob.ledger().send("alice", "word " * 13_000 + "end", type="note")
    for _ in range(2):
        client.begin("tools/call", name="inbox", arguments={})
    assert ["word end" in str(client.read()) for _ in range(2)] == [True, False]
    client.ask("ping")
    assert Glance(str(alice.git_dir)).is_current()


def test_stdin_may_be_a_file_with_no_last_newline(alice, tmp_path):
    (tmp_path / "calls").write_text('{"jsonrpc": "2.0", "id": 1}')
    with open(tmp_path / "calls") as file:
        output, errors = alice.start("mcp", stdin=file).communicate(timeout=60)
    assert (json.loads(output)["id"], errors) == (1, "")


def test_an_endless_line_ends_the_server(alice):
    done = alice.run("sh", "-c", "exec ensemble mcp < /dev/zero", code=4)
    assert done.stderr.startswith("error: a message is over the limit of 16 MiB")


def test_without_the_extra_it_says_how_to_install_it(project):
    without = "import sys; sys.modules['mcp'] = None; import ensemble_git.__main__ as m; m.main()"
    done = project.run(sys.executable, "-c", without, "mcp", code=2)
    assert "pipx inject ensemble-git mcp" in done.stderr
