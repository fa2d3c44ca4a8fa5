"""The first-come queue. The event that frees a path also grants it to the next in line."""

from functools import cache
from itertools import takewhile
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


def of(state: State, name: str) -> list[Waiter]:
    return [waiter for waiter in state.queue.all() if waiter.agent.lower() == name.lower()]


def paths(waiter: Waiter) -> str:
    return text.listing([claim.path for claim in waiter.claims], 20)


def holders_blocking(state: State, wanted: tuple[Claim, ...]) -> list[Claim]:
    return list(dict.fromkeys(held for claim in wanted for held in state.claims.blocking(claim)))


def ahead_of_newcomer(turn: Turn, wanted: tuple[Claim, ...]) -> list[Waiter]:
    """Those who get any of `wanted` before the agent that asks now."""
    keys = {patterns.key(claim.path) for claim in wanted}

    def is_other(waiter: Waiter) -> bool:
        return waiter.agent != turn.agent or not keys <= {_key(c)[0] for c in waiter.claims}

    return _Line(turn).ahead(wanted, list(takewhile(is_other, turn.state.queue.all())))


def join(turn: Turn, wanted: tuple[Claim, ...]) -> Waiter:
    """Queue for `wanted`. Asking again keeps one's place."""
    for waiter in of(turn.state, turn.agent):
        if set(map(_key, wanted)) == set(map(_key, waiter.claims)):
            return waiter
    # A claim that is held already may go to somebody else meanwhile, and its id with it.
    wanted = tuple(claim._replace(id=turn.new_id("clm")) for claim in wanted)
    waiter = Waiter(turn.new_id("clm"), turn.agent, turn.now, wanted)
    turn.do(Enqueue(waiter))
    turn.describe("queue", f"queues for {paths(waiter)}", wanted[0].reason)
    _report_deadlocks(turn, _Line(turn))
    return turn.state.queue.get(waiter.id) or waiter


def leave(turn: Turn, waiters: list[Waiter]) -> None:
    for waiter in waiters:
        turn.do(Dequeue(waiter.id))
    if waiters:
        wanted = [claim.path for waiter in waiters for claim in waiter.claims]
        turn.describe("unqueue", f"leaves the queue for {text.listing(wanted, 20)}")


def drop_served(turn: Turn, name: str) -> None:
    """Take an agent out of the queue for what it has come to hold in another way."""
    for waiter in of(turn.state, name):
        if all(
            any(holding.includes(held, claim) for held in _own(turn.state, claim))
            for claim in waiter.claims
        ):
            turn.do(Dequeue(waiter.id))


def grant(turn: Turn) -> None:
    """Serve the waiters whose paths this write has freed.

    A merge or a removed worktree frees paths too, but is costly to look for. Each agent's first
    write in a minute does.
    """
    agent = turn.state.agents.get(turn.agent)
    if agent and agent.active[:16] < turn.now[:16] and not turn.event.subject:
        review(turn)
    elif _stirs_queue(turn):
        _serve(turn)


def review(turn: Turn) -> bool:
    """Let the finished claims that somebody waits for lapse, and serve whoever can be served."""
    if turn.arbiter and (waiters := turn.state.queue.all()):
        wanted = tuple(claim for waiter in waiters for claim in waiter.claims)
        holding.clear_finished(turn, holders_blocking(turn.state, wanted))
        _serve(turn)
    return _stirs_queue(turn)


class _Line:
    """Who is in whose way, for as long as no claim changes."""

    def __init__(self, turn: Turn) -> None:
        self.is_gone = cache(turn.lookups.is_gone)
        self.blockers = cache(lambda waiter: holders_blocking(turn.state, waiter.claims))

    def ahead(self, wanted: tuple[Claim, ...], waiters: list[Waiter]) -> list[Waiter]:
        """Those of `waiters` who go first. One who waits for this very agent does not: that
        would be a deadlock of the queue's own making."""
        return [
            waiter
            for waiter in waiters
            if any(mine.conflicts_with(theirs) for mine in wanted for theirs in waiter.claims)
            and not any(held.held_by(wanted[0].holder) for held in self.blockers(waiter))
            and not self.is_gone(waiter.claims[0].worktree)
        ]


def _serve(turn: Turn) -> None:
    line = _Line(turn)
    while _serve_next(turn, line):
        line = _Line(turn)
    _report_deadlocks(turn, line)


def _serve_next(turn: Turn, line: _Line) -> bool:
    waiters = turn.state.queue.all()
    for place, waiter in enumerate(waiters):
        if line.blockers(waiter) or line.ahead(waiter.claims, waiters[:place]):
            continue
        turn.do(Dequeue(waiter.id))
        if line.is_gone(waiter.claims[0].worktree):
            return True
        for claim in waiter.claims:
            for old in _own(turn.state, claim):
                holding.drop(turn, old, "released")
            turn.do(holding.Hold(holding.leased(turn, claim._replace(since=turn.now), claim.ttl)))
        drop_served(turn, waiter.agent)
        tell(turn, waiter.agent, f"Your turn has come: you now hold {paths(waiter)}.")
        return True
    return False


def _report_deadlocks(turn: Turn, line: _Line) -> None:
    waiters = turn.state.queue.all()
    blockers = {
        waiter.id: {held.holder for held in line.blockers(waiter)}
        | {first.agent for first in line.ahead(waiter.claims, waiters[:place])}
        for place, waiter in enumerate(waiters)
    }
    waits_for: dict[str, set[str]] = {}
    for waiter in waiters:
        waits_for.setdefault(waiter.agent, set()).update(blockers[waiter.id])
    for waiter in waiters:
        reached = _reachable(waits_for, blockers[waiter.id])
        deadlocked = waiter.agent in reached
        if deadlocked != waiter.deadlocked:
            turn.do(Enqueue(waiter._replace(deadlocked=deadlocked)))
        if deadlocked and not waiter.deadlocked:
            circle = {name for name in reached if waiter.agent in _reachable(waits_for, {name})}
            others = text.listing(sorted(circle - {waiter.agent}))
            tell(
                turn,
                waiter.agent,
                f"Deadlock: you wait for {paths(waiter)}, and {others} for you. "
                "One of you has to release a claim or leave the queue, with `ensemble release`.",
            )


def _stirs_queue(turn: Turn) -> bool:
    """Whether the steps so far changed the queue, or a claim on a path that somebody waits for."""
    if any(isinstance(done, Enqueue | Dequeue) for done in turn.steps):
        return True
    moved = [done.claim.path for done in turn.steps if isinstance(done, holding.Hold)]
    moved += [done.path for done in turn.steps if isinstance(done, holding.Drop)]
    return bool(moved) and any(
        patterns.overlap(path, False, claim.path, False)
        for waiter in turn.state.queue.all()
        for claim in waiter.claims
        for path in moved
    )


def _own(state: State, wanted: Claim) -> list[Claim]:
    return [held for held in state.claims.on(wanted.path) if held.held_by(wanted.holder)]


def _key(claim: Claim) -> tuple[str, str]:
    return patterns.key(claim.path), claim.mode


def _reachable(edges: dict[str, set[str]], start: set[str]) -> set[str]:
    seen, todo = set(start), list(start)
    while todo:
        new = edges.get(todo.pop(), set()) - seen
        seen |= new
        todo += new
    return seen
