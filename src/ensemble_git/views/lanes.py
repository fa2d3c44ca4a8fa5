"""The swimlane timeline. Places are percentages of its width, and the browser does the rest."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ensemble_git.rules import layout, text, times
from ensemble_git.rules.delivery import CLOSING, Send, Update
from ensemble_git.rules.events import Event
from ensemble_git.rules.holding import ENDINGS, Drop, Hold
from ensemble_git.rules.leases import Extend
from ensemble_git.rules.queues import Dequeue, Enqueue
from ensemble_git.rules.records import REQUEST_TYPES, TOUCHED, Claim, Waiter
from ensemble_git.views.concerns import gist
from ensemble_git.views.situation import Happening, Situation, natural

_MOST_ARROWS = 800
_MOST_BARS = 1500
_TRACKS = 4  # rows of bars in one lane
_THINNEST = 0.4
_TICKS = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400)


class Span(NamedTuple):
    """A time for which paths were held or waited for. `end` is empty while it lasts."""

    agent: str
    kind: str
    start: str
    end: str
    paths: tuple[str, ...]
    reason: str = ""
    ending: str = ""


class Bar(NamedTuple):
    span: Span
    left: float
    width: float
    track: int


class Arrow(NamedTuple):
    kind: str
    source: str
    target: str
    label: str
    happening: Happening
    paths: tuple[str, ...] = ()
    left: float = 0


class Lane(NamedTuple):
    name: str
    bars: list[Bar]
    tracks: int
    omitted: int


class Timeline(NamedTuple):
    start: str
    ticks: list[tuple[float, str]]
    lanes: list[Lane]
    arrows: list[Arrow]
    omitted_arrows: int


def draw(situation: Situation, events: Sequence[Event], claims: Sequence[Claim]) -> Timeline:
    """`events` are newest first. `claims` include those whose lapse is not yet recorded."""
    now = times.epoch(situation.now)
    instants = [times.epoch(event.time) for event in events] or [now - 3600, now]
    first, last = min(instants), max(instants)
    length = max(last - first, 1)
    # A long silence at the end would squeeze all the work into a corner.
    start, end = first - length / 50, last + length / 5
    end = max(min(end, now), last + length / 12)

    def place(instant: str) -> float:
        return min(100, max(0, 100 * (times.epoch(instant) - start) / (end - start)))

    spans: dict[str, list[Span]] = {}
    for span in _merged(_spans(events, claims, situation.queue, situation.now)):
        spans.setdefault(span.agent, []).append(span)
    arrows = [a._replace(left=place(a.happening.event.time)) for a in _arrows(situation)]
    shown = arrows[-_MOST_ARROWS:]
    names = {*spans, *(name for arrow in shown for name in (arrow.source, arrow.target))}
    names |= {member.name for member in situation.members}
    people = {member.name for member in situation.members if member.role == "human"}
    order = sorted(names, key=lambda name: (name not in people, natural(name)))
    lanes = []
    for name in order:
        own = spans.get(name, [])
        edges = [(s, place(s.start), place(s.end) if s.end else 100) for s in own]
        bars = list(_packed(edges[: _MOST_BARS // len(order)]))
        omitted = sum(len(s.paths) for s in own) - sum(len(bar.span.paths) for bar in bars)
        lanes.append(Lane(name, bars, max((bar.track + 1 for bar in bars), default=0), omitted))
    return Timeline(
        times.stamp(first),
        _ticks(start, end, max(now, last)),
        lanes,
        shown,
        len(arrows) - len(shown),
    )


def _spans(
    events: Sequence[Event], claims: Sequence[Claim], queue: Sequence[Waiter], now: str
) -> Iterator[Span]:
    held, waiting, expiry = dict[str, Claim](), dict[str, Waiter](), dict[str, str]()
    for event in reversed(events):
        for step in event.steps:
            if isinstance(step, Hold):
                held[step.claim.id], expiry[step.claim.id] = step.claim, step.claim.expires
            elif isinstance(step, Extend):
                expiry[step.id] = step.expires
            elif isinstance(step, Enqueue):
                waiting[step.waiter.id] = step.waiter
            elif isinstance(step, Dequeue) and step.id in waiting:
                yield _wait(waiting[step.id], event.time)
            elif isinstance(step, Drop):
                claim = held.get(step.id) or Claim(step.id, step.path, step.holder, step.since)
                # A lapse is recorded by the next write, which may be hours later.
                end = expiry.get(step.id) if step.why == "expired" else ""
                yield _hold(claim, end or event.time, ENDINGS[step.why].format(agent=event.agent))
    for claim in claims:
        over = "" < claim.expires <= now
        yield _hold(claim, claim.expires, ENDINGS["expired"]) if over else _hold(claim, "", "")
    yield from (_wait(waiter, "") for waiter in queue)


def _hold(claim: Claim, end: str, ending: str) -> Span:
    return Span(claim.holder, claim.mode, claim.since, end, (claim.path,), claim.reason, ending)


def _wait(waiter: Waiter, end: str) -> Span:
    return Span(waiter.agent, "queued", waiter.since, end, tuple(c.path for c in waiter.claims))


def _merged(spans: Iterator[Span]) -> list[Span]:
    """Paths that came and went together make one span. The latest to end come first."""
    together: dict[Span, list[str]] = {}
    for span in spans:
        if span.kind != TOUCHED:
            together.setdefault(span._replace(paths=()), []).extend(span.paths)
    merged = (span._replace(paths=tuple(sorted(paths))) for span, paths in together.items())
    return sorted(merged, key=lambda span: (span.end or "~", span.start), reverse=True)


def _packed(edges: Sequence[tuple[Span, float, float]]) -> Iterator[Bar]:
    """From right to left, each on the first track that is free. One that finds none is left out."""
    free_below = [101.0] * _TRACKS
    for span, left, right in edges:
        left = max(0, min(left, right - _THINNEST))
        track = next((n for n, edge in enumerate(free_below) if right <= edge), None)
        if track is not None:
            free_below[track] = left
            yield Bar(span, left, right - left, track)


def _arrows(situation: Situation) -> Iterator[Arrow]:
    """Oldest first, and one for each two agents that an event passes something between."""
    senders = {request.id: request.sender for request in situation.requests}
    for happening in reversed(situation.recent):
        found: dict[tuple[str, str], Arrow] = {}
        for arrow in _passed(happening, senders):
            found.setdefault((arrow.source, arrow.target), arrow)
        yield from (arrow for arrow in found.values() if arrow.source != arrow.target)


def _passed(happening: Happening, senders: dict[str, str]) -> Iterator[Arrow]:
    """`senders` learns who sent each request, for the answer that goes back."""
    event = happening.event
    for copy in (copy for send in event.steps_of(Send) for copy in send.messages(event)):
        if copy.type in REQUEST_TYPES:
            senders[copy.id] = copy.sender
            kind = "question" if copy.type == "question" else "handoff"
            yield Arrow(kind, copy.sender, copy.to, gist(copy, 60), happening, copy.paths)
        elif copy.type == "result":
            kind = "answer" if copy.outcome in ("", "done") else "refusal"
            label = ": ".join(filter(None, (copy.outcome, gist(copy, 60))))
            yield Arrow(kind, event.agent, copy.to, label, happening)
    for update in event.steps_of(Update):
        if update.action == "take":
            yield Arrow("handoff", layout.POOL, event.agent, "takes it", happening)
        elif update.action in CLOSING and update.id in senders:
            kind = "answer" if update.action == "done" else "refusal"
            yield Arrow(kind, event.agent, senders[update.id], CLOSING[update.action], happening)
    if event.action == "transfer" and (moved := [hold.claim for hold in event.steps_of(Hold)]):
        paths = [claim.path for claim in moved]
        label = text.one_line(text.listing(paths))
        yield Arrow("handoff", event.agent, moved[0].holder, label, happening, tuple(paths))


def _ticks(start: float, end: float, now: float) -> list[tuple[float, str]]:
    least = (end - start) / 10
    step = next((size for size in _TICKS if size >= least), 86_400 * int(least // 86_400 + 1))
    spelling = "%H:%M:%S" if step < 60 else "%H:%M" if least < 10_800 else "%b %d %H:%M"
    zone = time.localtime(start).tm_gmtoff
    first = int((start + zone) // step + 1) * step - zone
    return [
        (
            100 * (at - start) / (end - start),
            time.strftime("%b %d" if step >= 86_400 else spelling, time.localtime(at)),
        )
        for at in range(first, int(min(now, end - (end - start) / 25)) + 1, step)
    ]
