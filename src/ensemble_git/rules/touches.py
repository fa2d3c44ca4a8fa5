"""What an agent's first edit of a file does, under the setting `auto_claim`."""

from ensemble_git.errors import InvalidInput
from ensemble_git.rules import claims, guard, patterns, settings, values
from ensemble_git.rules.claims import Target
from ensemble_git.rules.records import EXCLUSIVE, SHARED, TOUCHED, Claim
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn


def needed(state: State, agent: str, files: list[str], now: str, clone: str) -> dict[str, str]:
    """The mode of claim that each file still lacks."""
    config = state.settings
    if config.auto_claim == "off":
        return {}
    files = [path for path in files if _is_file(path) and not config.is_unguarded(path)]
    verdict = guard.judge(state, files, lambda claim: claim.held_by(agent), now, clone)
    # Guards only warn about a shared path, so an edit of one must not be refused here.
    shared = {hit.path for hit in verdict.warned if hit.claim.mode == SHARED}
    strong = EXCLUSIVE if config.auto_claim == "exclusive" else TOUCHED
    modes = {path: TOUCHED if path in shared else strong for path in files}
    for path, claim in verdict.own:
        if claim.mode != TOUCHED or modes.get(path) == TOUCHED:
            modes.pop(path, None)
    return modes


def touch(turn: Turn, files: list[str]) -> tuple[Claim, ...]:
    modes = needed(turn.state, turn.agent, files, turn.now, turn.actor.clone)
    lease = turn.state.settings.lease
    made: list[Claim] = []
    for mode in (TOUCHED, EXCLUSIVE):
        # Nobody thinks of releasing a touch, so it runs out even where claims do not.
        ttl = settings.Settings().lease if mode == TOUCHED and not settings.term(lease) else lease
        if targets := [Target(path, True) for path in modes if modes[path] == mode]:
            made += claims.claim(turn, targets, mode=mode, ttl=ttl, automatic=True).claims
    return tuple(made)


def _is_file(path: str) -> bool:
    """One that a claim can name alone: as a claim, `*` and `?` would cover other files too."""
    try:
        values.check_pattern(path)
    except InvalidInput:
        return False
    return not (
        path.endswith("/") or path.startswith(patterns.NAMESPACES) or patterns.is_glob(path)
    )
