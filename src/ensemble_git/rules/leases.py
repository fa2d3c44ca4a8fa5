"""Claims run for a term. There is no daemon: lapses and extensions ride on the next write."""

from typing import NamedTuple

from ensemble_git.errors import Conflict
from ensemble_git.rules import holding, layout, patterns, settings, text
from ensemble_git.rules.agents import Enrol
from ensemble_git.rules.events import Event, Overtaken, Step, step
from ensemble_git.rules.records import TOUCHED, Claim
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn
from ensemble_git.rules.values import Id, Line, Pattern, Time


@step
class Extend(NamedTuple):
    id: Id
    path: Pattern
    ttl: int = 0
    expires: Time = ""
    clock: Line = ""

    def apply(self, state: State, event: Event) -> None:
        claim = state.claims.get(self.path, self.id)
        if claim is None:
            raise Overtaken(f"the claim on {self.path} has ended")
        holding.store(state, claim._replace(ttl=self.ttl, expires=self.expires, clock=self.clock))

    def mentions(self) -> tuple[str, ...]:
        return (holding.path_key(self.path),)


@step
class Use(NamedTuple):
    """A claim was used on one more branch."""

    id: Id
    path: Pattern
    branch: Line

    def apply(self, state: State, event: Event) -> None:
        claim = state.claims.get(self.path, self.id)
        if claim and self.branch not in claim.branches:
            state.claims.put(claim._replace(branches=(*claim.branches, self.branch)))


def lapse(turn: Turn) -> None:
    state = turn.state
    if "" < state.due.claims <= turn.now:
        over = [c for c in state.claims.all() if state.has_lapsed(c, turn.now, turn.actor.clone)]
        holding.take_away(turn, over, "expired")


def extend(turn: Turn) -> None:
    """Any write shows that the holder is still at work, and on which branch."""
    if any(isinstance(done, Enrol) and done.branch for done in turn.steps):
        here = [c for c in turn.state.claims.of(turn.agent) if c.worktree == turn.actor.worktree]
        _use(turn, here, turn.actor.branch)
    agent = turn.state.agents.get(turn.agent)
    if agent and "" < agent.renew_at <= turn.now:
        due = [c for c in turn.state.claims.of(turn.agent) if "" < holding.half_term(c) <= turn.now]
        # Other clones cannot tell that a claim is finished, and it would block them for ever.
        for claim in holding.clear_finished(turn, due) if turn.lookups.is_shared() else due:
            _extend(turn, claim, claim.ttl)


def renew(turn: Turn, paths: list[str], ttl: str = "") -> list[Claim]:
    """Give the named claims, or all of one's own, a full term from now."""
    term = settings.term(ttl) if ttl else None
    named = dict.fromkeys(own(turn, path) for path in paths)
    claims = [c for c in named or turn.state.claims.of(turn.agent) if c.mode != TOUCHED]
    renewed = [_extend(turn, claim, claim.ttl if term is None else term) for claim in claims]
    if renewed != claims:
        turn.describe("renew", f"renews {text.listing([claim.path for claim in claims])}")
    return renewed


def use(turn: Turn, claims: list[Claim], branch: str = "") -> None:
    """Remember that the holder changed these claims' paths on a branch, by default this one."""
    branch = branch or turn.actor.branch
    if used := _use(turn, [claim for claim in claims if claim.held_by(turn.agent)], branch):
        turn.describe("use", f"works on {text.listing(used)} on branch {branch}")


def own(turn: Turn, path: str) -> Claim:
    """One's own claim on `path`, or an error that says what became of it."""
    for claim in turn.state.claims.on(path):
        if claim.held_by(turn.agent) and claim.mode != TOUCHED:
            return claim
    just_now = turn.event._replace(steps=tuple(turn.steps))
    why = ending(just_now, turn.agent, path) or ending(
        turn.lookups.last_loss(turn.agent, path), turn.agent, path
    )
    raise Conflict(
        f"{turn.agent} does not hold {path}" + (f": the claim {why}" if why else ""),
        "see your claims with `ensemble claims --mine`, or claim it anew",
    )


def ending(event: Event | None, holder: str, path: str) -> str:
    """How `event` ended this holder's claim on `path`, if it did."""
    for drop in event.steps_of(holding.Drop) if event else ():
        if drop.holder.lower() == holder.lower() and patterns.key(drop.path) == patterns.key(path):
            assert event is not None
            return f"{holding.ENDINGS[drop.why].format(agent=event.agent)} ({event.time})"
    return ""


def is_stale(turn: Turn) -> bool:
    """Whether the agent's renewal time has passed, which sends its hooks down the slow path."""
    agent = turn.state.agents.get(turn.agent)
    return turn.arbiter and agent is not None and "" < agent.renew_at <= turn.now


def reschedule(state: State, event: Event) -> None:
    """Both times are only lowered as claims come, and made exact again once they have passed."""
    due = state.due
    if "" < due.claims <= event.time:
        earliest = min(filter(None, (claim.expires for claim in state.claims.all())), default="")
        state.save(layout.DUE, due._replace(claims=earliest))
    agent = state.agents.get(event.agent)
    if agent and "" < agent.renew_at <= event.time:
        halves = filter(None, map(holding.half_term, state.claims.of(agent.name)))
        state.agents.put(agent._replace(renew_at=min(halves, default="")))


def upkeep_sentence(steps: list[Step]) -> str:
    lapsed = [done.path for done in steps if isinstance(done, holding.Drop)]
    granted = [done.claim.path for done in steps if isinstance(done, holding.Hold)]
    extended = [done.path for done in steps if isinstance(done, Extend | Use)]
    if lapsed:
        return f"sees the claim on {text.listing(lapsed)} lapse"
    if granted:
        return f"sees the queue for {text.listing(granted)} move on"
    return f"keeps {text.listing(extended)}" if extended else "checks leases and deadlines"


def _extend(turn: Turn, claim: Claim, ttl: int) -> Claim:
    renewed = holding.leased(turn, claim, ttl)
    if renewed != claim:
        turn.do(Extend(claim.id, claim.path, ttl, renewed.expires, renewed.clock))
    return renewed


def _use(turn: Turn, claims: list[Claim], branch: str) -> list[str]:
    new = [claim for claim in dict.fromkeys(claims) if branch and branch not in claim.branches]
    for claim in new:
        turn.do(Use(claim.id, claim.path, branch))
    return [claim.path for claim in new]
