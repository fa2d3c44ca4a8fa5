"""The steps by which claims begin and end. They hold the one rule: no two claims conflict."""

from typing import Annotated, NamedTuple

from ensemble_git.rules import patterns, text, times
from ensemble_git.rules.delivery import tell
from ensemble_git.rules.events import Event, Overtaken, step
from ensemble_git.rules.records import EXCLUSIVE, TOUCHED, Claim
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn
from ensemble_git.rules.values import Id, Name, Pattern, Time, one_of

ENDINGS = {
    "released": "was released",
    "transferred": "was transferred",
    "retired": "was released on retirement",
    "forced": "was taken away by {agent}",
    "expired": "lapsed at the end of its lease",
    "landed": "lapsed because its work has landed",
    "vanished": "lapsed because its worktree is gone",
    "merged": "gave way to a claim in the shared ledger",
}


def path_key(path: str) -> str:
    return anchor_key(patterns.anchor(path))


def anchor_key(anchor: str) -> str:
    return f"path:{anchor}/"


@step
class Hold(NamedTuple):
    """Add a claim, or replace the one with its id."""

    claim: Claim

    def apply(self, state: State, event: Event) -> None:
        for other in state.claims.blocking(self.claim):
            raise Overtaken(f"{other.holder} holds {other.path}")
        if old := state.claims.get(self.claim.path, self.claim.id):
            state.claims.remove(old)
        store(state, self.claim)

    def mentions(self) -> tuple[str, ...]:
        return (path_key(self.claim.path),)


@step
class Drop(NamedTuple):
    id: Id
    path: Pattern
    holder: Name
    since: Time
    why: Annotated[str, one_of("ending", *ENDINGS)]

    def apply(self, state: State, event: Event) -> None:
        claim = state.claims.get(self.path, self.id)
        if claim is None or not claim.held_by(self.holder):
            raise Overtaken(f"{self.holder} no longer holds {self.path}")
        state.claims.remove(claim)

    def mentions(self) -> tuple[str, ...]:
        return (path_key(self.path),)


def store(state: State, claim: Claim) -> None:
    state.claims.put(claim)
    holder, half = state.agents.get(claim.holder), half_term(claim)
    if holder and half and not "" < holder.renew_at <= half:
        state.agents.put(holder._replace(renew_at=half))


def includes(held: Claim, wanted: Claim) -> bool:
    """Whether a claim on the same path gives all that `wanted` would."""
    return held.mode in (EXCLUSIVE, wanted.mode) and held.files_only <= wanted.files_only


def half_term(claim: Claim) -> str:
    """When a write by the holder starts to extend the lease. A touch just runs out."""
    leased = claim.expires and claim.mode != TOUCHED
    return times.later(claim.expires, -claim.ttl / 2) if leased else ""


def leased(turn: Turn, claim: Claim, ttl: int) -> Claim:
    """`claim` with a full term from now."""
    if not ttl:
        return claim._replace(ttl=0, expires="", clock="")
    return claim._replace(ttl=ttl, expires=times.later(turn.now, ttl), clock=turn.actor.clone)


def drop(turn: Turn, claim: Claim, why: str) -> None:
    turn.do(Drop(claim.id, claim.path, claim.holder, claim.since, why))


def take_away(turn: Turn, claims: list[Claim], why: str) -> None:
    """End claims that their holders did not give up, with one message for each holder."""
    lost: dict[str, list[str]] = {}
    for claim in claims:
        drop(turn, claim, why)
        if claim.mode != TOUCHED:
            lost.setdefault(claim.holder, []).append(claim.path)
    for holder, paths in lost.items():
        ending = ENDINGS[why].format(agent=turn.agent)
        tell(turn, holder, f"Your claim on {text.listing(paths, 20)} {ending}.")


def clear_finished(turn: Turn, claims: list[Claim]) -> list[Claim]:
    """Let the finished ones lapse. Returns those that stand."""
    verdicts = {claim: turn.lookups.why_finished(claim) for claim in claims}
    for why in sorted(set(verdicts.values()) - {""}):
        take_away(turn, [claim for claim in verdicts if verdicts[claim] == why], why)
    return [claim for claim in verdicts if not verdicts[claim]]


def may_ask(state: State, asker: str, holder: str) -> bool:
    """Whether the setting `free_text` lets one write to the other, so that a hint may say so."""
    both = filter(None, map(state.agents.get, (asker, holder)))
    return state.settings.free_text == "all" or any(agent.role == "human" for agent in both)


def context(claim: Claim, now: str) -> str:
    """`src/auth/, 12 min ago, on branch fix-login`: none of it is free text."""
    branch = f", on branch {claim.branches[-1]}" if claim.branches else ""
    return f"{claim.path}, {times.relative(claim.since, now)}{branch}"
