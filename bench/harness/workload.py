"""A seeded mix of what agents do, and the pi-ensemble folder that it would leave.

pi-ensemble runs on that folder and ensemble-git imports it, so both have the same past.
"""

import contextlib
import json
import random
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TextIO

LARGE = 1_000_000
ROOT = "/project"
RARE_WORD = "zeppelin"  # in the first event only, so that a search has to read all the others
_DAYS = 90
_OPEN_REQUESTS = 50
_WORDS = (
    "review the login flow and port its tests after merging token refresh into main because cache "
    "parser schema migration build fails on empty input retry with backoff please check docs for "
    "handler timeout queue config release branch fixed added removed slow flaky endpoint"
)


class Act(NamedTuple):
    action: str
    agent: str
    to: str = ""
    type: str = ""
    body: str = ""
    message: str = ""
    path: str = ""


def agents(size: int) -> list[str]:
    return [f"agent{number}" for number in range(200 if size >= LARGE else 16)]


def live_claims(size: int) -> int:
    return 5000 if size >= LARGE else min(1000, size // 10)


def acts(size: int) -> Iterator[Act]:
    """`size` acts that each change something. `agent1` ends with the most unread mail."""
    chance, names, words = random.Random(size), agents(size), _WORDS.split()
    unread = 10_000 if size >= LARGE else min(100, size // 20)
    requests, claims = deque[Act](), deque[Act]()
    has_mail: set[str] = set()
    for number in range(size):
        agent, other = chance.sample(names, 2)
        body, roll = " ".join(chance.choices(words, k=chance.randint(5, 40))), chance.random()
        message = f"msg_{chance.getrandbits(64):016x}"
        shortfall = live_claims(size) - len(claims)
        ending = size - unread - number <= shortfall + 1  # just time to make up the live claims
        if number == 0:
            yield Act("note", agent, body=RARE_WORD)
        elif size - number <= unread:
            yield Act("send", "agent2", "agent1", "note", body, message)
        elif shortfall and (roll < 0.24 or ending):
            path = f"src/pkg{chance.randrange(40)}/mod{chance.randrange(25)}/f{number}"
            claims.append(Act("claim", agent, path=path + ".py" * (number % 5 > 0)))
            yield claims[-1]
        elif claims and roll < 0.24 and not ending:
            yield claims.popleft()._replace(action="release")
        elif roll < 0.30:
            yield Act("note", agent, body=body)
        elif roll < 0.45 and agent in has_mail:
            has_mail.remove(agent)
            yield Act("inbox_clear", agent)
        elif roll < 0.72 and len(requests) > _OPEN_REQUESTS:
            request = requests.popleft()
            action = "ack" if request.action == "send" and roll < 0.55 else "done"
            if action == "ack":
                requests.append(request._replace(action="ack"))
            yield Act(action, request.to, body=body[:40], message=request.message)
        else:
            kind = chance.choice(("handoff", "handoff", "question", "note", "result"))
            sent = Act("send", agent, other, kind, body, message)
            has_mail.add(other)
            if kind in ("handoff", "question"):
                requests.append(sent)
            yield sent


def write_folder(path: Path, size: int) -> None:
    """The acts, spread over the last months."""
    path.mkdir(parents=True)
    (path / "config.yaml").write_text("version: 1\n")
    inboxes, claims, last_read = defaultdict(list), {}, {}
    start, step = time.time() - _DAYS * 86_400 - 60, _DAYS * 86_400 / max(1, size)
    with contextlib.ExitStack() as stack:

        def opened(name: str) -> TextIO:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            return stack.enter_context(open(path / name, "w", encoding="utf-8"))

        log, board = opened("audit.jsonl"), opened("blackboard.md")
        archives = {name: opened(f"agents/{name}/inbox.read.md") for name in agents(size)}
        first = {"ts": _stamp(start), "action": "init", "actor": "agent0", "root": ROOT}
        print(json.dumps(first), file=log)
        for number, act in enumerate(acts(size), 1):
            stamp = _stamp(start + number * step)
            print(json.dumps(_record(act, stamp)), file=log)
            if act.action == "note":
                board.write(f"\n## {stamp} — {act.agent} [note]\n\n{act.body}\n")
            elif act.action == "send":
                heading = f"{stamp} — {act.agent} → {act.to} [{act.type}] {{#{act.message}}}"
                inboxes[act.to].append(f"\n## {heading}\n\n{act.body}\n")
            elif act.action == "inbox_clear":
                archives[act.agent].writelines(inboxes.pop(act.agent))
                last_read[act.agent] = stamp
            elif act.action == "claim":
                claims[f"{ROOT}/{act.path}"] = {"agent": act.agent, "since": stamp}
            elif act.action == "release":
                del claims[f"{ROOT}/{act.path}"]
    (path / "worktrees.json").write_text(json.dumps(claims, indent=2))
    for name in agents(size):
        (path / f"agents/{name}/inbox.md").write_text("".join(inboxes[name]), "utf-8")
        state = {"since": _stamp(start), "lastReadAt": last_read.get(name)}
        (path / f"agents/{name}/state.json").write_text(json.dumps(state))


def _record(act: Act, stamp: str) -> dict[str, str]:
    actor = "from" if act.action in ("note", "send", "ack", "done") else "agent"
    fields = {"ts": stamp, "action": act.action, actor: act.agent, "to": act.to, "type": act.type}
    fields |= {"body": act.body, "messageId": act.message}
    fields["path"] = act.path and f"{ROOT}/{act.path}"
    return {name: value for name, value in fields.items() if value}


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat("T", "milliseconds")[:-6] + "Z"
