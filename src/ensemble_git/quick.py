"""Answers from the view alone, with none of click, pygit2 and yaml. In any doubt: None."""

from __future__ import annotations

import os
import sys
import time
from zlib import crc32

from ensemble_git.project import discovery, identity
from ensemble_git.rules import layout, times, wake
from ensemble_git.store import contact
from ensemble_git.store.announced import Announced
from ensemble_git.store.glance import Glance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from ensemble_git.project.discovery import Worktree
    from ensemble_git.project.identity import Identity

_FEW_FOLDERS = 3
_TICK = 2  # seconds, on the coarsest file system


def place(directory: str | None, env: Mapping[str, str]) -> Worktree | None:
    """The checkout to act in."""
    root = discovery.configured_root(env, directory)
    return None if root and not os.path.exists(root) else discovery.discover(root or directory)


def is_fresh(view: Glance, here: Worktree, now: float) -> bool:
    """Ask after reading: whether a full read would have seen the same."""
    return view.is_current() and not contact.is_stale(here.common, now)


def who(here: Worktree, view: Glance, named: str, env: Mapping[str, str]) -> Identity:
    def record(name: str) -> dict[str, str]:
        return view.record(layout.agent_file(name)) if layout.is_name(name) else {}

    return identity.resolve(here, named, env, record)


class Mailbox:
    """What is pending. The answer about a large mailbox is kept until that changes."""

    def __init__(self, view: Glance, here: Worktree, agent: Identity, now: float, use: str) -> None:
        self._view, self._agent, self._now = view, agent, now
        # A request has fallen due, and has yet to be reported.
        self.is_behind = "" < view.record(layout.DUE).get("requests", "") <= times.stamp(now)
        self.kept: str | None = None
        self._stamp = self._folders_stamp()
        if self._stamp:
            self._memo = Announced(here.common, agent.name, f"kept-{use}")
            stamp, until, answer = ("".join(self._memo.keys) + "||").split("|")[:3]
            if stamp == self._stamp and now < float(until):
                self.kept = answer

    def items(self) -> list[wake.Item]:
        return wake.pending(self._view, self._agent.name, self._now, self._agent.role != "human")

    def keep(self, answer: str) -> None:
        if not self._stamp or self.kept is not None:
            return
        until = wake.next_deferral(self._view, self._agent.name, self._now) or "inf"
        try:
            if self._view.is_current():
                self._memo.save({f"{self._stamp}|{until}|{answer}"})
        except OSError:
            pass

    def _folders_stamp(self) -> str:
        view, owners = self._view, (self._agent.name, layout.POOL)
        folders = [folder for name in owners for folder in layout.mail_folders(view, name)]
        if len(folders) <= _FEW_FOLDERS:
            return ""
        changes = [view.changed_at(folder) for folder in folders]
        # A second change within one tick of the disk's clock would not show.
        if max(changes) / 1e9 > self._now - _TICK:
            return ""
        return f"{self._agent.role} {max(changes)} {crc32(repr((folders, changes)).encode())}"


def pending(arguments: list[str]) -> int | None:
    """`ensemble pending [--agent NAME]`: print the notice, and give the exit code."""
    named = arguments[1] if len(arguments) == 2 and arguments[0] in ("--agent", "--from") else ""
    if arguments and not named:
        return None
    try:
        here = place(None, os.environ)
        if here is None:
            return None
        view, now = Glance(here.common), time.time()
        agent = who(here, view, named, os.environ)
        if not layout.is_name(agent.name):
            return None
        mailbox = Mailbox(view, here, agent, now, "pending")
        notice = wake.notice(mailbox.items(), agent.name) if mailbox.kept is None else mailbox.kept
        if mailbox.is_behind or not is_fresh(view, here, now):
            return None
        mailbox.keep(notice)
    except (OSError, ValueError):
        return None
    if not notice:
        return 3
    sys.stdout.write(notice + "\n")
    return 0
