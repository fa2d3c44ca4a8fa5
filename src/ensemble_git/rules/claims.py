"""Claiming, releasing and transferring paths."""

from collections.abc import Callable, Sequence
from shlex import join as shell_words
from typing import NamedTuple

from ensemble_git.errors import Conflict, InvalidInput
from ensemble_git.rules import agents, holding, leases, patterns, queues, settings, text, values
from ensemble_git.rules.delivery import tell
from ensemble_git.rules.records import EXCLUSIVE, SHARED, TOUCHED, Claim, Waiter
from ensemble_git.rules.turn import Turn, check_text


class Target(NamedTuple):
    """A path as the ledger spells it: from the top of the worktree."""

    path: str
    files_only: bool = False


class Claimed(NamedTuple):
    """Either the claims that are now held, or the place in the queue."""

    claims: tuple[Claim, ...]
    time: str
    waiter: Waiter | None = None
    displaced: tuple[Claim, ...] = ()


class Released(NamedTuple):
    claims: tuple[Claim, ...]
    time: str
    left: tuple[Waiter, ...] = ()


def claim(
    turn: Turn,
    targets: list[Target],
    *,
    reason: str = "",
    mode: str = EXCLUSIVE,
    ttl: str = "",
    force: bool = False,
    queue: bool = False,
    automatic: bool = False,
    allow_secret: bool = False,
    refuse_deadlock: bool = False,
    typed: Sequence[str] = (),
    options: Sequence[str] = (),
) -> Claimed:
    """Take all of `targets`, or none. A hint repeats them as they were `typed`, with `options`."""
    check_text(reason, "reason", allow_secret, required=False, limit=text.REASON_LIMIT)
    pairs = [_draft(turn, target, reason, mode, ttl, automatic) for target in _distinct(targets)]
    wanted = tuple(new for old, new in pairs)
    gained = tuple(new for old, new in pairs if old is None or not holding.includes(old, new))
    in_the_way = queues.holders_blocking(turn.state, wanted)
    blockers = holding.clear_finished(turn, in_the_way)
    first = [] if force or mode == TOUCHED else queues.ahead_of_newcomer(turn, gained)
    if first or (blockers and not force):
        if not queue:
            refusal = _refusal(turn, wanted, blockers, first, typed, options)
            if first and blockers != in_the_way:
                refusal.details["queue_due"] = True
            raise refusal
        waiter = queues.join(turn, wanted)
        if waiter.deadlocked and refuse_deadlock:
            raise Conflict(
                f"deadlock: whoever holds {queues.paths(waiter)} waits for your claims",
                "see them with `ensemble claims --mine`, and release one",
            )
        return Claimed((), turn.now, waiter)
    holding.take_away(turn, blockers, "forced")
    held = tuple(_with_previous(new, blockers) for new in wanted)
    changed = [new for (old, _), new in zip(pairs, held, strict=True) if old != new]
    for new in changed:
        turn.do(holding.Hold(new))
    if changed:
        _describe(turn, changed, blockers, is_update=not gained)
        queues.drop_served(turn, turn.agent)
    return Claimed(held, turn.now, None, tuple(blockers))


def release(
    turn: Turn,
    paths: list[str] | None,
    unmerged: Callable[[list[Claim]], str],
    force: bool = False,
) -> Released:
    """Give up claims and places in the queue: on `paths`, or with None all of one's own.

    `unmerged` describes the work that is left on their branches, for the event's body.
    """
    mine, theirs = turn.state.claims.of(turn.agent) if paths is None else [], []
    keys = {patterns.key(path): path for path in paths or ()}
    waiters = [
        waiter
        for waiter in queues.of(turn.state, turn.agent)
        if paths is None or any(patterns.key(claim.path) in keys for claim in waiter.claims)
    ]
    queued = {patterns.key(claim.path) for waiter in waiters for claim in waiter.claims}
    for key, path in keys.items():
        found = turn.state.claims.on(path)
        own = [held for held in found if held.held_by(turn.agent)]
        mine += own
        if not own and (force or key not in queued):
            theirs += [held for held in found if force or held.mode == EXCLUSIVE]
    if theirs and not force:
        raise Conflict(
            f"{theirs[0].path} is claimed by {theirs[0].holder}, not by {turn.agent}",
            f'ask for it with `ensemble send {theirs[0].holder} "..."`'
            if holding.may_ask(turn.state, turn.agent, theirs[0].holder)
            else "to get it next, claim it with --queue",
            path=theirs[0].path,
            holder=theirs[0].holder,
        )
    queues.leave(turn, waiters)
    for held in mine:
        holding.drop(turn, held, "released")
    holding.take_away(turn, theirs, "forced")
    if mine or theirs:
        names = [held.path for held in mine] + [f"{c.holder}'s {c.path}" for c in theirs]
        turn.describe("release", f"releases {text.listing(names)}")
        turn.event = turn.event._replace(body=unmerged([c for c in mine if c.mode != TOUCHED]))
    _warn_still_held(turn, [keys[key] for key in keys if key not in queued], mine + theirs)
    return Released((*mine, *theirs), turn.now, tuple(waiters))


def release_finished(turn: Turn, finished: list[Claim]) -> Released:
    """End the claims whose work has landed, unless they have changed since that was found."""
    current = [held for held in finished if turn.state.claims.get(held.path, held.id) == held]
    holding.take_away(turn, current, "landed")
    if current:
        turn.describe("release", f"releases merged {text.listing([c.path for c in current])}")
    return Released(tuple(current), turn.now)


def transfer(turn: Turn, paths: list[str], to: str) -> Claimed:
    moved = hand_over(turn, list(dict.fromkeys(leases.own(turn, path) for path in paths)), to)
    names = text.listing([held.path for held in moved], 20)
    tell(turn, moved[0].holder, f"{turn.agent} transferred {names} to you.")
    turn.describe("transfer", f"transfers {names} to {moved[0].holder}")
    return Claimed(tuple(moved), turn.now)


def hand_over(turn: Turn, claims: list[Claim], to: str) -> list[Claim]:
    """Change the holder within one event, so that there is no gap for a third agent."""
    if not claims or claims[0].held_by(to):
        raise InvalidInput("there is nothing to transfer", "name your claims, and another agent")
    warnings = len(turn.warnings)
    receiver = turn.state.agents.get(agents.ensure(turn, to))
    assert receiver is not None
    if len(turn.warnings) > warnings:
        turn.warnings.append(f"if that name is a slip, `ensemble retire {to}` frees the claims")
    for held in claims:
        holding.drop(turn, held, "transferred")
    moved = []
    for held in claims:
        new = holding.leased(turn, held, held.ttl)._replace(
            holder=receiver.name,
            since=turn.now,
            branches=_with_branch(held.branches, receiver.branch),
            worktree=receiver.token.partition(":")[0],
            base="",
            automatic=False,
            previous_holder=held.holder,
            previous_since=held.since,
        )
        twins = [twin for twin in turn.state.claims.on(held.path) if twin.held_by(to)]
        for kept in turn.state.claims.blocking(new):
            raise Conflict(
                f"{held.path} cannot go to {to} while {kept.holder} holds {kept.path}",
                "transfer both in one command, or release the other first",
            )
        for twin in twins:
            holding.drop(turn, twin, "released")
        turn.do(holding.Hold(new))
        moved.append(new)
    queues.drop_served(turn, to)
    return moved


def check_count(paths: int) -> None:
    if paths > values.PATHS_LIMIT:
        raise InvalidInput(
            f"{paths:,} paths are over the limit of {values.PATHS_LIMIT:,} at once",
            "claim a directory or a glob instead of each file; to release, there is --all",
        )


def _distinct(targets: list[Target]) -> list[Target]:
    if not targets:
        raise InvalidInput("there is no path to claim", "name a file, directory or glob")
    for target in targets:
        values.check_pattern(target.path)
    return list({patterns.key(target.path): target for target in targets}.values())


def _draft(
    turn: Turn, target: Target, reason: str, mode: str, ttl: str, automatic: bool
) -> tuple[Claim | None, Claim]:
    """The agent's present claim on the target, and what it is to become."""
    config, actor = turn.state.settings, turn.actor
    old = next((c for c in turn.state.claims.on(target.path) if c.held_by(turn.agent)), None)
    new = old or Claim(turn.new_id("clm"), target.path, turn.agent, turn.now)
    if is_new := old is None or _starts_afresh(turn, old):
        new = new._replace(since=turn.now, base=actor.head, worktree=actor.worktree, branches=())
    one_file = target.files_only and not patterns.is_glob(target.path)
    new = new._replace(
        mode=mode,
        files_only=target.files_only and (old is None or old.files_only),
        exempt=old.exempt if old else one_file and config.is_unguarded(target.path),
        automatic=automatic,
        reason=reason or new.reason,
        branches=_with_branch(new.branches, actor.branch),
    )
    if ttl or old is None or old.mode == TOUCHED:
        new = holding.leased(turn, new, settings.term(ttl or config.lease))
    elif is_new or old.mode != mode:
        new = holding.leased(turn, new, old.ttl)
    return old, new


def _starts_afresh(turn: Turn, old: Claim) -> bool:
    """Claimed again, a finished claim is for new work, and must not give way to the next asker."""
    moved_on = (old.base, old.worktree) != (turn.actor.head, turn.actor.worktree)
    return old.mode == TOUCHED or (moved_on and bool(turn.lookups.why_finished(old)))


def _with_branch(branches: tuple[str, ...], branch: str) -> tuple[str, ...]:
    return (*branches, branch) if branch and branch not in branches else branches


def _with_previous(new: Claim, displaced: list[Claim]) -> Claim:
    for old in displaced:
        if new.conflicts_with(old):
            return new._replace(previous_holder=old.holder, previous_since=old.since)
    return new


def _describe(turn: Turn, changed: list[Claim], displaced: list[Claim], is_update: bool) -> None:
    names, first = text.listing([new.path for new in changed]), changed[0]
    if first.mode == TOUCHED:
        turn.describe("touch", f"edits {names}")
    elif displaced:
        losers = text.listing(sorted({old.holder for old in displaced}))
        turn.describe("claim_update", f"takes {names} from {losers}", first.reason)
    else:
        verb = "claims" if first.mode == EXCLUSIVE else "shares"
        turn.describe("claim_update" if is_update else "claim", f"{verb} {names}", first.reason)


def _refusal(
    turn: Turn,
    wanted: tuple[Claim, ...],
    blockers: list[Claim],
    first: list[Waiter],
    typed: Sequence[str],
    options: Sequence[str],
) -> Conflict:
    others = blockers or list(first[0].claims)
    mine, other = next((a, b) for a in wanted for b in others if a.conflicts_with(b))
    common = mine.overlap(other)
    stands = "is claimed by" if blockers else "is queued for by"
    message = f"{mine.path} {stands} {other.holder} ({holding.context(other, turn.now)})"
    if common != mine.path:
        message += f"; both cover {common}"
    if len(blockers) > 1:
        rest = [f"{held.holder}'s {held.path}" for held in blockers if held != other]
        message += f"; also in the way: {text.listing(rest)}"
    spelled = list(typed or [new.path for new in wanted]) if len(wanted) <= 3 else ["PATH..."]
    spelled += ["--shared"] * (mine.mode == SHARED)
    how = f"with `ensemble claim {shell_words([*spelled, *options])} --queue`"
    if any(word != text.excerpt(word, 100) or "`" in word for word in options):
        how = "by adding --queue"
    ask = f', or ask with `ensemble send {other.holder} "..."`'
    return Conflict(
        message,
        f"join the queue {how}" + ask * holding.may_ask(turn.state, turn.agent, other.holder),
        path=common,
        holder=other.holder,
        claim=other.path,
    )


def _warn_still_held(turn: Turn, paths: list[str], released: list[Claim]) -> None:
    done = {patterns.key(held.path) for held in released}
    for path in paths:
        if patterns.key(path) not in done:
            probe = Claim("", path, turn.agent, turn.now, files_only=patterns.looks_like_file(path))
            near = [c for c in turn.state.claims.near(path) if c.overlap(probe)]
            names = text.listing([f"{held.holder}'s {held.path}" for held in near])
            rest = f"; it overlaps {names}, which stays" if near else ""
            turn.warnings.append(f"{turn.agent} had no claim on exactly {path}{rest}")
