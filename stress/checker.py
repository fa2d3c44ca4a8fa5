"""Judges a run from `git log` and the clients' records. It shares no code with the ledger."""

import json
import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from stress.records import FAILED, KILLED, OK, Record
from stress.workload import FILES


class Event(NamedTuple):
    commit: str
    parents: list[str]
    subject: str
    body: str
    trailers: list[tuple[str, str]]

    def field(self, name: str) -> str:
        return next((value for key, value in self.trailers if key == name), "")

    def steps(self, *names: str) -> Iterator[tuple[str, Any]]:
        return ((key, json.loads(value)) for key, value in self.trailers if key in names)


def read_log(repository: Path, env: dict[str, str]) -> list[Event]:
    """Oldest first."""
    command = ["git", "log", "--reverse", "-z", "--format=%H %P%n%B", "refs/heads/ensemble", "--"]
    log = subprocess.check_output(command, cwd=repository, env=env, text=True)
    events = []
    for entry in log.split("\0")[:-1]:
        ids, subject, *lines = entry.split("\n")
        commit, *parents = ids.split()
        body = "\n".join(line[2:] for line in lines if line.startswith(">"))
        found = (re.fullmatch(r"([A-Z][\w-]*): (.*)", line) for line in lines)
        trailers = [(pair[1], pair[2]) for pair in found if pair]
        events.append(Event(commit, parents, subject, body, trailers))
    return events


def problems(
    log: list[Event], records: Sequence[Record], sightings: Sequence[Sequence[str]]
) -> Iterator[str]:
    """`records` has each agent's in order. Each of `sightings` is one repository's tips in turn."""
    yield from _only_forward(log, sightings)
    yield from _exactly_once(log, records)
    yield from _no_overlap(log)
    yield from _one_taker(log, records)
    yield from _mail(log, records)
    for agent, interface, operation, answer in records:
        if answer.outcome == FAILED:
            yield f"failed: {operation.kind} by {agent} ({interface}): {answer.words.strip()}"


def _only_forward(log: list[Event], sightings: Sequence[Sequence[str]]) -> Iterator[str]:
    for before, after in pairwise(log):
        follows = int(after.field("Position")) == int(before.field("Position")) + 1
        if after.parents != [before.commit] or not follows:
            yield f"history: {after.commit} does not follow {before.commit}"
    for event, times in Counter(event.field("Event") for event in log).items():
        if times > 1:
            yield f"doubled: {event} is in the log {times} times"
    place = {event.commit: number for number, event in enumerate(log)}
    for tips in sightings:
        yield from (f"rewound: {tip} was the tip once" for tip in set(tips) - place.keys())
        for earlier, later in pairwise(tip for tip in tips if tip in place):
            if place[later] < place[earlier]:
                yield f"rewound: the branch went from {earlier} back to {later}"


def _exactly_once(log: list[Event], records: Sequence[Record]) -> Iterator[str]:
    """An effect is logged as often as it was acknowledged, and at most once more for each kill."""
    least, most = Counter[str](), Counter[str]()
    for record in records:
        effect, outcome = _expected(record), record.answer.outcome
        if effect:
            # Queueing again for the same paths changes nothing.
            least[effect] += outcome == OK and not record.answer.words.startswith("queued")
            most[effect] += outcome in (OK, KILLED, FAILED)
    logged = Counter(filter(None, map(_effect, log)))
    for effect in sorted(logged.keys() | least.keys()):
        # A send that was repeated under its key is still one message.
        allowed = min(1, most[effect]) if " writes " in effect else most[effect]
        if not least[effect] <= logged[effect] <= allowed:
            verdict = "lost" if logged[effect] < least[effect] else "doubled"
            yield f"{verdict}: {effect}: acknowledged {least[effect]}, logged {logged[effect]}"


def _expected(record: Record) -> str:
    agent, _, (kind, text, paths, other, _), answer = record
    if text:
        return f"{agent} writes {text}"
    if kind == "release" and (answer.outcome != OK or f"released {paths[0]}" in answer.words):
        return f"{agent} releases {paths[0]}"
    if kind == "transfer":
        return f"{agent} transfers {paths[0]} to {other}"
    return f"{agent} takes" if kind == "take" else ""


def _effect(event: Event) -> str:
    agent, action = event.field("Agent"), event.field("Action")
    if event.body.startswith("op-"):
        return f"{agent} writes {event.body}"
    if action in ("release", "transfer"):
        return event.subject
    return f"{agent} takes" if action == "take" else ""


def _no_overlap(log: list[Event]) -> Iterator[str]:
    held: dict[str, Any] = {}
    for event in log:
        for kind, step in event.steps("Hold", "Drop"):
            if kind == "Drop":
                if held.pop(step["id"], None) is None:
                    yield f"history: {event.commit} ends {step['id']}, which nobody held"
                continue
            new = step["claim"]
            held.pop(new["id"], None)
            for old in held.values():
                both_share = old.get("mode") == new.get("mode") == "shared"
                common = _covered(old["path"]) & _covered(new["path"])
                if common and old["holder"] != new["holder"] and not both_share:
                    holders = f"{old['holder']} and {new['holder']}"
                    yield f"overlap: {holders} both hold {min(common)} at {event.commit}"
            held[new["id"]] = new


@cache
def _covered(pattern: str) -> frozenset[str]:
    glob = pattern + "*" if pattern.endswith("/") else pattern
    return frozenset(file for file in FILES if fnmatchcase(file, glob))


def _one_taker(log: list[Event], records: Sequence[Record]) -> Iterator[str]:
    takers = defaultdict(list)
    for event in log:
        if event.field("Action") == "take":
            takers[event.subject.split()[-1]].append(event.field("Agent"))
    yield from (f"doubled: {by} took {request}" for request, by in takers.items() if len(by) > 1)
    for agent, _, operation, answer in records:
        if (operation.kind, answer.outcome) == ("take", OK):
            request = re.findall(r"msg_\w+", answer.words)[0]
            if agent not in takers[request]:
                yield f"lost: {agent} was given {request}, and the log does not say so"


def _mail(log: list[Event], records: Sequence[Record]) -> Iterator[str]:
    """Every message is shown, and again only when its reader was killed before it was cleared."""
    shown: dict[tuple[str, str], bool] = {}  # whether it may be shown again
    for record, following in pairwise([*records, records[-1]]):
        if record.operation.kind == "inbox":
            # The MCP server clears after its reply, so the next call is the one to find it dead.
            late = record.interface == "mcp" and following.answer.outcome == KILLED
            for message in re.findall(r"\{#(msg_\w+)\}", record.answer.words):
                if not shown.get((record.agent, message), True):
                    yield f"doubled: {record.agent} was shown {message} again"
                shown[record.agent, message] = late or record.answer.outcome != OK
    for event in log:
        for kind, step in event.steps("Send", "Mark"):
            if kind == "Mark":
                due = [(event.field("Agent"), message) for message in step["ids"]]
            else:  # notices may still be coming when the last inbox is read
                due = [(to, step["id"]) for to in step["to"] if step["type"] == "note"]
            for reader, message in due:
                if (reader, message) not in shown:
                    yield f"lost: {reader} was never shown {message}"
