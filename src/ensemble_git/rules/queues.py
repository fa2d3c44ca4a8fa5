"""The first-come queue. The event that frees a path also grants it to the next in line."""

from typing import NamedTuple

from ensemble_git.rules import holding, patterns, text
from ensemble_git.rules.delivery import tell
from ensemble_git.rules.events import Event, step
from ensemble_git.rules.records import Claim, Waiter
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn
from ensemble_git.rules.values import Id


@step
class Enqueue(NamedTuple):
    """Join the queue, or update the entry with this id where it stands."""

    waiter: Waiter

    def apply(self, state: State, event: Event) -> None:
        state.queue.put(self.waiter, event.position)

    def mentions(self) -> list[str]:
        return [holding.path_key(claim.path) for claim in self.waiter.claims]


@step
class Dequeue(NamedTuple):
    id: Id

    def apply(self, state: State, event: Event) -> None:
        state.queue.remove(self.id)

    def mentions(self) -> tuple[str, ...]:
        return ()


def of(state: State, name: str) -> list[Waiter]:
    return [waiter for waiter in state.queue.all() if waiter.agent.lower() == name.lower()]


def paths(waiter: Waiter) -> str:
    return text.listing([claim.path for claim in waiter.claims], 20)


def holders_blocking(state: State, wanted: tuple[Claim, ...]) -> list[Claim]:
    return list(dict.fromkeys(held for claim in wanted for held in state.claims.blocking(claim)))


def ahead(turn: Turn, wanted: tuple[Claim, ...], waiters: list[Waiter]) -> list[Waiter]:
    """Those of `waiters` who go first. One who waits for this very agent does not: that would
    be a deadlock of the queue's own making."""
    agent = wanted[0].holder
    return [
        waiter
        for waiter in waiters
        if any(mine.conflicts_with(theirs) for mine in wanted for theirs in waiter.claims)
        and not any(held.held_by(agent) for held in holders_blocking(turn.state, waiter.claims))
        and not turn.lookups.is_gone(waiter.claims[0].worktree)
    ]


def join(turn: Turn, wanted: tuple[Claim, ...]) -> Waiter:
    """Queue for `wanted`. Asking again keeps one's place."""
    keys = {(patterns.key(claim.path), claim.mode) for claim in wanted}
    for waiter in of(turn.state, turn.agent):
        if keys == {(patterns.key(claim.path), claim.mode) for claim in waiter.claims}:
            return waiter
    waiter = Waiter(turn.new_id("clm"), turn.agent, turn.now, wanted)
    turn.do(Enqueue(waiter))
    turn.describe("queue", f"queues for {paths(waiter)}", wanted[0].reason)
    _report_deadlocks(turn)
    return turn.state.queue.get(waiter.id) or waiter


def leave(turn: Turn, waiters: list[Waiter]) -> None:
    for waiter in waiters:
        turn.do(Dequeue(waiter.id))
        turn.describe("unqueue", f"leaves the queue for {paths(waiter)}")


def grant(turn: Turn) -> None:
    waiting: list[Waiter] = []
    for waiter in turn.state.queue.all():
        if holders_blocking(turn.state, waiter.claims) or ahead(turn, waiter.claims, waiting):
            waiting.append(waiter)
            continue
        turn.do(Dequeue(waiter.id))
        if turn.lookups.is_gone(waiter.claims[0].worktree):
            continue
        for claim in waiter.claims:
            for old in turn.state.claims.on(claim.path):
                if old.held_by(waiter.agent):
                    holding.drop(turn, old, "released")
            turn.do(holding.Hold(holding.leased(turn, claim._replace(since=turn.now), claim.ttl)))
        tell(turn, waiter.agent, f"Your turn has come: you now hold {paths(waiter)}.")
    if len(waiting) > 1 or any(waiter.deadlocked for waiter in waiting):
        _report_deadlocks(turn)


def _report_deadlocks(turn: Turn) -> None:
    waiters = turn.state.queue.all()
    blockers = {
        waiter.id: {held.holder for held in holders_blocking(turn.state, waiter.claims)}
        | {first.agent for first in ahead(turn, waiter.claims, waiters[:place])}
        for place, waiter in enumerate(waiters)
    }
    waits_for: dict[str, set[str]] = {}
    for waiter in waiters:
        waits_for.setdefault(waiter.agent, set()).update(blockers[waiter.id])
    for waiter in waiters:
        circle = _reachable(waits_for, blockers[waiter.id])
        deadlocked = waiter.agent in circle
        if deadlocked != waiter.deadlocked:
            turn.do(Enqueue(waiter._replace(deadlocked=deadlocked)))
        if deadlocked and not waiter.deadlocked:
            others = text.listing(sorted(circle & waits_for.keys() - {waiter.agent}))
            tell(
                turn,
                waiter.agent,
                f"Deadlock: you wait for {paths(waiter)}, and {others} for you. "
                "One of you has to release a claim or leave the queue, with `ensemble release`.",
            )


def _reachable(edges: dict[str, set[str]], start: set[str]) -> set[str]:
    seen, todo = set(start), list(start)
    while todo:
        new = edges.get(todo.pop(), set()) - seen
        seen |= new
        todo += new
    return seen
