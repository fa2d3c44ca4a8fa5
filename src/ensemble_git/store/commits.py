"""An event as a commit, and back. The body is quoted, so that no text can pass for a trailer."""

import json
import re
from binascii import unhexlify
from functools import lru_cache
from typing import NamedTuple

from ensemble_git.errors import Damaged, InvalidInput
from ensemble_git.rules import codec, layout, text, times
from ensemble_git.rules import engine as engine  # registers every step
from ensemble_git.rules.events import STEPS, Event, Step
from ensemble_git.rules.state import too_new
from ensemble_git.store.objects import Objects

_FORMAT = "Ensemble-Format: "
_LINKS = re.compile(rb"tree (\w{40})\n((?:parent \w{40}\n)*)")
_HEADERS = re.compile(
    "Event: (?P<id>.*)\nPosition: (?P<position>.*)\nTime: (?P<time>.*)\n"
    "Agent: (?P<agent>.*)\nAction: (?P<action>.*)\n"
)


class NotAnEvent(Damaged):
    """A commit that was not made by a ledger operation."""


class Commit(NamedTuple):
    oid: bytes
    tree: bytes
    parents: tuple[bytes, ...]
    message: bytes

    def trailer(self, name: str) -> str:
        """One trailer's text, without decoding the rest. Subjects and bodies cannot imitate one."""
        start = self.message.rfind(b"\n%b: " % name.encode())
        if start < 0:
            return ""
        return self.message[start + len(name) + 3 :].partition(b"\n")[0].decode(errors="replace")

    @property
    def position(self) -> int:
        """What it states, or -1."""
        stated = self.trailer("Position")
        return int(stated) if stated.isdecimal() and len(stated) < 10 else -1

    def event(self) -> Event:
        try:
            return decode(self.message.decode())
        except (InvalidInput, ValueError, KeyError, TypeError, RecursionError) as error:
            raise NotAnEvent(
                f"commit {self.oid.hex()[:12]} is not a ledger event ({text.excerpt(str(error))})",
                "run `ensemble doctor`",
            ) from None


def read(objects: Objects, oid: bytes, is_tip: bool = False) -> Commit:
    raw = objects.read(oid, keep=False, path="" if is_tip else None)
    found = _LINKS.match(raw)
    if not found:
        raise NotAnEvent(f"{oid.hex()[:12]} is not a commit", "run `ensemble doctor`")
    parents = tuple(map(unhexlify, found[2].split()[1::2]))
    return Commit(oid, unhexlify(found[1]), parents, raw.partition(b"\n\n")[2])


def build(event: Event, tree: bytes, parents: tuple[bytes, ...]) -> bytes:
    who = f"{event.agent} <{event.agent}@ensemble.invalid> {int(times.epoch(event.time))} +0000"
    lineage = "".join([f"parent {parent.hex()}\n" for parent in parents])
    return f"tree {tree.hex()}\n{lineage}author {who}\ncommitter {who}\n\n{encode(event)}".encode()


def encode(event: Event) -> str:
    lines = [event.subject, ""]
    if event.body:
        # git drops white space at the end of a line when it shows a message, so escape it.
        lines += [
            f"> {_keep_end(line)}".rstrip(" ") for line in text.escape(event.body).split("\n")
        ]
        lines.append("")
    lines.append(
        f"Event: {event.id}\nPosition: {event.position}\nTime: {event.time}\n"
        f"Agent: {event.agent}\nAction: {event.action}"
    )
    lines += [_step_line(done, event.body) for done in event.steps]
    lines.append(f"{_FORMAT}{layout.FORMAT} [skip ci]\n")
    return "\n".join(lines)


@lru_cache(64)  # one question often takes several look-ups, which meet the same events
def decode(message: str) -> Event:
    head, _, trailers = message.removesuffix("\n").rpartition("\n\n")
    *lines, last = trailers.split("\n")
    if not last.startswith(_FORMAT):
        raise ValueError("it has no Ensemble-Format trailer")
    version = int(last.removeprefix(_FORMAT).partition(" ")[0])
    if version > layout.FORMAT:
        raise too_new(version)
    subject, _, quoted = head.partition("\n\n")
    body = _unquoted(quoted) if quoted else ""
    found = _HEADERS.match(trailers)
    if not found:
        raise ValueError("its first trailers are wrong")
    fields: dict[str, object] = found.groupdict()
    fields.update(position=int(found["position"]), subject=subject, body=body)
    steps = [_step(line, body) for line in lines[len(found.groups()) :]]
    return Event._make((*codec.typed(Event, fields)[:-1], tuple(steps)))


def _unquoted(quoted: str) -> str:
    if not quoted.startswith(">") or quoted.count("\n") != quoted.count("\n>"):
        raise ValueError("its body is not quoted")
    return text.unescape("\n".join([line[2:] for line in quoted.split("\n")]))


def _keep_end(line: str) -> str:
    return f"{line[:-1]}\\u{ord(line[-1]):04x}" if line.endswith((" ", "\t")) else line


def _step_line(done: Step, body: str) -> str:
    fields = codec.plain(done)
    own = getattr(done, "body", body)
    fields.pop("body", None)
    return (
        f"{type(done).__name__}: {codec.to_line(fields if own == body else fields | {'body': own})}"
    )


def _step(line: str, body: str) -> Step:
    name, _, value = line.partition(": ")
    kind, fields = STEPS[name], json.loads(value)
    return codec.typed(kind, {"body": body} | fields if hasattr(kind, "body") else fields)
