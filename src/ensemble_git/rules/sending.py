"""Sending a message: who gets it, what it answers, and what goes with it."""

from typing import NamedTuple

from ensemble_git.errors import Conflict, InvalidInput
from ensemble_git.rules import agents, claims, layout, messages, requests, text, times, values
from ensemble_git.rules.delivery import Send, Update
from ensemble_git.rules.records import REQUEST_TYPES, SEND_TYPES, Message
from ensemble_git.rules.turn import Turn, check_text, digest

RECIPIENTS_LIMIT = 1000
_GROUPS = {"@all": ("agent", "lead", "human"), "@leads": ("lead",), "@humans": ("human",)}
VERBS = {
    "handoff": "hands off to",
    "question": "asks",
    "result": "reports to",
    "note": "tells",
    "ack": "answers",
}
_check_type = values.one_of("type", *SEND_TYPES)


class Draft(NamedTuple):
    """A message as its sender gives it."""

    to: tuple[str, ...]
    body: str
    type: str = "handoff"
    reply_to: str = ""
    about: str = ""
    after: str = ""
    ack_within: str = ""
    due: str = ""
    targets: tuple[claims.Target, ...] = ()


class Sent(NamedTuple):
    id: str
    copies: tuple[Message, ...]
    repeated: bool = False  # the key had been used, so nothing was sent now


def send(turn: Turn, draft: Draft, key: str = "", allow_secret: bool = False) -> Sent:
    _check_type(draft.type)
    check_text(draft.body, "message", allow_secret)
    if draft.type not in REQUEST_TYPES and (draft.after or draft.ack_within or draft.due):
        raise InvalidInput(
            f"a {draft.type} is not a request, so it cannot be held or be due",
            "send it as a handoff or a question",
        )
    message_id, content = turn.new_id("msg"), ""
    if key:
        message_id = "msg_" + digest(turn.agent.lower(), key)
        content = digest(*sorted(name.lower() for name in draft.to), *draft[1:-1])
        content = digest(content, *(target.path for target in draft.targets))
        if earlier := turn.lookups.finished_messages(message_id):
            if earlier[0].digest != content:
                raise InvalidInput(
                    f"the key was used for {message_id}, which has other content",
                    "give each message a key of its own",
                )
            return Sent(message_id, tuple(earlier), repeated=True)
    to = recipients(turn, draft.to, draft.type)
    messages.check_free_text(turn, list(to))
    parents = messages.find(turn.state, turn.lookups, draft.reply_to) if draft.reply_to else []
    about = messages.find(turn.state, turn.lookups, draft.about)[0] if draft.about else None
    waits = about is not None and about.is_open and draft.type == "question"
    step = Send(
        message_id,
        to,
        draft.type,
        draft.body,
        reply_to=parents[0].id if parents else "",
        about=about.id if about else "",
        after=_predecessor(turn, draft.after),
        from_human=turn.role_of(turn.agent) == "human",
        paths=_claim_for(turn, draft, to),
        ack_by=_from_now(turn, draft.ack_within),
        due=_from_now(turn, draft.due),
        remind_at=_from_now(turn, turn.state.settings.wait_reminder if waits else ""),
        digest=content,
    )
    turn.do(step)
    copies = step.messages(turn.event)
    if copies[0].status != "held":
        requests.pass_claims(turn, copies[0])
    _answer(turn, step, parents)
    turn.describe("send", f"{VERBS[draft.type]} {text.listing(list(to))}", draft.body)
    return Sent(message_id, tuple(copies))


def recipients(turn: Turn, typed: tuple[str, ...], message_type: str) -> tuple[str, ...]:
    if len(typed) > RECIPIENTS_LIMIT:
        raise InvalidInput(f"a message takes at most {RECIPIENTS_LIMIT:,} names", "send to @all")
    names: list[str] = []
    for name in typed:
        if name.lower() == layout.POOL:
            if len(typed) > 1 or message_type not in REQUEST_TYPES:
                raise InvalidInput(
                    "@any takes a request, and no other recipient", "send to @all to reach everyone"
                )
            return (layout.POOL,)
        if name.startswith("@"):
            if name.lower() not in _GROUPS:
                raise InvalidInput(
                    f"there is no group {text.excerpt(name)}",
                    f"write an agent's name without @, or use {', '.join(_GROUPS)} or @any",
                )
            members = (a.name for a in turn.state.agents.all() if a.role in _GROUPS[name.lower()])
            names += [member for member in members if member != turn.agent]
            continue
        names.append(agents.ensure(turn, name))
        if names[-1] == turn.agent:
            turn.warnings.append(f"{turn.agent} is you: this goes to your own inbox")
    if not names:
        raise InvalidInput(
            f"there is nobody else in {', '.join(typed) or 'the list of recipients'}",
            "see who is here with `ensemble agents`",
        )
    return tuple(dict.fromkeys(names))


def _from_now(turn: Turn, duration: str) -> str:
    return times.later(turn.now, times.duration(duration)) if duration else ""


def _predecessor(turn: Turn, typed: str) -> str:
    if not typed:
        return ""
    copies = messages.find(turn.state, turn.lookups, typed)
    for copy in turn.lookups.finished_messages(copies[0].id):
        if not copy.is_open and copy.status != "done":
            raise Conflict(
                f"{copy.id} was {copy.status}, so it will never be done",
                f"see why with `ensemble show {copy.id}`",
            )
    return copies[0].id if any(copy.is_open for copy in copies) else ""


def _claim_for(turn: Turn, draft: Draft, to: tuple[str, ...]) -> tuple[str, ...]:
    """The sender holds the paths until the request reaches one agent."""
    if not draft.targets:
        return ()
    if len(to) > 1:
        raise InvalidInput("a claim can go to one agent only", "name one recipient, or @any")
    held = {
        target: [c for c in turn.state.claims.on(target.path) if c.held_by(turn.agent)]
        for target in draft.targets
    }
    lacking = [t for t, found in held.items() if not found or found[0].automatic]
    if lacking:
        claims.claim(turn, lacking)
    return tuple(target.path for target in held)


def _answer(turn: Turn, reply: Send, parents: list[Message]) -> None:
    """Record the reply on its parent. One that is not itself a request closes the parent."""
    own = [copy for copy in parents if copy.to.lower() == turn.agent.lower()]
    for parent in own or (parents if len(parents) == 1 else []):
        finished = not parent.is_open
        turn.do(Update(parent.id, parent.to, "reply", "", reply.id, reply.type, finished))
        if parent.is_open and reply.type not in REQUEST_TYPES:
            told = parent.sender.lower() in map(str.lower, (*reply.to, turn.agent))
            if reply.type != "result":
                turn.warnings.append(
                    f"this {reply.type} closes {parent.id} as done; `ensemble ack` and "
                    "`send --for` leave a request open"
                )
            requests.close(turn, parent, "done", f"auto-closed by {reply.id}", quietly=told)
