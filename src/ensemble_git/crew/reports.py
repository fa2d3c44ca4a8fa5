"""The crew's results as JSON and as text."""

from collections.abc import Sequence

from ensemble_git.crew.catalog import Entry
from ensemble_git.crew.crew import Closed, Status
from ensemble_git.crew.members import Conversation, Member
from ensemble_git.crew.starting import Started
from ensemble_git.present import prose, shapes
from ensemble_git.rules import text, times


def role_shape(entry: Entry) -> dict[str, object]:
    role = entry.definition.role
    return {
        "name": role.name,
        "description": role.description,
        "origin": entry.origin,
        "path": entry.definition.path,
        "approved": entry.approved,
        "readOnly": role.read_only,
        "runtime": role.runtime or None,
        "model": role.model or None,
        "thinking": role.thinking or None,
        "tools": role.tools,
        "userInvocable": role.user_invocable,
    }


def roles(entries: Sequence[Entry]) -> str:
    rows = [
        (
            text.excerpt(role.name, 40),
            entry.origin + ("" if entry.approved else " (not approved)"),
            "read-only" if role.read_only else "writes",
            ("" if role.user_invocable else "(for agents) ") + text.excerpt(role.description, 80),
        )
        for entry in entries
        for role in [entry.definition.role]
    ]
    return prose.table(("ROLE", "FROM", "ACCESS", "DESCRIPTION"), rows)


def member_shape(member: Member) -> dict[str, object]:
    return {
        "name": member.name,
        "role": member.role.name,
        "runtime": member.role.runtime,
        "requestedModel": member.role.model or None,
        "readOnly": member.role.read_only,
        "parent": member.parent,
        "in": member.run.place,
        "pane": member.run.pane.id or None,
        "directory": member.directory,
        "branch": member.branch or None,
        "conversation": member.run.conversation or None,
    }


def started_shape(result: Started) -> dict[str, object]:
    return member_shape(result.member) | {"messageId": result.request or None}


def started(result: Started, verb: str) -> str:
    member, pane = result.member, result.member.run.pane
    where = f"in {member.run.place} pane {pane.id}" if pane.id else member.run.place
    branch = f", on branch {member.branch}" if member.branch else ""
    lines = [
        f"{verb} {member.name}: {member.role.runtime}, {where}",
        f"in {member.directory}{branch}",
    ]
    return "\n".join(lines + [delegated(member.name, result.request)] * bool(result.request))


def delegated(name: str, request: str) -> str:
    return f"sent {request} to {name}; get the result with `ensemble wait {request}`"


def status_shape(found: Status) -> dict[str, object]:
    run, is_live = found.member.run, found.process not in ("exited", "closed")
    return member_shape(found.member) | {
        "process": found.process,
        "pid": (run.turn.pid or run.process.pid) if is_live else None,
        "ended": run.ended or None,
        "model": found.model or None,
        "requests": [shapes.message(*pair) for pair in found.requests],
    }


def status(rows: Sequence[Status]) -> str:
    if not rows:
        return "the crew is empty"
    table = [
        (
            member.name,
            text.excerpt(member.role.name, 30),
            member.role.runtime,
            text.excerpt(found.model, 40) or "not reported",
            f"{member.run.place} {member.run.pane.id}".strip(),
            found.process,
            _requests(found),
        )
        for found in rows
        for member in [found.member]
    ]
    heading = ("NAME", "ROLE", "RUNTIME", "MODEL", "IN", "PROCESS", "REQUESTS")
    exited = (found.member for found in rows if found.process == "exited")
    reasons = [f"{one.name}: {text.excerpt(one.run.ended, 200)}" for one in exited if one.run.ended]
    return "\n".join([prose.table(heading, table), *reasons])


def _requests(found: Status) -> str:
    states = [
        f"{request.id} " + (f"waiting on {', '.join(names)}" if names else request.status)
        for request, names in found.requests
    ]
    return text.listing(states) or "none"


def conversation_shape(member: Member, one: Conversation, model: str) -> dict[str, object]:
    return {
        "id": one.id,
        "runtime": one.runtime,
        "model": model or None,
        "started": one.started,
        "current": one.id == member.run.conversation,
        "transcript": one.transcript,
    }


def conversations(member: Member, found: Sequence[tuple[Conversation, str]], now: str) -> str:
    rows = [
        (
            one.id,
            one.runtime,
            text.excerpt(model, 40) or "not reported",
            times.relative(one.started, now) + " (current)" * (one.id == member.run.conversation),
        )
        for one, model in found
    ]
    heading = ("CONVERSATION", "RUNTIME", "MODEL", "STARTED")
    return prose.table(heading, rows) if rows else f"{member.name} has had no conversation yet"


def closed_shape(result: Closed) -> dict[str, object]:
    return member_shape(result.member) | {
        "kept": result.kept or None,
        "cancelled": result.cancelled,
        "released": result.released,
    }


def closed(results: Sequence[Closed], verb: str = "closed") -> str:
    lines = []
    for member, kept, cancelled, released in results:
        parts = [f"{'closed' if kept else verb} {member.name}"]
        parts += [f"cancelled {text.listing(list(cancelled))}"] * bool(cancelled)
        parts += [f"released {text.listing(list(released))}"] * bool(released)
        parts += [f"kept {member.directory} and {member.branch}: {kept}"] * bool(kept)
        lines.append("; ".join(parts))
    return "\n".join(lines) or f"nobody to be {verb}"
