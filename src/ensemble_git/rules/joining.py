"""Joining two ledgers. What only the joined one has changed is carried over; otherwise the
standing one's record stands."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from ensemble_git.rules import holding, layout, queues, settings, text
from ensemble_git.rules.agents import Enrol, Retire
from ensemble_git.rules.delivery import tell
from ensemble_git.rules.founding import Configure
from ensemble_git.rules.kept import KeepAgent, KeepMail, KeepNote, KeepRequest, KeepWaiter
from ensemble_git.rules.records import TOUCHED, Claim, Header, Message
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn

K = TypeVar("K")
V = TypeVar("V")


class Side(NamedTuple):
    state: State
    position: int


def join(turn: Turn, joined: Side, fork: Side) -> None:
    """The turn's state is the standing ledger's. `fork` is the last one that both had, if any.

    The event's position leaves a gap, with a place for each event of the joined ledger.
    """
    gap = max(0, joined.position - fork.position)
    first = turn.event.position
    turn.event = turn.event._replace(position=first + gap)
    merge = _Merge(turn, joined.state, fork.state, range(first, first + gap + 1), fork.position)
    merge.agents()
    merge.mail()
    merge.requests()
    merge.claims()
    merge.queue()
    merge.board()
    merge.config()
    merge.farewells()
    turn.describe("merge", f"joins a ledger with {text.count(gap, 'event')} of its own to this one")


class _Merge:
    def __init__(self, turn: Turn, joined: State, fork: State, places: range, start: int) -> None:
        self._turn, self._joined, self._fork = turn, joined, fork
        self._places, self._start = places, start
        self._renamed: dict[str, str] = {}

    def agents(self) -> None:
        standing = self._turn.state.agents
        for agent in self._joined.agents.all():
            known, before = standing.get(agent.name), self._fork.agents.get(agent.name)
            if known is None:
                if agent != before:
                    self._turn.do(KeepAgent(agent))
            elif agent.token and not known.token:
                self._turn.do(Enrol(known.name, agent.role, agent.token, agent.branch))
            elif agent.token not in ("", known.token) and ":joined" not in agent.token:
                # Two worktrees that only happen to have one name are two agents.
                name = self._renamed[agent.name.lower()] = self._other_name(agent.name, agent.token)
                self._turn.do(KeepAgent(agent._replace(name=name)))
                self._turn.warnings.append(f"the name {agent.name} is taken; ours is now {name}")

    def mail(self) -> None:
        def read(state: State) -> dict[tuple[str, str], tuple[Message, str]]:
            found = ((self._message(state, path), path) for path in _mail_paths(state))
            return {(m.id, m.to.lower()): (m, layout.mail_state(path)) for m, path in found}

        paths = {
            (message.id, message.to.lower()): path
            for path in _mail_paths(self._joined)
            for message in [self._message(self._joined, path)]
        }
        for key, new, old in self._changes(read):
            if new:
                self._turn.do(KeepMail(new[0], self._place(paths[key]), new[1]))
            elif old:
                self._turn.do(KeepMail(old[0]))

    def requests(self) -> None:
        def read(state: State) -> dict[tuple[str, str], Message]:
            found = (self._message(state, path) for path in state.requests.paths())
            return {(request.id, request.to.lower()): request for request in found}

        pooled = {request.id for request in self._fork.requests.to(layout.POOL)}
        taken = pooled - {request.id for request in self._turn.state.requests.to(layout.POOL)}
        for _, new, old in self._changes(read):
            if new and new.id in taken:
                tell(self._turn, new.to, f"{new.id} is not yours: it had left the shared pool.")
            elif new:
                place = self._place(self._joined.requests.paths(f"@{new.id}@")[0])
                self._turn.do(KeepRequest(new, place))
            elif old:
                self._turn.do(KeepRequest(old._replace(status="done")))
        standing = self._turn.state.requests
        for held in standing.matching("@held"):
            if held.status == "held" and not standing.with_id(held.after):
                words = f"{held.id} is held for {held.after}, which the other ledger had closed."
                tell(self._turn, held.sender, f"{words} Cancel it, and send it again.", held.id)

    def claims(self) -> None:
        def read(state: State) -> dict[str, Claim]:
            return {claim.id: self._claim(state, claim) for claim in state.claims.all()}

        turn, standing = self._turn, self._turn.state.claims
        changes = list(self._changes(read))
        for _, new, old in changes:
            if old and not (new and new.held_by(old.holder)):
                holding.drop(turn, old, "released")
        for _, new, _ in changes:
            if new and not standing.blocking(new):
                twins = [c for c in standing.on(new.path) if c.held_by(new.holder)]
                if all(twin.id == new.id for twin in twins):
                    turn.do(holding.Hold(new))
        before, lost = read(self._fork), dict[str, list[str]]()
        for claim in read(self._joined).values():
            is_held = any(c.held_by(claim.holder) for c in standing.on(claim.path))
            if claim != before.get(claim.id) and claim.mode != TOUCHED and not is_held:
                lost.setdefault(claim.holder, []).append(claim.path)
        for holder, paths in lost.items():
            ending = f"claim on {text.listing(paths, 20)} {holding.ENDINGS['merged']}"
            tell(turn, holder, f"Your {ending}.")
            turn.warnings.append(f"{holder}'s {ending}")

    def queue(self) -> None:
        changes = self._changes(lambda state: {waiter.id: waiter for waiter in state.queue.all()})
        for waiter_id, new, _ in changes:
            if new is None:
                self._turn.do(queues.Dequeue(waiter_id))
                continue
            claims = tuple(self._claim(self._joined, claim) for claim in new.claims)
            (path,) = self._joined.files.search(layout.QUEUE, f"@{waiter_id}.json")
            waiter = new._replace(agent=self._name(new.agent), claims=claims)
            self._turn.do(KeepWaiter(waiter, self._place(path)))

    def board(self) -> None:
        known = {note.id for note in self._turn.state.board.latest(0)}
        for note in self._joined.board.latest(0):
            if note.id not in known:
                self._turn.do(KeepNote(note._replace(agent=self._name(note.agent))))

    def config(self) -> None:
        before, ours = self._fork.config or settings.TEMPLATE, self._joined.config
        if ours in (before, self._turn.state.config):
            return
        if self._turn.state.config == before:
            self._turn.do(Configure(self._joined.load(Header, layout.HEADER).settings, ours))
        else:
            self._turn.warnings.append("both ledgers had changed config.yaml; ours gave way")

    def farewells(self) -> None:
        state = self._turn.state
        for agent in self._fork.agents.all():
            is_retired = self._joined.agents.get(agent.name) is None
            is_idle = state.agents.get(agent.name) == agent and not state.claims.of(agent.name)
            if is_retired and is_idle and not state.mail.paths(agent.name):
                self._turn.do(Retire(agent.name))

    def _changes(
        self, read: Callable[[State], dict[K, V]]
    ) -> Iterator[tuple[K, V | None, V | None]]:
        """Each record that only the joined ledger has changed: as it is there, and as it was."""
        joined, fork, standing = read(self._joined), read(self._fork), read(self._turn.state)
        for key in joined | fork:
            if joined.get(key) != fork.get(key) == standing.get(key):
                yield key, joined.get(key), fork.get(key)

    def _other_name(self, name: str, token: str) -> str:
        """The name that this worktree will infer from now on."""
        stem = re.sub("-[0-9]+$", "", name)
        stem, number = stem if self._joined.agents.get(stem) else name[:58], 2
        while True:
            name = f"{stem}-{number}"
            holder = self._turn.state.agents.get(name) or self._joined.agents.get(name)
            if holder is None or holder.token in ("", token):
                return name
            number += 1

    def _name(self, name: str) -> str:
        return self._renamed.get(name.lower(), name)

    def _message(self, state: State, path: str) -> Message:
        message = state.load(Message, path)
        if state is not self._joined:
            return message
        return message._replace(to=self._name(message.to), sender=self._name(message.sender))

    def _claim(self, state: State, claim: Claim) -> Claim:
        return claim._replace(holder=self._name(claim.holder)) if state is self._joined else claim

    def _place(self, path: str) -> int:
        position = int(path.rpartition("/")[2].partition("@")[0])
        return self._places[min(max(0, position - self._start - 1), len(self._places) - 1)]


def _mail_paths(state: State) -> list[str]:
    names = [agent.name for agent in state.agents.all()]
    return [path for name in (*names, layout.POOL) for path in state.mail.paths(name)]
