"""Pings: a closed verb and a reference to committed work, with no free text."""

import re
from typing import NamedTuple

from ensemble_git.errors import InvalidInput, RateLimited
from ensemble_git.rules import messages, requests, sending, text, times, values
from ensemble_git.rules.delivery import Send
from ensemble_git.rules.turn import Turn, check_text

WINDOW = 60
MOST_IN_WINDOW = 30
REPLIES = ("ack", "nack", "done", "blocked")

_ANY = ("commit", "path", "pr", "issue")
# The kinds of reference that each verb takes. "" allows none.
VERBS = {
    "review": ("path", "commit", "pr"),
    "run-qa": ("commit", "pr"),
    "fetch": ("path", "commit"),
    "sync": ("path", "commit"),
    "halt": ("",),
    "ack": ("",),
    "nack": ("", *_ANY),
    "done": _ANY,
    "blocked": _ANY,
}
_PRIVILEGED = ("fetch", "sync", "halt")
_FORMS = {
    "commit": (r"(?P<revision>[^\s:]+)", "commit:{revision}"),
    "path": (r"(?P<revision>[^\s:]+):(?P<path>.+)", "path:{revision}:{path}"),
    "pr": (r"(?P<number>[1-9][0-9]{0,9})@(?P<revision>[^\s:]+)", "pr:{number}@{revision}"),
    "issue": (r"(?P<number>[1-9][0-9]{0,9})", "issue:{number}"),
}


class Reference(NamedTuple):
    kind: str = ""
    revision: str = ""
    path: str = ""
    number: str = ""

    def __str__(self) -> str:
        return _FORMS[self.kind][1].format(**self._asdict()) if self.kind else ""


def parse(verb: str, typed: str) -> Reference:
    """The reference, if it is one that `verb` takes. Its revision is not pinned yet."""
    values.one_of("verb", *VERBS)(verb)
    check_text(typed, "reference", allow_secret=False, required=False, limit=values.PATTERN_LIMIT)
    kind, _, rest = typed.partition(":")
    found = kind in _FORMS and typed.isprintable() and re.fullmatch(_FORMS[kind][0], rest)
    if typed and not found:
        raise InvalidInput(
            f"{text.quoted(typed)} is not a reference",
            "write commit:REV, path:REV:PATH, pr:NUMBER@REV or issue:NUMBER",
        )
    if kind not in VERBS[verb]:
        takes = " or ".join(allowed or "no" for allowed in VERBS[verb])
        raise InvalidInput(f"{verb} takes {takes} reference", "see `ensemble ping --help`")
    return Reference(kind, **found.groupdict()) if found else Reference()


def ping(
    turn: Turn, verb: str, reference: Reference, to: tuple[str, ...], reply_to: str = ""
) -> sending.Sent:
    if verb in REPLIES:
        if not reply_to:
            raise InvalidInput(f"{verb} answers a request", "name it with --reply-to ID")
        copies = requests.respond(turn, verb, reply_to, str(reference), is_reference=True)
        return sending.Sent(copies[0].id, tuple(copies))
    if verb in _PRIVILEGED and turn.role_of(turn.agent) == "agent":
        raise InvalidInput(
            f"only leads and humans send {verb}", 'ask one with `ensemble send @leads "..."`'
        )
    step = Send(
        turn.new_id("msg"),
        sending.recipients(turn, to, "ping"),
        "ping",
        reply_to=reply_to and messages.find(turn.state, turn.lookups, reply_to)[0].id,
        verb=verb,
        reference=str(reference),
        from_human=turn.role_of(turn.agent) == "human",
    )
    _check_rate(turn, step)
    turn.do(step)
    turn.describe("ping", f"pings {text.listing(list(step.to))}: {verb} {reference}")
    return sending.Sent(step.id, tuple(step.messages(turn.event)))


def _check_rate(turn: Turn, new: Send) -> None:
    events = turn.lookups.pings_since(turn.agent, times.later(turn.now, -WINDOW))
    for old in (step for event in events for step in event.steps_of(Send)):
        if (old.verb, old.reference, set(old.to)) == (new.verb, new.reference, set(new.to)):
            raise RateLimited(
                f"the same ping went out less than {WINDOW} s ago, as {old.id}",
                f"wait for the answer with `ensemble wait {old.id}`",
            )
    if len(events) >= MOST_IN_WINDOW:
        raise RateLimited(
            f"{turn.agent} has sent {MOST_IN_WINDOW} pings within a minute",
            "wait a minute; one ping can go to several agents",
        )
