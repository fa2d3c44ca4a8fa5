"""Results as text. Mail and the board keep pi-ensemble's Markdown, in which no body can imitate a
heading or one of the ledger's own remarks."""

import re
from collections.abc import Iterable, Sequence

from ensemble_git.ledger.mail import Inbox
from ensemble_git.ledger.requests import Thread
from ensemble_git.rules import text, times
from ensemble_git.rules.delivery import CLOSING
from ensemble_git.rules.records import EXCLUSIVE, REQUEST_TYPES, Claim, Message, Note


def body(words: str) -> str:
    """A backslash goes before a `#` that starts a line, and into every comment opener."""
    shown = text.visible(words.replace("\r\n", "\n").strip("\n"))
    if "#" in shown:
        shown = re.sub(r"(?m)^([^\w\n#]*)#", r"\1\\#", shown)
    return shown.replace("<!--", "<\\!--")


def mail(message: Message) -> str:
    """One message, as the inbox shows it."""
    person = " (human)" if message.from_human else ""
    heading = f"## {message.time} — {message.sender} → {message.to} [{message.type}]{person}"
    content = f"{message.verb} {message.reference}".strip() if message.verb else body(message.body)
    if message.outcome:
        content = f"{message.reply_to} is {message.outcome}" + (f": {content}" if content else ".")
    remarks = [
        f"{label}: {value}"
        for label, value in (
            ("reply-to", message.reply_to),
            ("for", message.about),
            ("ack by", message.ack_by),
            ("due", message.due),
            ("claims", text.listing(list(message.paths), 10).replace(">", "\\>")),
            ("reply with", _reply_command(message)),
        )
        if value
    ]
    parts = [f"{heading} {{#{message.id}}}", content, *(f"<!-- {remark} -->" for remark in remarks)]
    return "\n\n".join(parts)


def inbox(box: Inbox, clearing: bool = True) -> str:
    ids = f": {text.listing(list(box.open_requests))}" * bool(box.open_requests)
    facts = [f"{text.count(len(box.open_requests), 'request')} still open{ids}"]
    facts += [f"{box.deferred} deferred"] * bool(box.deferred)
    if box.omitted:
        again = "run this again" if clearing else "use --since-last-read or --limit 0"
        facts.append(f"{box.omitted} more not shown: {again}")
    start = "" if box.messages else "no mail; "
    return document(f"inbox: {box.agent}", map(mail, box.messages), start + "; ".join(facts))


def board(notes: Sequence[Note]) -> str:
    return document("board", map(note, notes))


def note(entry: Note) -> str:
    about = f"\n\n<!-- for: {entry.about} -->" if entry.about else ""
    return f"## {entry.time} — {entry.agent} [note]\n\n{body(entry.body)}{about}"


def thread(found: Thread, statuses: Sequence[str]) -> str:
    """`statuses` has the status line of each copy in the thread."""
    blocks: dict[str, list[str]] = {}
    for copy, status in zip(found.messages, statuses, strict=True):
        block = blocks.setdefault(copy.id, [mail(copy._replace(status="done"))])
        if copy.type in REQUEST_TYPES:
            block.append(f"<!-- {status} -->")
        for act in copy.acts:
            if act.action != "reply":
                block.append(f"### {act.time} — {act.agent} [{act.action}]")
                block += [body(act.body)] * bool(act.body)
    parts = ["\n\n".join(block) for block in blocks.values()]
    return document(f"thread: {found.id}", [*parts, *map(note, found.notes)])


def document(title: str, blocks: Iterable[str], footer: str = "") -> str:
    return "\n\n".join([f"# {title}", *blocks, *([f"<!-- {footer} -->"] if footer else [])]) + "\n"


def status(copy: Message, waiting_on: Sequence[str], now: str) -> str:
    """`msg_1 acked — pi → claude [handoff]`, and what else is known of it."""
    state = "waiting" if waiting_on else copy.status
    closer = next((act.agent for act in copy.acts if act.action in CLOSING), copy.sender)
    words = [f"{copy.id} {state} — {copy.sender} → {copy.to} [{copy.type}]"]
    words += [f"{copy.verb} {copy.reference}".strip()] * bool(copy.verb)
    words += [f"reply-to {copy.reply_to}"] * bool(copy.reply_to)
    words += [f"on {', '.join(waiting_on)}"] * bool(waiting_on)
    words += [f"after {copy.after}"] * (copy.status == "held")
    if copy.deadline:
        late = "overdue since" if copy.deadline <= now else "due"
        words.append(f"{late} {times.relative(copy.deadline, now)}")
    words += [f"{copy.status} by {closer}"] * (not copy.is_open)
    return " ".join(words)


def summary(copy: Message, waiting_on: Sequence[str], now: str) -> str:
    """`status`, with the start of what the message says."""
    return status(copy, waiting_on, now) + f": {text.excerpt(copy.body)}" * bool(copy.body)


def outcome(copy: Message, answers: Sequence[Message], now: str) -> str:
    """How a request ended, with the reply or the reason that ended it."""
    replies = {act.reply for act in copy.acts}
    said = [answer.body for answer in answers if answer.id in replies]
    reasons = [act.body for act in copy.acts if act.action in CLOSING]
    return "\n\n".join(
        [f"## {status(copy, (), now)}", *map(body, filter(None, said[-1:] or reasons))]
    )


def claim_rows(claims: Sequence[Claim], now: str) -> list[tuple[str, ...]]:
    return [
        (
            held.path,
            held.holder + ("" if held.mode == EXCLUSIVE else f" ({held.mode})"),
            times.relative(held.since, now),
            times.relative(held.expires, now) if held.expires else "never",
            ", ".join(held.branches),
            text.excerpt(held.reason, 40),
        )
        for held in claims
    ]


def claims(held: Sequence[Claim], now: str) -> str:
    heading = ("PATH", "AGENT", "SINCE", "LAPSES", "BRANCH", "REASON")
    return table(heading, claim_rows(held, now)) if held else "no claims"


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [min(48, max(map(len, column))) for column in zip(heading, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (heading, *rows))


def _reply_command(message: Message) -> str:
    if message.type not in REQUEST_TYPES or not message.is_open:
        return ""
    if message.verb:
        return f"ensemble ping ack --reply-to {message.id}, and later ping done or ping blocked"
    return (
        f'ensemble send {message.sender} "<result>" --from {message.to} '
        f"--type result --reply-to {message.id}"
    )
