"""What an agent can do to the ledger. Every model request carries these docstrings: keep them
short."""

import contextlib
from collections.abc import Iterable
from functools import partial
from itertools import accumulate
from typing import Literal

from ensemble_git.errors import TimedOut, UsageError
from ensemble_git.ledger import Ledger
from ensemble_git.present import prose
from ensemble_git.rules import pings, queues, text, wake
from ensemble_git.rules.records import Claim
from ensemble_git.runtimes.mcp.tool import REPLY_LIMIT, Reply, Tool, Words
from ensemble_git.store.announced import Announced

LONGEST_WAIT = 50  # seconds; Codex gives a tool call 60
_ROWS = 20


def claim(
    ledger: Ledger,
    paths: Words,
    reason: str = "",
    ttl: str = "",
    shared: bool = False,
    queue: bool = False,
) -> str:
    """Claim files, dirs or globs before editing. queue: get them once free. ttl: such as 30m"""
    result = ledger.claim(*paths, reason=reason, ttl=ttl, shared=shared, queue=queue)
    if not result.waiter:
        return f"claimed {_paths(result.claims)}"
    if result.waiter.deadlocked:
        ledger.warn("deadlock: the holder is waiting for a claim of yours")
    return f"queued for {queues.paths(result.waiter)}; you get a message when it is yours"


def release(ledger: Ledger, paths: Words = (), all: bool = False) -> str:
    """Give up your claims"""
    if bool(paths) == all:
        raise UsageError("give either paths or all", "see your claims with overview")
    result = ledger.release(*paths) if paths else ledger.release_all()
    lines = [f"left the queue for {queues.paths(place)}" for place in result.left]
    if result.claims or not lines:
        lines.append(f"released {_paths(result.claims) or 'nothing'}")
    return "\n".join(lines)


def check(ledger: Ledger, paths: Words) -> Reply:
    """May you edit these?"""
    verdict, now = ledger.check(*paths), ledger.now()
    for hit in verdict.warned[:_ROWS]:
        ledger.warn(hit.sentence(now))
    if verdict.clear:
        return Reply(f"clear: {text.count(verdict.checked, 'path')} checked")
    lines = [hit.sentence(now) for hit in verdict.blocked[:_ROWS]]
    return Reply("\n".join(lines + _rest(len(verdict.blocked) - len(lines))), failed=True)


def send(
    ledger: Ledger,
    to: str,
    body: str,
    type: str = "handoff",
    reply_to: str = "",
    about: str = "",
    after: str = "",
    ack_within: str = "",
    due: str = "",
    claims: Words = (),
    key: str = "",
) -> str:
    """Mail names, @all, @leads, @humans or pool @any. type: handoff (default), question, note,
    result (closes reply_to). about: the request you work on. after: one to be done first. claims:
    handed over"""
    links = {"reply_to": reply_to, "about": about, "after": after, "key": key}
    links |= {"ack_within": ack_within, "due": due}
    sent = ledger.send(to, body, type=type, claims=claims, allow_secret=False, **links)
    readers = text.listing([copy.to for copy in sent.copies], _ROWS)
    return f"{'already ' * sent.repeated}sent to {readers}: {sent.id}"


def inbox(ledger: Ledger) -> Reply:
    """Read and clear your mail"""
    reading = contextlib.ExitStack()
    box = reading.enter_context(ledger.reading())
    # A halt is shown however much older mail there is.
    box.messages.sort(key=lambda message: message.verb != "halt")
    count = _fitting(map(prose.mail, box.messages))
    omitted = box.omitted + len(box.messages) - count
    del box.messages[count:]  # closing `reading` marks what is left in this list
    return Reply(prose.inbox(box._replace(omitted=omitted)), delivered=reading.close)


def request(
    ledger: Ledger,
    action: Literal["take", "ack", "done", "nack", "blocked", "cancel", "defer", "show"],
    id: str = "",
    body: str = "",
) -> str:
    """Answer a request; body is the result or reason. take: from the pool, id optional. defer: body
    is a duration"""
    if action == "take":
        return prose.mail(ledger.take(id))
    if not id:
        raise UsageError(f"{action} needs an id", "overview lists the open requests")
    if action == "defer":
        deferred = ledger.defer(id, body)
        return f"deferred {deferred.id} until {deferred.until}"
    if action == "show":
        thread = ledger.thread(id)
        pairs = zip(thread.messages, ledger.waiting_on(thread.messages), strict=True)
        return prose.thread(thread, [prose.status(*pair, ledger.now()) for pair in pairs])
    copies = ledger.respond(action, [id], body)
    return "\n".join(prose.status(copy, (), ledger.now()) for copy in copies)


def board(ledger: Ledger, note: str = "", about: str = "") -> str:
    """Read the team's notes, or add one"""
    if note:
        ledger.note(note, about=about)
        return "noted"
    notes, omitted = ledger.board(about=about, limit=_ROWS)
    blocks = list(map(prose.note, notes))
    shown = blocks[len(blocks) - _fitting(reversed(blocks)) :]
    earlier = (omitted or 0) + len(notes) - len(shown)
    footer = f"{text.count(earlier, 'earlier note')} not shown" if earlier else ""
    return prose.document("board", shown, footer)


def ping(ledger: Ledger, verb: str, ref: str = "", to: str = "", reply_to: str = "") -> str:
    """Send review, run-qa, halt, ack, nack, done or blocked with a ref such as commit:HEAD"""
    if verb in pings.VERBS and verb not in pings.REPLIES and not to:
        raise UsageError(f"{verb} needs recipients", "name them in `to`")
    sent = ledger.ping(verb, ref, to=to, reply_to=reply_to)
    return "\n".join(prose.status(copy, (), ledger.now()) for copy in sent.copies)


def overview(ledger: Ledger) -> str:
    """Your name, agents, claims, open requests"""
    ledger = ledger.snapshot()
    me, now = ledger.whoami(), ledger.now()
    mine, more_mine = ledger.claims(holder=me.name, limit=_ROWS)
    held, more_held = ledger.claims(limit=2 * _ROWS)
    others = [claim for claim in held if not claim.held_by(me.name)]
    more_others = len(held) - len(others) + (more_held or 0) - len(mine) - (more_mine or 0)
    requests, more_requests = ledger.messages(open_only=True, limit=_ROWS)
    pairs = zip(requests, ledger.waiting_on(requests), strict=True)
    waiters = [f"{place.agent} for {queues.paths(place)}" for place in ledger.queue()]
    names = [agent.name for agent in ledger.state().agents.all()]
    lines = [
        f"you are {me.name} ({me.role})",
        ledger.notice() or "nothing waits for you",
        f"agents: {text.listing(names, 3 * _ROWS)}",
        "",
        prose.claims(mine + others, now),
        *_rest((more_mine or 0) + more_others),
        *([f"queued: {text.listing(waiters, _ROWS)}"] if waiters else []),
        "",
        "open requests:" if requests else "no open requests",
        *(f"{prose.status(r, on, now)}: {text.excerpt(r.body)}" for r, on in pairs),
        *_rest(more_requests or 0),
    ]
    return "\n".join(lines)


def wait(ledger: Ledger, id: str = "", seconds: float = LONGEST_WAIT) -> Reply:
    """Wait up to 50 s for mail, or for request id to settle"""
    seconds = max(0, min(seconds, LONGEST_WAIT))
    try:
        return _outcome(ledger, id, seconds) if id else _notice(ledger, seconds)
    except TimedOut as error:
        return Reply(f"{error.message}; {error.hint}")


def _outcome(ledger: Ledger, message_id: str, seconds: float) -> Reply:
    settled = ledger.wait_for(message_id, timeout=seconds)
    answers = [ledger.message(act.reply)[0] for copy in settled for act in copy.acts if act.reply]
    outcomes = [prose.outcome(copy, answers, ledger.now()) for copy in settled]
    failed, count = any(copy.status != "done" for copy in settled), _fitting(outcomes)
    words = "\n\n".join(outcomes[:count] + _rest(len(outcomes) - count))
    return Reply(words, failed, partial(ledger.mark_answers, settled * (count == len(outcomes))))


def _notice(ledger: Ledger, seconds: float) -> Reply:
    """Not `Ledger.wait`, which allows one waiter: the runtime's own may be that one."""
    me, alarms = ledger.whoami().name, list[float]()
    offered = Announced(ledger.here.common, me, "mcp")
    for state in ledger.changes(seconds, "nothing new came", alarms):
        items = ledger.pending()
        # Work in the pool ends one wait, or an agent that leaves it there could never wait again.
        if any(item.wakes and not (item.in_pool and item.key in offered.keys) for item in items):
            break
        alarms[:] = filter(None, [wake.next_deferral(state.files, me, ledger.clock())])
    keys = {item.key for item in items if item.in_pool}
    return Reply(wake.notice(items, me), delivered=partial(offered.save, keys))


def _fitting(blocks: Iterable[str]) -> int:
    """How many of these fit in a reply. The first always does."""
    sizes = accumulate(map(len, blocks))
    return sum(number == 0 or size <= REPLY_LIMIT - 500 for number, size in enumerate(sizes))


def _paths(held: Iterable[Claim]) -> str:
    return text.listing([claim.path for claim in held], 10)


def _rest(omitted: int) -> list[str]:
    return [f"({omitted} more not shown)"] if omitted else []


TOOLS = [
    Tool(claim),
    Tool(release),
    Tool(check),
    Tool(send),
    Tool(inbox),
    Tool(request),
    Tool(board),
    Tool(ping),
    Tool(overview),
    Tool(wait, slow=True),
]
