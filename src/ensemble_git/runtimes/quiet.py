"""The hook's usual answers, from the view alone: nothing, or the notice. In any doubt: None.

No verdict is reached here. An edit passes only if the full path has passed it before, and the
claims on it are still as they were then.
"""

from __future__ import annotations

import os
import time
from zlib import crc32

from ensemble_git import quick
from ensemble_git.project import discovery, sessions
from ensemble_git.rules import layout, patterns, times, wake
from ensemble_git.runtimes.call import ACTIVITY, EDIT, STOP, Call
from ensemble_git.store.announced import Announced
from ensemble_git.store.glance import Glance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ensemble_git.project.discovery import Worktree

OWED = "owed"  # the channel of paths that were edited, and have yet to be claimed


def answer(call: Call, here: Worktree) -> str | None:
    try:
        return _answer(call, here)
    except (OSError, ValueError, LookupError):
        return None


def _answer(call: Call, here: Worktree) -> str | None:
    session = sessions.load(here.common, call.key)
    if session is None or session.ended or call.event not in (EDIT, STOP, *ACTIVITY):
        return None
    if call.subagent and not os.path.exists(subagent_file(call, here)):
        return None
    set_idle(call, here, False)
    view, now = Glance(here.common), time.time()
    who = quick.who(here, view, call.named, call.env)
    renew_at = view.record(layout.agent_file(who.name)).get("renew_at", "")
    if not layout.is_name(who.name) or "" < renew_at <= times.stamp(now):
        return None
    if call.event == EDIT:
        passed = Announced(here.common, who.name, call.edits_channel).keys
        if not situations(view, here, call, who.name, now) <= passed:
            return None
        # However old the copy of a shared ledger is: an edit never waits on the network.
        return "" if view.is_current() else None
    if call.event != STOP and Announced(here.common, who.name, OWED).keys:
        return None
    if call.event == STOP and not call.was_blocked and _others_have_claims(view, who.name):
        return None
    mailbox = quick.Mailbox(view, here, who, now, "stop" if call.event == STOP else "notice")
    may_be_news = not call.subagent and not call.was_blocked and mailbox.kept is None
    items = mailbox.items() if may_be_news else []
    if mailbox.is_behind or not quick.is_fresh(view, here, now):
        return None
    words = (reminder if call.event == STOP else notice)(items, here, who.name)
    if may_be_news:
        mailbox.keep("")
    if call.event != STOP:
        return call.context(words)
    set_idle(call, here, not words)
    return call.block(words)


def notice(items: list[wake.Item], here: Worktree, me: str) -> str:
    """The notice, if it has anything that the agent has not been told."""
    is_news = items and Announced(here.common, me).announce({item.key for item in items})
    return wake.notice(items, me) if is_news else ""


def reminder(items: list[wake.Item], here: Worktree, me: str) -> str:
    """The notice, if there is unread mail that has not yet kept the agent from stopping."""
    unread = {item.key for item in items if not item.in_pool}
    if not Announced(here.common, me, "stop").announce(unread):
        return ""
    notice(items, here, me)  # or the same mail would wake it afterwards
    return wake.notice(items, me)


def situations(view: Glance, here: Worktree, call: Call, me: str, now: float) -> set[str]:
    """For each path in the repository, a line of all that its verdict rests on.

    The line is empty, and is never remembered, where another agent has an exclusive claim.
    """
    instant, found = times.stamp(now), set()
    settings = crc32(ascii((view.record(layout.HEADER), call.env.get("ENSEMBLE_GUARD"))).encode())
    for worktree, path in filter(None, (discovery.locate(here, path) for path in call.paths)):
        facts = [f"{path!a} {settings}"]
        for name in (patterns.fold(path), patterns.fold(f"worktree:{worktree.name}")):
            for claim in _covering(view, name):
                mode = claim.get("mode", "exclusive")
                if mode == "exclusive" and claim["holder"].lower() != me.lower():
                    return {""}
                has_run_out = "" < claim.get("expires", "") <= instant
                facts.append(f"{claim['id']}:{claim['holder']}:{mode}:{has_run_out}")
        found.add(" ".join(facts))
    return found


def idle_file(call: Call, here: Worktree) -> str:
    return sessions.path(here.common, f"{call.key}.idle")


def subagent_file(call: Call, here: Worktree) -> str:
    return sessions.path(here.common, sessions.key(call.runtime, call.subagent))


def set_idle(call: Call, here: Worktree, is_idle: bool) -> None:
    """A session is woken only while this file is there."""
    try:
        if call.subagent:
            return
        if is_idle:
            os.close(os.open(idle_file(call, here), os.O_CREAT, 0o666))
        else:
            os.unlink(idle_file(call, here))
    except OSError:
        pass


def _covering(view: Glance, folded: str) -> list[dict[str, str]]:
    files = (f for a in patterns.anchors_above(folded) for f in layout.claim_files(view, a))
    claims = map(view.record, files)
    return [c for c in claims if patterns.covers(c["path"], c.get("files_only", False), folded)]


def _others_have_claims(view: Glance, me: str) -> bool:
    mine = f"@{layout.owner(me)}@"
    names = (n for shard in view.names(layout.CLAIMS) for n in view.names(layout.CLAIMS + shard))
    return any(mine not in name and not name.endswith(layout.TOUCH_SUFFIX) for name in names)
