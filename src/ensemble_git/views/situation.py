"""How the team stands at one tip: what the dashboard and the report both start from."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ensemble_git.errors import EnsembleError
from ensemble_git.ledger import Ledger
from ensemble_git.ledger.agents import Presence
from ensemble_git.present import shapes
from ensemble_git.project import discovery
from ensemble_git.project.forecast import Outlook
from ensemble_git.rules import agents, layout, queues, text, times
from ensemble_git.rules.delivery import Send
from ensemble_git.rules.events import Event
from ensemble_git.rules.records import TOUCHED, Claim, Message, Waiter
from ensemble_git.views import concerns
from ensemble_git.views.concerns import Concern, gist

STATES = ("late", "waiting", "working", "asked", "idle")
_READING = ("inbox_read", "inbox_clear")
_ACTIVE = 600  # seconds since its last write, for an agent without a request to count as working


class Member(NamedTuple):
    """`tint` is the place in the order of joining, so a newcomer changes nobody's colour."""

    name: str
    role: str
    branch: str
    active: str
    unread: int
    state: str
    doing: str
    request: str
    tint: int
    has_only_received: bool = False


class Happening(NamedTuple):
    event: Event
    words: str


class Situation(NamedTuple):
    project: str
    now: str
    concerns: list[Concern]
    members: list[Member]
    claims: list[Claim]
    queue: list[Waiter]
    requests: list[Message]
    recent: list[Happening]  # newest first

    @property
    def tints(self) -> dict[str, int]:
        return {member.name: member.tint for member in self.members}

    @property
    def tally(self) -> dict[str, int]:
        """How many concerns there are of each kind."""
        counts = Counter[str]()
        for concern in self.concerns:
            counts[concern.kind] += concern.weight
        return counts

    @property
    def states(self) -> dict[str, int]:
        return Counter(member.state for member in self.members)

    @property
    def totals(self) -> list[str]:
        pool = sum(request.to == layout.POOL for request in self.requests)
        return [
            text.count(len(self.members), "agent"),
            text.count(len(self.claims), "claim"),
            text.count(len(self.requests), "open request") + f" ({pool} in the pool)" * bool(pool),
        ]


def read(ledger: Ledger, outlook: Outlook | None, events: Sequence[Event]) -> Situation:
    """`ledger` is a snapshot, and `events` are its latest, newest first."""
    now, stakes, queue = ledger.now(), ledger.claims(touches=True).rows, ledger.queue()
    claims = [claim for claim in stakes if claim.mode != TOUCHED]
    requests = ledger.messages(open_only=True, limit=0).rows
    waits = dict(zip(requests, ledger.waiting_on(requests), strict=True))
    joined = sorted(ledger.agents(), key=lambda row: row.agent.since)
    held = by_holder(stakes)
    members = [
        _member(ledger, row, tint, waits, held.get(row.agent.name, []), queue, now)
        for tint, row in enumerate(joined)
    ]
    members.sort(key=lambda member: (STATES.index(member.state), natural(member.name)))
    sent = (send.messages(e)[0] for e in events for send in e.steps_of(Send) if send.to)
    known = {message.id: message for message in (*sent, *requests)}
    return Situation(
        text.one_line(os.path.basename(discovery.worktrees(ledger.here)[0].directory)),
        now,
        concerns.find(ledger, requests, claims, outlook),
        members,
        claims,
        queue,
        requests,
        [Happening(e, _sentence(e, known)) for e in events if e.action not in _READING],
    )


def latest(ledger: Ledger, outlook: Outlook | None) -> Situation:
    fixed = ledger.snapshot()
    return read(fixed, outlook, list(islice(fixed.events(), 200)))


def forecast(ledger: Ledger) -> Outlook | None:
    """All the rest can be shown without it."""
    try:
        return ledger.conflicts()
    except EnsembleError as error:
        ledger.warn(f"there is no forecast of conflicts: {error.message}")
        return None


def by_holder(claims: Sequence[Claim]) -> dict[str, list[Claim]]:
    held: dict[str, list[Claim]] = {}
    for claim in claims:
        held.setdefault(claim.holder, []).append(claim)
    return held


def shape(situation: Situation, events: int = 20) -> shapes.Json:
    return {
        "project": situation.project,
        "ts": situation.now,
        "needsYou": [
            {"kind": c.kind, "summary": c.words, "ts": c.time or None, "agents": c.agents}
            | shapes.given(paths=c.paths, messageId=c.message)
            for c in situation.concerns
        ],
        "agents": [
            {"agent": m.name, "role": m.role, "branch": m.branch or None, "state": m.state}
            | {"lastActiveAt": m.active, "unread": m.unread, "doing": m.doing}
            | shapes.given(messageId=m.request)
            for m in situation.members
        ],
        "claims": list(map(shapes.claim, situation.claims)),
        "recent": [
            {"ts": event.time, "action": event.action, "agent": event.agent, "summary": words}
            for event, words in situation.recent[:events]
        ],
    }


def age(instant: str, now: str) -> str:
    """Nothing finer than a minute, so that a screen at rest stays true."""
    if not instant:
        return ""
    gap = times.epoch(now) - times.epoch(instant)
    return (
        times.relative(instant, now) if abs(gap) >= 60 else "just now" if gap >= 0 else "in <1 min"
    )


def _member(
    ledger: Ledger,
    row: Presence,
    tint: int,
    waits: Mapping[Message, list[str]],
    claims: Sequence[Claim],
    queue: Sequence[Waiter],
    now: str,
) -> Member:
    agent, name = row.agent, row.agent.name
    own = [request for request in waits if request.to == name and request.status != "held"]
    late = [request for request in own if "" < request.deadline <= now]
    stalled = [request for request in own if waits[request]]
    acked = [request for request in own if request.status == "acked"]
    current = next(iter(late or stalled or acked or own), None)
    task = gist(current) + f" (+{len(own) - 1} more)" * (len(own) > 1) if current else ""
    place = next((waiter for waiter in queue if waiter.agent == name), None)
    held = max(claims, key=lambda claim: (bool(claim.reason), claim.since), default=None)
    is_active = agents.idle_seconds(agent, now) < _ACTIVE and agent.role != "human"
    if late:
        state, doing = "late", task
    elif stalled:
        state, doing = "waiting", f"on {text.listing(waits[stalled[0]])}: {task}"
    elif place:
        state, doing = "waiting", f"for {queues.paths(place)}" + f": {task}" * bool(acked)
    elif acked:
        state, doing = "working", task
    elif held and is_active:
        state, doing = "working", text.excerpt(held.reason, 160) or f"on {text.one_line(held.path)}"
    else:
        state, doing = "asked" if own else "idle", task
    request, active = current.id if current else "", agents.last_active(agent)
    is_silent = ledger.has_only_received(row)
    return Member(
        name, agent.role, agent.branch, active, row.unread, state, doing, request, tint, is_silent
    )


def _sentence(event: Event, known: Mapping[str, Message]) -> str:
    """A subject ends with only the start of the body, so more of that is put back."""
    subject = event.subject.partition(": ")[0] if event.words else event.subject
    said = f": {text.excerpt(event.words, 200)}" * bool(event.words)
    return text.one_line(concerns.retold(subject, known.get)) + said


def natural(name: str) -> list[str]:
    """For sorting worker-9 before worker-10."""
    return [
        part.zfill(12) if part.isdecimal() else part for part in re.split(r"(\d+)", name.lower())
    ]
