"""What a pi-ensemble folder says has happened."""

import sys
from collections import Counter
from typing import Annotated, NamedTuple

from ensemble_git.errors import InvalidInput
from ensemble_git.rules import codec, text, times, values
from ensemble_git.rules.records import SEND_TYPES
from ensemble_git.rules.turn import digest

# An imported event's id follows from its entry, which is how a second import knows it.
ID_PREFIX = "evt_pi_"
UNSIGNED = "pi-ensemble"  # the author of what was typed into a file by hand
_RECURRING = ("action", "agent", "to", "type")  # one copy of each value serves all entries


def _check_message_id(value: str) -> None:
    values.check_id(value)
    if not value.startswith("msg_"):
        raise InvalidInput(f"invalid message id: {text.quoted(value)}")


_MessageId = Annotated[str, _check_message_id]


class Entry(NamedTuple):
    where: str  # file and line
    action: str
    time: values.Time
    agent: values.Name
    to: values.Name = ""  # the recipient, the retired agent, or the holder who loses a claim
    type: Annotated[str, values.one_of("type", *SEND_TYPES)] = ""
    body: str = ""
    message: _MessageId = ""
    reply_to: _MessageId = ""
    path: str = ""  # absolute
    id: str = ""
    # What `plan` adds:
    messages: tuple[str, ...] = ()  # those that are read, cleared or returned
    parent_to: str = ""  # the recipient of the message that is answered
    earlier: str = ""  # the entry of the claim that this one ends, or tries again


class Problem(NamedTuple):
    """Something that was not carried over as it was. It never quotes a body."""

    where: str
    what: str


def checked(where: str, action: str, time: object, **fields: object) -> Entry:
    """An entry from a file's fields, or InvalidInput with the one that is wrong."""
    given = {
        name: sys.intern(value) if name in _RECURRING and isinstance(value, str) else value
        for name, value in {"action": action, **fields}.items()
        if value is not None
    }
    return codec.typed(Entry, {"where": where, "time": instant(time), **given})


def instant(time: object) -> str:
    try:
        return times.stamp(times.epoch(str(time)))
    except (ValueError, OverflowError, OSError):
        raise InvalidInput("its time is missing or is not ISO 8601") from None


def entry_id(*parts: str) -> str:
    return ID_PREFIX + digest(*parts)


def give_ids(entries: list[Entry]) -> None:
    """Give each entry an id that stays the same when the folder grows or moves."""
    seen: Counter[str] = Counter()
    for index, entry in enumerate(entries):
        if entry.action == "send" and entry.message:
            entries[index] = entry._replace(id=entry_id(entry.message))
            continue
        # A text is stamped twice, a moment apart: in the log, and in its Markdown file.
        time = entry.time[:16] if entry.action in ("note", "send") else entry.time
        words = " ".join(entry.body.split())
        key = digest(entry.action, time, entry.agent, entry.to, entry.message, entry.path, words)
        seen[key] += 1
        entries[index] = entry._replace(id=entry_id(key, str(seen[key])))
