"""Eight clones at once, each a process of its own, against real servers."""

import json
import subprocess
import sys

import pytest
from workbench import exit_codes, until

from ensemble_git.rules.holding import Drop, Hold

SENDER = """
import sys
from ensemble_git import Ledger
ledger = Ledger.open(warn=sys.exit)
print("ready", flush=True)
sys.stdin.read()
for number in range(int(sys.argv[1])):
    ledger.send("reader", str(number), type="note")
"""
WORKER = """
import itertools, json, os, sys
from ensemble_git import Ledger
from ensemble_git.errors import Conflict, RemoteError
ledger = Ledger.open(warn=lambda _: None)
for number in itertools.takewhile(lambda _: not os.path.exists("stop"), itertools.count()):
    print(json.dumps(ledger.send("reader", str(number), type="note").id), flush=True)
    try:
        ledger.claim("src/")
    except (Conflict, RemoteError):
        continue
    print(json.dumps(None), flush=True)
    ledger.release("src/")
"""


def spawn(clone, script, *arguments, stdout=subprocess.PIPE):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.Popen(command, cwd=clone.path, stdin=subprocess.PIPE, stdout=stdout)


@pytest.mark.parametrize("scheme", ["http", "git"])
def test_eight_clones_race_for_one_path_and_one_wins(serve, scheme):
    host = serve(scheme)
    clones = [host.member(f"agent{number}") for number in range(8)]
    for clone in clones:
        clone.git("config", "ensemble.timeout", "120")
        clone.fresh()
    racers = [clone.start("claim", "src/app.py") for clone in clones]
    codes = exit_codes(racers)
    assert sorted(codes) == [0] + [1] * 7
    assert clones[0].holders() == {"src/app.py": f"agent{codes.index(0)}"}


@pytest.mark.parametrize(
    ("scheme", "each"),
    [("git", 5), *(pytest.param(s, 50, marks=pytest.mark.tools) for s in ("git", "http"))],
)
def test_eight_clones_send_at_once_and_none_starves(serve, scheme, each):
    host = serve(scheme)
    clones = [host.member(f"agent{number}") for number in range(8)]
    for clone in clones:
        clone.git("config", "ensemble.timeout", "120")
    clones[0].ledger().join("reader", bind=False)
    senders = [spawn(clone, SENDER, str(each)) for clone in clones]
    for sender in senders:
        sender.stdout.readline()
    for sender in senders:
        sender.stdin.close()
    assert [sender.wait() for sender in senders] == [0] * 8

    arrived = clones[0].fresh("reader").inbox(limit=0).messages
    assert len({message.id for message in arrived}) == len(arrived) == 8 * each
    for clone in clones:
        own = [message.body for message in arrived if message.sender == clone.path.name]
        assert own == [str(number) for number in range(each)]
    # Were the winner to keep winning, the last sender would start after seven had finished.
    assert each < 50 or len({message.sender for message in arrived[: 6 * each]}) == 8
    assert {clone.fresh().tip().commit.hex() for clone in clones} == {host.tip}


def test_outages_under_load_lose_nothing_and_never_give_two_holders(web):
    clones = [web.member(f"agent{number}") for number in range(3)]
    workers = []
    for clone in clones:
        with (clone.path / "acknowledged").open("w") as output:
            workers.append(spawn(clone, WORKER, stdout=output))

    def progress():
        goal = len(web.log()) + 6
        until(lambda: len(web.log()) >= goal)

    try:
        for moment in "before", "after":
            progress()
            web.die(moment)
            web.process.wait(60)
            web.restart()
            # A push that was killed as it moved the ref leaves this for the host to remove.
            (web.repository.path / "refs/heads/ensemble.lock").unlink(missing_ok=True)
        clones[0].cut_off()
        progress()
        clones[0].reconnect()
        progress()
    finally:
        for clone in clones:
            (clone.path / "stop").touch()
        codes = [worker.wait() for worker in workers]
    assert codes == [0] * 3

    for clone in clones:
        clone.ledger().sync()
    ledger = clones[0].fresh("reader")
    events = ledger.audit(limit=0).rows
    assert len({event.id for event in events}) == len(events)
    holders = set()
    for step in (step for event in events for step in event.steps):
        holders |= {step.claim.holder} if isinstance(step, Hold) else set()
        holders -= {step.holder} if isinstance(step, Drop) else set()
        assert len(holders) <= 1
    for clone in clones:
        lines = [json.loads(line) for line in (clone.path / "acknowledged").read_text().split()]
        own = [m.id for m in ledger.inbox(limit=0).messages if m.sender == clone.path.name]
        assert own == list(filter(None, lines))
        assert lines.count(None) <= web.log().count(f"{clone.path.name} claims src/")
    assert clones[0].failures() == []
