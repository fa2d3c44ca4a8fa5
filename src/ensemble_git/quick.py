"""Answers from the view alone, with none of click, pygit2 and yaml. In any doubt: None."""

from __future__ import annotations

import os
import sys
import time

from ensemble_git.project import discovery, identity
from ensemble_git.rules import layout, times, wake
from ensemble_git.store import contact
from ensemble_git.store.glance import Glance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from ensemble_git.project.discovery import Worktree
    from ensemble_git.project.identity import Identity


def place(directory: str | None, env: Mapping[str, str]) -> Worktree | None:
    """The checkout to act in. A root that is set for a whole team does not give it one name."""
    inside, root = discovery.discover(directory), discovery.configured_root(env)
    if root is None:
        return inside
    named = discovery.discover(root) if os.path.exists(root) else None
    return inside if inside and named and inside.common == named.common else named


def is_fresh(view: Glance, here: Worktree, now: float) -> bool:
    """Ask after reading: whether a full read would have seen the same."""
    return view.is_current() and not contact.is_stale(here.common, now)


def who(here: Worktree, view: Glance, named: str, env: Mapping[str, str]) -> Identity:
    def record(name: str) -> dict[str, str]:
        return view.record(layout.agent_file(name)) if layout.is_name(name) else {}

    return identity.resolve(here, named, env, record)


def items(view: Glance, agent: Identity, now: float) -> list[wake.Item] | None:
    """What is pending, unless a request has fallen due and has yet to be reported."""
    if "" < view.record(layout.DUE).get("requests", "") <= times.stamp(now):
        return None
    return wake.pending(view, agent.name, now, agent.role != "human")


def pending(arguments: list[str]) -> int | None:
    """`ensemble pending [--agent NAME]`: print the notice, and give the exit code."""
    named = arguments[1] if len(arguments) == 2 and arguments[0] in ("--agent", "--from") else ""
    if arguments and not named:
        return None
    try:
        here = place(None, os.environ)
        if here is None:
            return None
        view = Glance(here.common)
        agent = who(here, view, named, os.environ)
        found = items(view, agent, time.time()) if layout.is_name(agent.name) else None
        if found is None or not is_fresh(view, here, time.time()):
            return None
    except (OSError, ValueError):
        return None
    if not found:
        return 3
    sys.stdout.write(wake.notice(found, agent.name) + "\n")
    return 0
