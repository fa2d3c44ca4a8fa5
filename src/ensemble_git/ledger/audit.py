"""Reading history: the audit trail, search, and how things stood at an earlier point."""

import contextlib
import copy
import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from ensemble_git import git
from ensemble_git.errors import InvalidInput, Unresolved
from ensemble_git.ledger.claims import Claims, concerns, path_keys
from ensemble_git.ledger.pages import Page, latest
from ensemble_git.project import changes
from ensemble_git.rules import text, times, values
from ensemble_git.rules.events import Event, check_action
from ensemble_git.store import commits, history
from ensemble_git.store.commits import Commit, NotAnEvent
from ensemble_git.store.transaction import Tip


class Filter(NamedTuple):
    """All that are given must hold. `agent` is the one who acted, or who was written to."""

    agent: str = ""
    action: str = ""
    path: str = ""
    since: str = ""


class Audit(Claims):
    def audit(self, only: Filter = Filter(), *, limit: int = 50) -> Page[Event]:
        """The latest events, oldest first. A limit of 0 means all."""
        page = latest(self.events(only), limit)
        if page.omitted is None and not any(only):
            return Page(page.rows, self.tip().position - len(page.rows))
        return page

    def search(self, words: str, only: Filter = Filter(), *, limit: int = 50) -> Page[Event]:
        """Events whose text holds `words`, whatever their case."""
        if not words.strip():
            raise InvalidInput("there is nothing to search for", "give a word or a phrase")
        return latest(self.events(only, words), limit)

    def events(self, only: Filter = Filter(), words: str = "") -> Iterator[Event]:
        """Newest first, read as they are asked for."""
        return self._matching(self._candidates(only, words), only)

    def events_after(self, start: Tip, only: Filter = Filter()) -> tuple[list[Event], Tip]:
        """What has happened since `start`, oldest first, and the tip to go on from."""
        tip, new = self.tip(), list[Commit]()
        for commit in history.lineage(self.store.objects, tip.commit):
            if commit.oid == start.commit or commit.position <= start.position:
                break
            new.append(commit)
        return list(self._matching(iter(new), only))[::-1], tip

    def at(self, when: str) -> Self:
        """The ledger as it stood at a time, or at its own or the project's commit."""
        tip, instant = self._resolve(when)
        past = copy.copy(self)
        past._pinned, past.clock = tip, lambda: times.epoch(instant)
        return past

    def _resolve(self, when: str) -> tuple[Tip, str]:
        objects, instant = self.store.objects, ""
        if not re.fullmatch("[0-9a-f]{7,40}", when):
            with contextlib.suppress(InvalidInput):
                instant = times.moment(when, self.now())
        if not instant:
            revision = changes.find_commit(self.here, when)
            if not revision:
                raise Unresolved(
                    f"{text.quoted(when)} is neither a commit nor a time",
                    "use a commit from `git log ensemble`, or a time such as 2h or 2027-01-02",
                )
            with contextlib.suppress(NotAnEvent):
                event = commits.read(objects, bytes.fromhex(revision)).event()
                return Tip.at(objects, bytes.fromhex(revision)), event.time
            made = git.run(
                self.here.common, "show", "-s", "--no-show-signature", "--format=%ct", revision
            )
            instant = times.stamp(int(made.text) + 0.999)
        if commit := self.store.index.last_until(self.tip().commit, instant):
            return Tip.at(objects, commit.oid), instant
        raise Unresolved(
            f"{text.excerpt(when)} means {instant}, and the ledger has no event as early as that",
            "use a later time",
        )

    def _candidates(self, only: Filter, words: str) -> Iterator[Commit]:
        tip = self.tip().commit
        if only.path:
            keys = path_keys(self._asked_about(only.path)[0].path)
        elif only.action:
            keys = [f"action:{action}" for action in _actions(only)]
        elif only.agent:
            keys = _agent_keys(only)
        elif only.since or words:
            keys = ["*"]
        else:
            return history.everything(self.store.objects, tip)
        return self.store.index.find(tip, keys, self._since(only), words)

    def _since(self, only: Filter) -> str:
        return only.since and times.moment(only.since, self.now())

    def _matching(self, candidates: Iterator[Commit], only: Filter) -> Iterator[Event]:
        since = self._since(only)
        probes = self._probes(only.path) if only.path else []
        actions, people = _actions(only), _agent_keys(only)
        for commit in candidates:
            event = commit.event()
            if (
                event.time >= since
                and (not actions or event.action in actions)
                and (not people or not event.mentions().isdisjoint(people))
                and (not probes or any(concerns(event, probe) for probe in probes))
            ):
                yield event


def _actions(only: Filter) -> list[str]:
    actions = [action.strip().lower() for action in only.action.split(",") if action.strip()]
    for action in actions:
        check_action(action)
    return actions + ["claim_update"] * ("claim" in actions)


def _agent_keys(only: Filter) -> list[str]:
    if only.agent:
        values.check_name(only.agent)
    return [f"{role}:{only.agent.lower()}" for role in ("by", "to") if only.agent]
