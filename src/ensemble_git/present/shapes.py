"""Results as JSON. Every field that pi-ensemble has is here under its name."""

from typing import Any

from ensemble_git.ledger.agents import Idle, Presence
from ensemble_git.rules import agents, board, codec, holding
from ensemble_git.rules.claims import Claimed, Released
from ensemble_git.rules.delivery import CLOSING, Send, Update
from ensemble_git.rules.events import Event
from ensemble_git.rules.records import REQUEST_TYPES, Act, Claim, Message, Note, Waiter
from ensemble_git.rules.retiring import Retired

Json = dict[str, Any]


def given(**fields: object) -> Json:
    """Only the fields that have a value."""
    return {name: value for name, value in fields.items() if value}


def claim(held: Claim) -> Json:
    shape: Json = {
        "agent": held.holder,
        "since": held.since,
        "path": held.path,
        "id": held.id,
        "mode": held.mode,
        "expires": held.expires or None,
        "branches": held.branches,
    }
    if held.reason:
        shape["reason"] = held.reason
    if held.previous_holder:
        shape["previous"] = {"agent": held.previous_holder, "since": held.previous_since}
    return shape


def claims_by_path(claims: list[Claim]) -> Json:
    """Those who share a path with its first holder are listed under `sharedWith`."""
    by_path: Json = {}
    for held in claims:
        if held.path in by_path:
            by_path[held.path].setdefault("sharedWith", []).append(claim(held))
        else:
            by_path[held.path] = claim(held)
    return by_path


def waiter(place: Waiter) -> Json:
    paths = [wanted.path for wanted in place.claims]
    return {
        "agent": place.agent,
        "since": place.since,
        "paths": paths,
        "deadlocked": place.deadlocked,
    }


def claimed(result: Claimed) -> Json:
    if result.waiter:
        head = {"ts": result.time, "action": "queue", "path": result.waiter.claims[0].path}
        return head | waiter(result.waiter)
    first = result.claims[0]
    return {
        "ts": result.time,
        "action": "claim_update" if result.displaced or first.since != result.time else "claim",
        "agent": first.holder,
        "path": first.path,
        **given(previous=result.displaced and claim(result.displaced[0])),
        "force": bool(result.displaced),
        "claims": [claim(held) for held in result.claims],
    }


def released(result: Released, agent: str, asked: str, force: bool) -> Json:
    return {
        "ts": result.time,
        "action": "release",
        "agent": agent,
        "path": result.claims[0].path if result.claims else asked or None,
        **given(previous=result.claims and claim(result.claims[0])),
        "force": force,
        "claims": [claim(held) for held in result.claims],
        **given(leftQueue=[waiter(place) for place in result.left]),
    }


def note(entry: Note) -> Json:
    head = {"ts": entry.time, "action": "note", "from": entry.agent, "type": "note"}
    return head | {"body": entry.body} | given(**{"for": entry.about})


def sent(copies: tuple[Message, ...] | list[Message]) -> Json:
    first = copies[0]
    return {
        "ts": first.time,
        "action": "ping" if first.verb else "send",
        "from": first.sender,
        "to": ",".join(copy.to for copy in copies),
        "type": first.type,
        "body": first.body,
        "messageId": first.id,
        **given(replyTo=first.reply_to),
        **_extras(first),
    }


def response(action: str, message_id: str, act: Act) -> Json:
    head = {"ts": act.time, "action": action, "from": act.agent, "messageId": message_id}
    return head | given(body=act.body)


def message(copy: Message, waiting_on: list[str] | None = None) -> Json:
    closing = next((act for act in copy.acts if act.action in CLOSING), None)
    if copy.type not in REQUEST_TYPES:
        closing = Act("done", copy.time, copy.sender, "terminal message type")
    acks = (act for act in copy.acts if act.action in ("ack", "take"))
    first = {"action": "send", "ts": copy.time, "from": copy.sender} | given(replyTo=copy.reply_to)
    return {
        "messageId": copy.id,
        "ts": copy.time,
        "from": copy.sender,
        "to": copy.to,
        "type": copy.type,
        "body": copy.body,
        "replyTo": copy.reply_to or None,
        "status": "waiting" if waiting_on else copy.status,
        "ackedBy": [{"from": act.agent, "ts": act.time} | given(body=act.body) for act in acks],
        "doneBy": closing and closing.agent,
        "doneAt": closing and closing.time,
        **given(doneBody=closing and closing.body, waitingOn=waiting_on),
        "events": [first, *map(_act, copy.acts)],
        **_extras(copy),
    }


def presence(row: Presence) -> Json:
    agent = row.agent
    return {
        "agent": agent.name,
        "pending": row.retained,
        "unread": row.unread,
        "stale": row.retained - row.unread,
        "lastReadAt": agent.last_read or None,
        "oldestPendingAt": row.oldest or None,
        "newestPendingAt": row.newest or None,
        "state": {"status": "idle", "task": None, "since": agent.since}
        | given(lastReadAt=agent.last_read),
        "role": agent.role,
        "branch": agent.branch or None,
        "lastActiveAt": agents.last_active(agent),
    }


def idle(row: Idle) -> Json:
    return {
        "agent": row.agent.name,
        "lastActiveAt": agents.last_active(row.agent),
        "idleDays": int(row.seconds // 86_400),
        "pending": row.retained,
        "claims": row.claims,
    }


def retired(result: Retired) -> Json:
    return {
        "ts": result.time,
        "action": "retire",
        "agent": result.agent,
        "by": result.by,
        **given(reason=result.reason),
        "pendingMessages": result.archived,
        "releasedClaims": result.released,
        "archivedTo": f"ensemble inbox --history --agent {result.agent}",
    }


def event(entry: Event, root: str) -> Json:
    """An audit record: what the operation itself answered, and then every step that it took."""
    head = {"ts": entry.time, "action": entry.action, "agent": entry.agent}
    steps = [{"step": type(step).__name__, **codec.plain(step)} for step in entry.steps]
    for step in steps:
        if step.get("body") == entry.body:
            del step["body"]
    tail = {"action": entry.action, "eventId": entry.id, "position": entry.position, "steps": steps}
    return head | given(body=entry.body) | _operation(entry, root) | tail


def timeline_row(entry: Event, root: str) -> Json:
    head = {"ts": entry.time, "action": entry.action, "summary": summary(entry)}
    return head | {"record": event(entry, root)}


def summary(entry: Event) -> str:
    sends = [send.id for send in entry.steps_of(Send) if not send.automatic]
    return f"{entry.subject} ({sends[0]})" if sends else entry.subject


def _operation(entry: Event, root: str) -> Json:
    action = entry.action
    updates = [update for update in entry.steps_of(Update) if update.action == action]
    holds = [h.claim for h in entry.steps_of(holding.Hold) if h.claim.held_by(entry.agent)]
    drops = entry.steps_of(holding.Drop)
    forced = [drop for drop in drops if drop.why == "forced"]
    if action in ("send", "ping"):
        return sent(next(s for s in entry.steps_of(Send) if not s.automatic).messages(entry))
    if updates:
        return response(action, updates[0].id, Act(action, entry.time, entry.agent, entry.body))
    if action == "note":
        return note(entry.steps_of(board.Post)[0].note(entry))
    if action in ("claim", "claim_update", "touch") and holds:
        paths = [held.path for held in holds]
        return {"path": paths[0], "paths": paths, "force": bool(forced)} | _previous(forced)
    if action in ("release", "transfer") and drops:
        ended = [drop for drop in drops if drop.why != "expired"] or drops
        paths = [drop.path for drop in ended]
        return {"path": paths[0], "paths": paths, "force": bool(forced)} | _previous(ended)
    if action == "retire":
        return retired(Retired.of(entry))
    if action == "init":
        return {"actor": entry.agent, "root": root}
    return {"sinceLastRead": action == "inbox_read"} if action.startswith("inbox_") else {}


def _previous(drops: list[holding.Drop]) -> Json:
    return {"previous": {"agent": drops[0].holder, "since": drops[0].since}} if drops else {}


def _act(act: Act) -> Json:
    head = {"action": act.action, "ts": act.time, "from": act.agent}
    return head | given(body=act.body, messageId=act.reply, type=act.reply_type)


def _extras(copy: Message) -> Json:
    return given(
        verb=copy.verb,
        reference=copy.reference,
        after=copy.after,
        ackBy=copy.ack_by,
        due=copy.due,
        claims=copy.paths,
        outcome=copy.outcome,
        fromHuman=copy.from_human,
        **{"for": copy.about},
    )
