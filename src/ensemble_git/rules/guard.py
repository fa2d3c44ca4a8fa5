"""Which claims cover a changed path. The CLI, hooks, MCP and CI all get their verdict here."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from ensemble_git.rules import holding, patterns, text
from ensemble_git.rules.records import EXCLUSIVE, TOUCHED, Claim
from ensemble_git.rules.state import State

# For more paths than this, reading every claim is cheaper than looking each path up.
_MOST_LOOKUPS = 3000


class Hit(NamedTuple):
    path: str
    claim: Claim

    def sentence(self, now: str) -> str:
        verbs = {EXCLUSIVE: "is claimed by", TOUCHED: "was edited by"}
        path, verb = text.one_line(self.path), verbs.get(self.claim.mode, "is shared by")
        return f"{path} {verb} {self.claim.holder} ({holding.context(self.claim, now)})"


class Verdict(NamedTuple):
    checked: int
    blocked: tuple[Hit, ...] = ()  # others' exclusive claims
    warned: tuple[Hit, ...] = ()  # others' shared claims and touches
    own: tuple[Hit, ...] = ()
    unclaimed: tuple[str, ...] = ()  # guarded paths that no real claim covers
    # For the hint, about the first claim in the way:
    may_ask: bool = True
    is_on_own_branch: bool = False
    is_merging: bool = False

    @property
    def clear(self) -> bool:
        return not self.blocked and not self.unclaimed

    def without(self, passes: Callable[[Hit], bool]) -> "Verdict":
        return self._replace(
            blocked=tuple(hit for hit in self.blocked if not passes(hit)),
            warned=tuple(hit for hit in self.warned if not passes(hit)),
        )


def judge(
    state: State, paths: Iterable[str], is_own: Callable[[Claim], bool], now: str, clone: str
) -> Verdict:
    """Sort the claims on files, in whose names `*` and `?` are ordinary characters."""
    config, distinct = state.settings, list(dict.fromkeys(paths))
    by_anchor: dict[str, list[Claim]] = {}
    reads_all = len(distinct) > _MOST_LOOKUPS
    for claim in state.claims.all() if reads_all else ():
        by_anchor.setdefault(patterns.anchor(claim.path), []).append(claim)

    @cache
    def filed(anchor: str) -> list[tuple[str, Claim]]:
        found = by_anchor.get(anchor, ()) if reads_all else state.claims.anchored(anchor)
        live = (claim for claim in found if not state.has_lapsed(claim, now, clone))
        return [(_longest_literal(claim.path, anchor), claim) for claim in live]

    @cache
    def above(directory: str) -> list[tuple[str, Claim]]:
        return [entry for anchor in patterns.anchors_above(directory) for entry in filed(anchor)]

    hits, unclaimed = [], []
    for path in distinct:
        folded = patterns.fold(path)
        covering = [
            claim
            for literal, claim in above(folded.rpartition("/")[0]) + filed(folded)
            if literal in folded and patterns.covers(claim.path, claim.files_only, folded)
        ]
        if config.is_unguarded(path):
            covering = [c for c in covering if patterns.key(c.path) == folded and not c.automatic]
        elif all(claim.mode == TOUCHED for claim in covering):
            unclaimed.append(path)
        hits += [Hit(path, claim) for claim in covering]
    return sort(len(distinct), hits, is_own)._replace(unclaimed=tuple(unclaimed))


def inside(state: State, submodule: str, now: str, clone: str) -> list[Hit]:
    """Moving a submodule to another commit may change any file in it."""
    below = patterns.fold(submodule) + "/"
    found = (c for c in state.claims.near(below) if patterns.fold(c.path).startswith(below))
    return [Hit(submodule, claim) for claim in found if not state.has_lapsed(claim, now, clone)]


def overlapping(state: State, probe: Claim, now: str, clone: str) -> list[Hit]:
    """The live claims that share a path with a directory or glob."""
    live = (c for c in state.claims.near(probe.path) if not state.has_lapsed(c, now, clone))
    return [Hit(common, claim) for claim in live if (common := probe.overlap(claim))]


def on_worktree(state: State, name: str, now: str, clone: str) -> list[Hit]:
    """The claims on a worktree of this clone. Other clones have worktrees of the same names."""
    live = (c for c in state.claims.on(f"worktree:{name}") if not state.has_lapsed(c, now, clone))
    return [Hit(c.path, c) for c in live if c.clone in ("", clone)]


def sort(checked: int, hits: list[Hit], is_own: Callable[[Claim], bool]) -> Verdict:
    blocked, warned, own = list[Hit](), list[Hit](), list[Hit]()
    for hit in hits:
        theirs = blocked if hit.claim.mode == EXCLUSIVE else warned
        (own if is_own(hit.claim) else theirs).append(hit)
    return Verdict(checked, tuple(blocked), tuple(warned), tuple(own))


def under(mode: str, verdict: Verdict) -> Verdict:
    """What a hook makes of a verdict when the setting `guard` is `mode`."""
    if mode == "block":
        return verdict
    warned = (*verdict.blocked, *verdict.warned) if mode == "warn" else ()
    return verdict._replace(blocked=(), warned=warned)


def combine(*verdicts: Verdict) -> Verdict:
    return Verdict(
        sum(verdict.checked for verdict in verdicts),
        tuple(dict.fromkeys(hit for verdict in verdicts for hit in verdict.blocked)),
        tuple(dict.fromkeys(hit for verdict in verdicts for hit in verdict.warned)),
        tuple(dict.fromkeys(hit for verdict in verdicts for hit in verdict.own)),
        tuple(dict.fromkeys(path for verdict in verdicts for path in verdict.unclaimed)),
    )


def _longest_literal(pattern: str, anchor: str) -> str:
    """Text that every covered path contains: a substring test spares most of the matching."""
    rest = patterns.key(pattern)[len(anchor) :]
    return max(rest.replace("?", "*").replace("/", "*").split("*"), key=len)
