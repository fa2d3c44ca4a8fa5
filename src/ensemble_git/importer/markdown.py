"""Reading the board and the inboxes, which people and agents also write in by hand."""

import re
from collections.abc import Container, Iterator

from ensemble_git.errors import InvalidInput
from ensemble_git.importer import entries
from ensemble_git.importer.entries import UNSIGNED, Entry
from ensemble_git.rules.records import SEND_TYPES

HEADING = re.compile(r"^## (\d{4}-\d\d-\d\dT\S{1,40}) — (.*\S)", re.MULTILINE)
_AUTHOR = re.compile(r"(\S{1,64})(?: (?:→|->) \S{1,64})?(?: \[(\w+)\])?(?: \{#(\S+)\})?")
_REPLY_TO = re.compile(r"^<!-- reply-to: (msg_[\w-]{8,64}) -->", re.MULTILINE | re.ASCII)
_SCAFFOLDING = re.compile(
    r"^(?:<!-- (?:reply-to:|reply with:|cleared) .*-->|# inbox: \S+|# pi-ensemble blackboard"
    r"|Append-only shared notes for local coding agents\.)[ \t]*$",
    re.MULTILINE,
)


def bare(content: str) -> str:
    """Without the lines that pi-ensemble puts around a body."""
    return _SCAFFOLDING.sub("", content).strip()


def blocks(
    content: str, name: str, owner: str, quoted: Container[str], undated: str
) -> Iterator[Entry]:
    """The messages in `owner`'s inbox file, or with no owner the notes on the board.

    A heading in `quoted` is part of a body. Text above the first heading gets the time `undated`.
    """
    starts = [found for found in HEADING.finditer(content) if found[0] not in quoted]
    ends = [*(found.start() for found in starts), len(content)]
    if above := bare(content[: ends[0]]):
        yield unsigned(f"{name}:1", undated, owner, above)
    line, counted = 1, 0
    for heading, end in zip(starts, ends[1:], strict=True):
        line += content.count("\n", counted, heading.start())
        counted, where = heading.start(), f"{name}:{line}"
        try:
            yield _block(where, heading, content[heading.end() : end], owner)
        except InvalidInput:
            time = _time_or(undated, heading[1])
            yield unsigned(where, time, owner, bare(content[heading.start() : end]))


def unsigned(where: str, time: str, owner: str, body: str) -> Entry:
    return Entry(where, "send" if owner else "note", time, UNSIGNED, owner, "note", body)


def _block(where: str, heading: re.Match[str], rest: str, owner: str) -> Entry:
    author = _AUTHOR.fullmatch(heading[2])
    if author is None:
        raise InvalidInput("the heading names no author")
    if not owner:
        return entries.checked(where, "note", heading[1], agent=author[1], body=bare(rest))
    parent = _REPLY_TO.search(rest)
    return entries.checked(
        where,
        "send",
        heading[1],
        agent=author[1],
        to=owner,
        type=author[2] if author[2] in SEND_TYPES else "note",
        message=author[3],
        reply_to=parent and parent[1],
        body=bare(rest),
    )


def _time_or(undated: str, written: str) -> str:
    try:
        return entries.checked("", "note", written, agent=UNSIGNED).time
    except InvalidInput:
        return undated
