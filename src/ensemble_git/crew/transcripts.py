"""What a runtime says of itself, in the transcript that it keeps with or without a terminal.

The formats are the runtimes' own. A line that is not understood says nothing.
"""

import contextlib
import json
import os
from collections.abc import Mapping
from itertools import groupby

from ensemble_git.crew.launchers import LAUNCHERS
from ensemble_git.crew.launchers.launcher import Heard
from ensemble_git.crew.members import Conversation, Member, Roster

_WINDOW = 4 * 1024 * 1024


def discover(roster: Roster, member: Member, env: Mapping[str, str]) -> Member:
    """Record the run's conversation, once the runtime has made it."""
    found = None
    if not member.run.conversation:
        with contextlib.suppress(OSError):
            found = LAUNCHERS[member.role.runtime].transcript(member, env)
    if found is None:
        return member
    new = Conversation(found[0], member.role.runtime, member.run.started, found[1])

    def record(latest: Member) -> Member:
        if latest.run.mark != member.run.mark or latest.run.conversation:
            return latest
        return latest.with_run(conversation=new.id)._replace(
            conversations=(*latest.conversations, new)
        )

    return roster.change(member.name, record)


def size(conversation: Conversation | None) -> int:
    with contextlib.suppress(OSError):
        return os.path.getsize(conversation.transcript) if conversation else 0
    return 0


def read(conversation: Conversation | None, start: int) -> tuple[list[Heard], int]:
    """The facts in the whole lines from byte `start` on, and where those end."""
    start = max(start, size(conversation) - _WINDOW)
    if conversation is None:
        return [], start
    try:
        with open(conversation.transcript, "rb") as file:
            file.seek(start)
            lines, newline, _ = file.read(_WINDOW).rpartition(b"\n")
    except OSError:
        return [], start
    heard: list[Heard] = []
    for line in lines.split(b"\n"):
        with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
            heard += LAUNCHERS[conversation.runtime].hear(json.loads(line))
    return heard, start + len(lines + newline)


def states(member: Member) -> list[str]:
    """Each change between busy, idle and interrupted since the run began or was interrupted."""
    kinds = (fact.kind for fact in read(member.conversation, int(member.run.quiet_until))[0])
    return [kind for kind, _ in groupby(k for k in kinds if k in ("busy", "idle", "interrupted"))]


def state(member: Member) -> str:
    return "".join(states(member)[-1:])


def model(conversation: Conversation | None) -> str:
    """The last one that the runtime reported; "" before it has."""
    facts = reversed(read(conversation, 0)[0])
    return next((str(fact.text) for fact in facts if fact.kind == "model"), "")
