"""The HTML report: one file, of a bounded size, that loads nothing."""

import base64
import hashlib
import time
from collections.abc import Iterable, Iterator
from importlib import resources
from itertools import islice
from typing import NamedTuple

import jinja2

from ensemble_git.ledger import Ledger
from ensemble_git.rules import patterns, text, times
from ensemble_git.rules.delivery import Send
from ensemble_git.rules.events import Event
from ensemble_git.rules.holding import Drop, Hold
from ensemble_git.rules.queues import Enqueue
from ensemble_git.rules.records import Message
from ensemble_git.views import concerns, lanes, situation, territory

_DAY = 86_400
_MOST_EVENTS, _MOST_EVENTS_ASKED_FOR = 2_000, 20_000
_MOST_THREADS, _MOST_ENTRIES, _MOST_NOTES = 40, 10, 30
_LONGEST_BODY = 1_200
_PATIENCE = 200  # older events in a row, since clocks put times out of order
_DID = {"ack": "acknowledged", "take": "took it", "nack": "declined", "cancel": "cancelled"}


class Report(NamedTuple):
    html: str
    events: int
    is_cut: bool  # there were more events in the period


class Entry(NamedTuple):
    """Something that was said or done in a thread."""

    time: str
    agent: str
    what: str
    body: str


class Conversation(NamedTuple):
    request: Message
    status: str
    entries: list[Entry]
    omitted: int


def build(ledger: Ledger, since: str = "") -> Report:
    """Without `since`, of the day that ends with the latest event."""
    ledger = ledger.snapshot()
    most = _MOST_EVENTS_ASKED_FOR if since else _MOST_EVENTS
    latest = next(ledger.events()).time
    start = times.moment(since, ledger.now()) if since else times.later(latest, -_DAY)
    events = list(islice(_period(ledger, start), most + 1))
    events, is_cut, outlook = events[:most], len(events) > most, situation.forecast(ledger)
    team = situation.read(ledger, outlook, events)
    claims = ledger.claims(touches=True).rows
    strains = list(territory.strains(claims, team.queue, events, outlook))
    late_first = sorted(team.requests, key=lambda request: not "" < request.deadline <= team.now)
    shown = late_first[:_MOST_THREADS]
    script = _asset("report.js")
    html = _template(team).render(
        team=team,
        concerns=list(dict.fromkeys(concerns.foremost(team.concerns, 7) + team.concerns)),
        held=situation.by_holder(claims),
        event_count=len(events),
        is_cut=is_cut,
        has_forecast=outlook is not None,
        timeline=lanes.draw(team, events, ledger.state().claims.all()),
        tiles=territory.tiles(territory.tracked_files(ledger.here), claims, strains),
        conversations=[
            _conversation(ledger, *pair)
            for pair in zip(shown, ledger.waiting_on(shown), strict=True)
        ],
        board=ledger.board(limit=_MOST_NOTES),
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return Report(html, len(events), is_cut)


def _period(ledger: Ledger, start: str) -> Iterator[Event]:
    """Not `Filter.since`: after an import, that reads all of history to find the `init` event."""
    older = 0
    for event in ledger.events():
        older = older + 1 if event.time < start else 0
        if not older:
            yield event
        elif older > _PATIENCE:
            return


def _conversation(ledger: Ledger, request: Message, waiting_on: list[str]) -> Conversation:
    thread = ledger.thread(request.id)
    entries = {Entry(note.time, note.agent, "notes", note.body) for note in thread.notes}
    for copy in thread.messages:
        if copy.id != request.id or copy.to == request.to:
            said = concerns.gist(copy) if copy.verb else copy.body
            entries.add(Entry(copy.time, copy.sender, f"→ {copy.to} · {copy.type}", said))
            acts = (act for act in copy.acts if not act.reply)
            entries.update(
                Entry(a.time, a.agent, _DID.get(a.action, a.action), a.body) for a in acts
            )
    status = {"open": "not started", "acked": "in hand"}.get(request.status, request.status)
    status = f"waiting on {text.listing(waiting_on)}" if waiting_on else status
    ordered = sorted(entries, key=lambda entry: (entry.time, not entry.what.startswith("→")))
    # The summary line is the request itself, unless that is long.
    shown_whole = [
        e for e in ordered[:1] if e.time == request.time and e.body == concerns.gist(request, 120)
    ]
    ordered = ordered[len(shown_whole) :]
    kept = ordered[:1] + ordered[1:][1 - _MOST_ENTRIES :]
    return Conversation(request, status, kept, len(ordered) - len(kept))


def _template(team: situation.Situation) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    tints = team.tints
    environment.filters.update(
        age=lambda instant: situation.age(instant, team.now),
        body=_body,
        clock=lambda instant, how="%H:%M": time.strftime(how, time.localtime(times.epoch(instant))),
        counted=text.count,
        event_agents=_agents_of,
        event_paths=_paths_of,
        excerpt=text.excerpt,
        gist=concerns.gist,
        listing=lambda items, most=3: text.one_line(text.listing(list(items), most)),
        path_keys=_path_keys,
        percent=lambda share: f"{share:.2f}%",
        short=concerns.short,
        tint=lambda name: f"t{tints[name] % 8}" if name in tints else "",
    )
    return environment.get_template("report.html")


def _asset(name: str) -> str:
    return (resources.files("ensemble_git.views") / "page" / name).read_text(encoding="utf-8")


def _body(words: str) -> str:
    rest = len(words) - _LONGEST_BODY
    shown = text.visible(words[:_LONGEST_BODY].replace("\r\n", "\n").strip("\n"))
    return shown + f"… ({rest:,} more characters)" * (rest > 0)


def _path_keys(paths: Iterable[str]) -> str:
    return "\n".join(text.one_line(patterns.fold(path)) for path in islice(paths, 20))


def _agents_of(event: Event) -> list[str]:
    readers = [name for send in event.steps_of(Send) for name in send.to]
    return list(dict.fromkeys([event.agent, *readers]))


def _paths_of(event: Event) -> list[str]:
    claims = [hold.claim for hold in event.steps_of(Hold)]
    claims += [claim for entry in event.steps_of(Enqueue) for claim in entry.waiter.claims]
    return list(dict.fromkeys([c.path for c in claims] + [d.path for d in event.steps_of(Drop)]))
