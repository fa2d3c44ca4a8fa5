"""The clients follow the script, with nothing of ours wired in."""

import pytest
from runtimes.real_clients import RUNTIMES
from runtimes.scripted_model import Say, Shell, Write

pytestmark = pytest.mark.runtimes


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_client_edits_and_runs_commands(clients, alice, runtime):
    script = clients.model.script(Write(alice.path / "new.txt"), Shell("cat new.txt"), Say("over"))
    assert "over" in clients.run(runtime, alice).stdout
    assert "edited" in script.last.results[1]


def test_codex_s_default_sandbox_keeps_its_shell_from_the_ledger(clients, alice):
    script = clients.model.script(Shell("ensemble claim src/app.py"))
    clients.run("codex", alice)
    assert "MCP" in script.last.results[0]
    assert not alice.ledger().claims().rows
