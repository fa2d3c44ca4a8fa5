"""The life of a request: open, acked, and closed in one of five ways."""

from ensemble_git.errors import Conflict, InvalidInput, NothingPending
from ensemble_git.rules import claims, layout, messages, patterns, text, times
from ensemble_git.rules.delivery import CLOSING, Send, Update, tell
from ensemble_git.rules.records import Message
from ensemble_git.rules.turn import Turn, check_text

_VERBS = {
    "ack": "acknowledges",
    "done": "resolves",
    "nack": "declines",
    "blocked": "is blocked on",
    "cancel": "cancels",
}


def respond(
    turn: Turn,
    action: str,
    typed: str,
    body: str = "",
    *,
    allow_secret: bool = False,
    is_reference: bool = False,
) -> list[Message]:
    """Ack or close a request. Doing the same again changes nothing."""
    needs_reason = action in ("nack", "blocked", "cancel") and not is_reference
    check_text(body, "reason", allow_secret, required=needs_reason)
    copies = _concerned(turn, action, messages.find(turn.state, turn.lookups, typed))
    if body and not is_reference:
        others = [copy.to if copy.sender == turn.agent else copy.sender for copy in copies]
        messages.check_free_text(turn, others)
    before = len(turn.steps)
    results = [_respond(turn, action, copy, body) for copy in copies]
    if len(turn.steps) > before:
        turn.describe(action, f"{_VERBS[action]} {copies[0].id}", body)
    return results


def close(turn: Turn, request: Message, action: str, body: str, quietly: bool = False) -> Message:
    """End one copy, tell the other side, and release or fail what was held behind it."""
    closed = _update(turn, request, action, body)
    if not quietly:
        _report(turn, closed, "result", body)
    was_handed_over = request.status != "held" and request.to not in (layout.POOL, request.sender)
    if action != "done" and was_handed_over and request.paths:
        _give_back(turn, request, action)
    if action == "done" and turn.state.requests.with_id(request.id):
        return closed
    for follower in _held_behind(turn, request):
        if action == "done":
            pass_claims(turn, _update(turn, follower, "ready"))
        else:
            _fail_behind(turn, follower, closed)
    return closed


def take(turn: Turn, typed: str = "") -> Message:
    """Give a request in the pool, by default the oldest ready one, to this agent alone."""
    if typed:
        request = messages.find(turn.state, turn.lookups, typed)[0]
        if request.to != layout.POOL or request.status != "open":
            where = f"with {request.to}" if request.to != layout.POOL else "in the pool"
            raise Conflict(
                f"{request.id} cannot be taken: it is {request.status}, {where}",
                "take the oldest ready request with `ensemble take`",
            )
    else:
        ready = turn.state.requests.paths_to(layout.POOL, "open")
        if not ready:
            raise NothingPending("no request is ready in the pool", "wait with `ensemble wait`")
        request = turn.state.load(Message, ready[0])
    taken = _update(turn, request, "take")
    pass_claims(turn, taken)
    turn.describe("take", f"takes {request.id}")
    return taken


def pass_claims(turn: Turn, request: Message) -> None:
    """Hand over the claims that go with a request, as far as its sender still holds them."""
    if request.to not in (layout.POOL, request.sender):
        moved = _move_claims(turn, request.paths, request.sender, request.to)
        if kept := [path for path in request.paths if patterns.key(path) not in moved]:
            turn.warnings.append(f"{request.to} does not get the claim on {text.listing(kept)}")


def _give_back(turn: Turn, request: Message, action: str) -> None:
    """Claims go back with work that is called off. Blocked work is half done, and keeps them."""
    can_move = action != "blocked" and turn.arbiter and turn.state.agents.get(request.sender)
    moved = _move_claims(turn, request.paths, request.to, request.sender) if can_move else set()
    held = (claim for path in request.paths for claim in turn.state.claims.on(path))
    if kept := [claim.path for claim in held if claim.held_by(request.to)]:
        turn.warnings.append(f"{request.to} keeps the claim on {text.listing(kept)}")
    if back := [path for path in request.paths if patterns.key(path) in moved]:
        turn.warnings.append(f"the claim on {text.listing(back)} is back with {request.sender}")


def _move_claims(turn: Turn, paths: tuple[str, ...], giver: str, taker: str) -> set[str]:
    """Those that can go: not one that overlaps another of the giver's. Returns their keys."""
    found = (held for path in paths for held in turn.state.claims.on(path))
    going = [held for held in found if held.held_by(giver)]
    while stuck := [
        held
        for held in going
        if set(turn.state.claims.blocking(held._replace(holder=taker))) - set(going)
    ]:
        going = [held for held in going if held not in stuck]
    if going:
        claims.hand_over(turn, going, taker)
    return {patterns.key(held.path) for held in going}


def report_late(turn: Turn) -> None:
    if not "" < turn.state.due.requests <= turn.now:
        return
    for request in turn.state.requests.timed():
        if not request.overdue and "" < request.deadline <= turn.now:
            missed = "done" if request.deadline == request.due else "acknowledged"
            turn.do(Update(request.id, request.to, "overdue"))
            late = f"{request.id} to {request.to} was not {missed} by {request.deadline}."
            tell(turn, request.sender, f"Overdue: {late}", request.id)
        if "" < request.remind_at <= turn.now:
            _remind(turn, request)


def _remind(turn: Turn, question: Message) -> None:
    """One reminder for a question, however many were asked."""
    copies = [copy for copy in turn.state.requests.with_id(question.id) if copy.remind_at]
    for copy in copies:
        turn.do(Update(copy.id, copy.to, "remind"))
    for work in turn.state.requests.with_id(question.about)[:1] if copies else ():
        waited = times.span(times.epoch(turn.now) - times.epoch(question.time))
        asked = text.listing([copy.to for copy in copies])
        stuck = f"{question.sender} has waited {waited} for {asked} to answer {question.id}."
        tell(turn, work.sender, f"{work.id} is held up: {stuck}", work.id)


def _concerned(turn: Turn, action: str, copies: list[Message]) -> list[Message]:
    first = copies[0]
    is_sender = first.sender.lower() == turn.agent.lower()
    if action == "cancel":
        if is_sender or turn.role_of(turn.agent) != "agent":
            return copies
        raise InvalidInput(
            f"{first.id} is {first.sender}'s request, so {turn.agent} cannot cancel it",
            f'decline a request to you with `ensemble nack {first.id} "..."`',
        )
    copies = copies if _own(turn, copies) else turn.lookups.finished_messages(first.id) or copies
    if own := _own(turn, copies):
        return own
    if first.to == layout.POOL and not (is_sender and action == "done"):
        raise InvalidInput(f"{first.id} is in the pool", f"run `ensemble take {first.id}` first")
    # As in pi-ensemble, anyone may ack or resolve a message that has one recipient.
    if (action == "done" and is_sender) or (action in ("ack", "done") and len(copies) == 1):
        if not is_sender:
            turn.warnings.append(f"{first.id} was sent to {first.to}, not to {turn.agent}")
        return [copy for copy in copies if copy.is_open] or copies
    raise InvalidInput(
        f"{first.id} was sent to {text.listing([copy.to for copy in copies])}, not to {turn.agent}",
        "list the open requests with `ensemble messages --open`",
    )


def _own(turn: Turn, copies: list[Message]) -> list[Message]:
    return [copy for copy in copies if copy.to.lower() == turn.agent.lower()]


def _respond(turn: Turn, action: str, copy: Message, body: str) -> Message:
    if not copy.is_open and copy.status != CLOSING.get(action, "done"):
        raise Conflict(f"{copy.id} was {copy.status}", f"see why with `ensemble show {copy.id}`")
    if action == "ack":
        if copy.status == "held":
            raise Conflict(f"{copy.id} is held until {copy.after} is done", "run `ensemble wait`")
        if any((act.action, act.agent, act.body) == ("ack", turn.agent, body) for act in copy.acts):
            return copy
        acked = _update(turn, copy, "ack", body)
        if body and copy.is_open:
            _report(turn, acked, "ack", body)
        return acked
    if copy.is_open:
        return close(turn, copy, action, body)
    if not body or any((act.action, act.body) == (action, body) for act in copy.acts):
        turn.warnings.append(f"{copy.id} was {copy.status} already, so nothing was recorded")
        return copy
    # A reply may have closed it before the real result came, which must not be lost.
    again = _update(turn, copy, action, body)
    _report(turn, again, "result", body)
    return again


def _update(turn: Turn, copy: Message, action: str, body: str = "") -> Message:
    copy = turn.state.requests.get(copy.id, copy.to) or copy
    step = Update(copy.id, copy.to, action, body, finished=not copy.is_open)
    turn.do(step)
    return step.advance(copy, turn.event)


def _report(turn: Turn, request: Message, message_type: str, body: str) -> None:
    """Carry an outcome and its reason to whichever side did not cause it."""
    never_delivered = request.after and turn.state.requests.with_id(request.after)
    spared = never_delivered or request.status == "returned"
    sides = dict.fromkeys((request.sender,) if spared else (request.sender, request.to))
    to = tuple(name for name in sides if name != turn.agent and turn.state.agents.get(name))
    if to:
        turn.do(
            Send(
                turn.new_id("msg"),
                to,
                message_type,
                body,
                reply_to=request.id,
                outcome=request.status,
                from_human=turn.role_of(turn.agent) == "human",
                automatic=True,
            )
        )


def _fail_behind(turn: Turn, first: Message, cause: Message) -> None:
    """A chain of held requests cannot start now. A loop, since a chain can be long."""
    failing = [first]
    while failing:
        request = failing.pop()
        if turn.state.requests.get(request.id, request.to):
            reason = f"it was held for {cause.id}, which was {cause.status}"
            _update(turn, request, "blocked", reason)
            tell(turn, request.sender, f"{request.id} is blocked: {reason}.", request.id)
            failing += _held_behind(turn, request)


def _held_behind(turn: Turn, request: Message) -> list[Message]:
    linked = turn.state.requests.linked_to_any([request.id])
    return [other for other in linked if other.after == request.id and other.status == "held"]
