"""What needs a person, most pressing kind first."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

from ensemble_git.errors import InvalidInput
from ensemble_git.ledger import Ledger
from ensemble_git.ledger.audit import Filter
from ensemble_git.project.forecast import Outlook
from ensemble_git.rules import text, times
from ensemble_git.rules.delivery import Update
from ensemble_git.rules.records import Claim, Message, Waiter
from ensemble_git.store.contact import Contact

KINDS = ("remote", "mail", "blocked", "overdue", "deadlock", "queued", "lapsing", "conflict")
_HOUR = 3600
_MOST_BLOCKED = 20
_MOST_MAIL = 50


class Concern(NamedTuple):
    """`time` is when it began, or for a lease when it ends. `command` shows more."""

    kind: str
    words: str
    time: str
    agents: tuple[str, ...]
    paths: tuple[str, ...] = ()
    command: str = ""
    message: str = ""
    weight: int = 1  # how many it stands for


def find(
    ledger: Ledger, requests: Sequence[Message], claims: Sequence[Claim], outlook: Outlook | None
) -> list[Concern]:
    now = ledger.now()
    found = [*_blocked(ledger), *_overdue(requests, now)]
    found += _mail(ledger, requests, {concern.message for concern in found})
    found += [_queued(ledger, waiter) for waiter in ledger.queue()]
    found += [*_lapsing(claims, now), *_conflicts(outlook), *_remote(ledger)]
    return sorted(found, key=lambda concern: KINDS.index(concern.kind))


def foremost(found: Sequence[Concern], most: int) -> list[Concern]:
    """`most` of them, chosen so that a flood of one kind cannot hide another."""
    turns = [n for _, group in groupby(found, lambda c: c.kind) for n, _ in enumerate(group)]
    return [found[n] for n in sorted(sorted(range(len(found)), key=turns.__getitem__)[:most])]


def gist(message: Message, width: int = 160) -> str:
    words = f"{message.verb} {message.reference}" if message.verb else message.body
    return text.excerpt(words, width)


def short(message_id: str) -> str:
    return message_id[: len("msg_") + 8]


def retold(words: str, recall: Callable[[str], Message | None]) -> str:
    """The ledger's own sentence, with what each message said in place of its id."""

    def named(found: re.Match[str]) -> str:
        message = recall(found[0])
        return f"“{gist(message, 36)}”" if message else short(found[0])

    return re.sub(r"\bmsg_[0-9a-f]{16}\b", named, words)


def _recall(ledger: Ledger, message_id: str) -> Message | None:
    try:
        return ledger.message(message_id)[0]
    except InvalidInput:  # it lies beyond a shallow clone's history
        return None


def _said(ledger: Ledger, message: Message) -> str:
    recall = partial(_recall, ledger)
    if message.outcome:
        outcome = retold(f"{message.reply_to} is {message.outcome}", recall)
        return ": ".join(filter(None, (outcome, gist(message))))
    return retold(gist(message), recall) if message.automatic else gist(message)


def _about(message: Message, kind: str, words: str, time: str) -> Concern:
    people, command = (message.sender, message.to), f"ensemble show {short(message.id)}"
    return Concern(kind, words, time, people, message.paths, command, message.id)


def _mail(ledger: Ledger, requests: Sequence[Message], told: set[str]) -> Iterator[Concern]:
    """People's unread mail, and the requests to them that they have not taken up."""
    me = ledger.whoami().name
    for agent in ledger.state().agents.all():
        if agent.role != "human" and agent.name != me:
            continue
        box = ledger.acting_as(agent.name).inbox(unread_only=True, limit=_MOST_MAIL)
        asked = [r for r in requests if r.to == agent.name and r.status == "open"]
        mail = {message.id: message for message in (*box.messages, *asked[:_MOST_MAIL])}
        for message in sorted(mail.values(), key=lambda m: (m.is_open, m.time), reverse=True):
            subject = message.reply_to or message.about if message.automatic else ""
            if (subject or message.id) not in told:
                words = f"{message.sender} → {agent.name}: {_said(ledger, message)}"
                yield _about(message, "mail", words, message.time)
        if box.omitted:
            words = f"{agent.name} has {text.count(box.omitted, 'more unread message')}"
            yield Concern("mail", words, "", (agent.name,), (), "ensemble inbox", "", box.omitted)


def _blocked(ledger: Ledger) -> Iterator[Concern]:
    """For an hour, and for up to a day while the sender has not read about it."""
    recent = times.later(ledger.now(), -_HOUR)
    for event in islice(ledger.events(Filter(action="blocked", since="24h")), _MOST_BLOCKED):
        ids = [update.id for update in event.steps_of(Update) if update.action == "blocked"]
        request = _recall(ledger, ids[0]) if ids else None
        if request and (event.time >= recent or _is_news(ledger, request)):
            reason = f": {text.excerpt(event.body, 120)}" * bool(event.body)
            words = f"{event.agent} gave back “{gist(request, 28)}”{reason}"
            yield _about(request._replace(to=event.agent), "blocked", words, event.time)


def _is_news(ledger: Ledger, request: Message) -> bool:
    unread = ledger.acting_as(request.sender).inbox(unread_only=True).messages
    return any(message.reply_to == request.id for message in unread)


def _overdue(requests: Sequence[Message], now: str) -> Iterator[Concern]:
    for request in requests:
        if "" < request.deadline <= now:
            missed = "finished" if request.deadline == request.due else "acknowledged"
            words = f"{request.to} has not {missed} “{gist(request, 80)}” for {request.sender}"
            yield _about(request, "overdue", words, request.deadline)


def _queued(ledger: Ledger, waiter: Waiter) -> Concern:
    paths, state = [claim.path for claim in waiter.claims], ledger.state()
    holders = {held.holder: None for c in waiter.claims[:20] for held in state.claims.blocking(c)}
    behind = f", held by {text.listing(list(holders))}" if holders else ""
    return Concern(
        "deadlock" if waiter.deadlocked else "queued",
        f"{waiter.agent} waits for {text.listing(paths)}{behind}",
        waiter.since,
        (waiter.agent, *holders),
        tuple(paths),
        "ensemble claims",
    )


def _lapsing(claims: Sequence[Claim], now: str) -> Iterator[Concern]:
    """Work renews a lease once half of it is gone, so these holders have gone quiet."""
    soon, by_holder = times.later(now, _HOUR), dict[str, list[Claim]]()
    for claim in sorted((c for c in claims if "" < c.expires <= soon), key=lambda c: c.expires):
        if claim.expires <= times.later(now, claim.ttl / 2):
            by_holder.setdefault(claim.holder, []).append(claim)
    for holder, held in by_holder.items():
        paths = [claim.path for claim in held]
        words = f"{holder} is about to lose {text.listing(paths)}"
        yield Concern("lapsing", words, held[0].expires, (holder,), tuple(paths), "ensemble claims")


def _remote(ledger: Ledger) -> Iterator[Concern]:
    """Everything else may then be out of date."""
    contact = Contact(ledger.here.common)
    if contact.trouble:
        heard = times.stamp(contact.heard) if contact.heard else ""
        words = f"this copy may be old: it cannot follow {text.one_line(ledger.remote)}"
        yield Concern("remote", words, heard, (), (), "ensemble sync")


def _conflicts(outlook: Outlook | None) -> Iterator[Concern]:
    for pair in outlook.pairs if outlook else ():
        if not pair.clean:
            sides = " and ".join(", ".join(side.agents) or side.name for side in pair[:2])
            files = text.one_line(text.listing(list(pair.conflicts))) or "a moved directory"
            words = f"{text.one_line(sides)} will collide in {files}"
            agents = (*pair.first.agents, *pair.second.agents)
            yield Concern("conflict", words, "", agents, pair.conflicts, "ensemble conflicts")
