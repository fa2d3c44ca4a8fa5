"""The one rule for what is pending, what wakes an agent, and what the notice says.

It reads file names only, so no message text can reach a notice.
The quiet hook imports this module, so it imports next to nothing.
"""

from __future__ import annotations

from ensemble_git.rules import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ensemble_git.rules.layout import Listing

_NOUNS = {
    "handoff": "request",
    "question": "request",
    "ping": "request",
    "halt": "halt",
    "result": "result",
    "notice": "notice",
    "note": "note",
    "ack": "ack",
}


class Item:
    """One unread message, or one request that is ready in the pool."""

    __slots__ = ("in_pool", "key", "noun", "wakes")

    def __init__(self, path: str, reader: str, in_pool: bool) -> None:
        _, message_id, kind, sender, state = layout.mail_fields(path)
        # With the state in the key, the end of a deferral is a new item.
        self.key = f"{message_id}@{state}"
        self.noun = _NOUNS.get(kind, "note")
        self.in_pool = in_pool
        by_another = kind == "notice" or sender != layout.owner(reader)
        self.wakes = state != layout.UNREAD or (by_another and self.noun not in ("note", "ack"))

    def __repr__(self) -> str:
        return f"Item({', '.join(f'{name}={getattr(self, name)!r}' for name in self.__slots__)})"


def pending(files: Listing, reader: str, now: float, takes_work: bool = True) -> list[Item]:
    unread = layout.unread(layout.mail_files(files, reader), now)
    items = [Item(path, reader, False) for path in unread]
    pool = layout.mail_files(files, layout.POOL) if takes_work else []
    return items + [item for path in pool if (item := Item(path, reader, True)).wakes]


def next_deferral(files: Listing, reader: str, now: float) -> float | None:
    """When the next hidden item comes back."""
    states = (layout.mail_state(p) for p in layout.mail_files(files, reader, layout.DEFERRED))
    ends = (int(state[len(layout.DEFERRED) :]) for state in states)
    return min((end for end in ends if end > now), default=None)


def wake_time(
    items: list[Item], announced: set[str], last_wake: float, batch: float
) -> float | None:
    """When to wake the agent for `items`; None when nothing new deserves it."""
    new = [item for item in items if item.wakes and item.key not in announced]
    if not new:
        return None
    return 0.0 if any(item.noun == "halt" for item in new) else last_wake + batch


def tally(items: list[Item]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for item in items:
        noun = "pool" if item.in_pool else item.noun
        counts[noun] = counts.get(noun, 0) + 1
    return counts


def notice(items: list[Item], reader: str) -> str:
    """One fixed sentence: counts, and the command to run."""
    counts = tally(items)
    pool = counts.pop("pool", 0)
    parts, commands = [], []
    if counts:
        kinds = ", ".join(
            _count(counts[n], n) for n in dict.fromkeys(_NOUNS.values()) if n in counts
        )
        parts.append(f"{_count(sum(counts.values()), 'unread message')} ({kinds})")
        commands.append("`ensemble inbox`")
    if pool:
        parts.append(f"{_count(pool, 'request')} to take from the pool")
        commands.append("`ensemble take`")
    if not parts:
        return ""
    stop = "stop at a safe point, commit, and " if "halt" in counts else ""
    return f"ensemble: {reader} has {' and '.join(parts)}; {stop}run {', then '.join(commands)}."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
