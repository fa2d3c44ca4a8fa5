"""Claims: taking, keeping, giving up and explaining them."""

import contextlib
import os
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ensemble_git.errors import Conflict, InvalidInput, UsageError
from ensemble_git.ledger.base import Base, StrPath
from ensemble_git.ledger.pages import Page, latest
from ensemble_git.project import identity
from ensemble_git.project.paths import with_link
from ensemble_git.rules import claims, guard, holding, layout, leases, patterns, queues, values
from ensemble_git.rules.claims import Claimed, Released, Target
from ensemble_git.rules.events import Event, Step
from ensemble_git.rules.records import EXCLUSIVE, SHARED, TOUCHED, Claim, Waiter
from ensemble_git.store import listing

if TYPE_CHECKING:
    from ensemble_git.project.base_branch import BaseBranch

_MOST_SLIPS = 5


class Story(NamedTuple):
    """Who holds a path, who waits for it, and the events about it, oldest first."""

    path: str
    held: list[Claim]
    waiting: list[Waiter]
    events: Page[Event]


class Claims(Base):
    def claim(
        self,
        *paths: StrPath,
        reason: str = "",
        shared: bool = False,
        ttl: str = "",
        force: bool = False,
        queue: bool = False,
        allow_secret: bool = False,
        refuse_deadlock: bool = False,
    ) -> Claimed:
        """Take all of `paths` or none. When they are held: raise Conflict, or join the `queue`.

        With `refuse_deadlock`, a place in the queue that could never be served is a Conflict too.
        """
        if force and queue:
            raise UsageError("a claim cannot both force and queue", "choose one of them")
        targets = self._targets(paths)
        self._check_slips(paths)
        given = {"--ttl": ttl, "--reason": reason, "--agent": self._named}
        operation = partial(
            claims.claim,
            targets=targets,
            reason=reason,
            mode=SHARED if shared else EXCLUSIVE,
            ttl=ttl,
            force=force,
            queue=queue,
            allow_secret=allow_secret,
            refuse_deadlock=refuse_deadlock,
            typed=[os.fspath(path) for path in paths],
            options=[word for pair in given.items() if pair[1] for word in pair],
        )
        try:
            claimed = self._write(operation)
        except Conflict as refusal:
            # A refusal records nothing, but this one came upon a waiter whose turn has come.
            if refusal.details.pop("queue_due", False):
                self.tick()
            raise
        self._after_claim(claimed)
        return claimed

    def touch(self, *paths: StrPath) -> tuple[Claim, ...]:
        """Record that this agent edits these files, as the setting `auto_claim` asks.

        Returns the claims that it made. Under `exclusive` it raises Conflict as `claim` does.
        """
        from ensemble_git.rules import touches

        files = []
        for path in paths:
            with contextlib.suppress(InvalidInput):  # an edit elsewhere is not the ledger's affair
                files.append(self.target(path).path)
        state, clone = self.state(), identity.clone_token(self.here)
        if not touches.needed(state, self._identify(state).name, files, self.now(), clone):
            return ()
        return self._write(lambda turn: touches.touch(turn, files))

    def release(self, *paths: StrPath, force: bool = False) -> Released:
        """Give up the claims on exactly these paths, and any place in the queue for them."""
        spelled = self._held(paths)
        return self._write(lambda turn: claims.release(turn, spelled, self._left_unmerged, force))

    def release_all(self) -> Released:
        return self._write(lambda turn: claims.release(turn, None, self._left_unmerged))

    def renew(self, *paths: StrPath, ttl: str = "") -> list[Claim]:
        """Start a full term for these claims, or for all of one's own."""
        spelled = self._held(paths)
        return self._write(lambda turn: leases.renew(turn, spelled, ttl))

    def transfer(self, *paths: StrPath, to: str) -> Claimed:
        spelled = self._held(paths)
        return self._write(lambda turn: claims.transfer(turn, spelled, to))

    def tick(self) -> None:
        """Record what time alone has brought about, and serve waiters whose turn has come."""
        if bool(self.queue()) and self._rehearse(queues.review):
            self._write(queues.review)
        super().tick()

    def claims(self, *, holder: str = "", limit: int = 0, touches: bool = False) -> Page[Claim]:
        """Live claims, by path. `touches` adds the files that agents have only edited."""
        state, now, clone = self.state(), self.now(), identity.clone_token(self.here)
        files = state.files.search(layout.CLAIMS, f"@{layout.owner(holder)}@" if holder else "")
        files = [path for path in files if touches or not path.endswith(layout.TOUCH_SUFFIX)]
        if "" < state.due.claims <= now:
            pairs = zip(files, listing.claims(self.store.local, state, files), strict=True)
            files = [path for path, claim in pairs if not state.has_lapsed(claim, now, clone)]
        if limit:
            files.sort(key=lambda path: path.rpartition("/")[2])
        found = listing.claims(self.store.local, state, files[: limit or None])
        return Page(sorted(found, key=lambda claim: claim.path.lower()), len(files) - len(found))

    def queue(self) -> list[Waiter]:
        """Who waits for what, first come first."""
        return self.state().queue.all()

    def why(self, path: StrPath, *, limit: int = 20) -> Story:
        state, now, clone = self.state(), self.now(), identity.clone_token(self.here)
        probes = self._probes(path)
        self._check_slips((path,))
        held = [hit.claim for p in probes for hit in guard.overlapping(state, p, now, clone)]
        held.sort(key=lambda claim: claim.path.lower())
        waiting = [
            w for w in state.queue.all() if any(p.overlap(c) for p in probes for c in w.claims)
        ]
        events = self._history().events(path_keys(probes[0].path))
        changes = (e for e in events if any(_changes_hands(s, p) for s in e.steps for p in probes))
        return Story(probes[0].path, held, waiting, latest(changes, limit))

    def _after_claim(self, claimed: Claimed) -> None:
        """Remarks on a claim that has been granted."""

    def _left_unmerged(self, released: list[Claim]) -> str:
        """Only a shared ledger is read where this clone's reflogs are not."""
        if not (self.remote and released):
            return ""
        from ensemble_git.project import fingerprints

        return fingerprints.record(self.here, self._base_branch(), released)

    def _base_branch(self) -> "BaseBranch":
        from ensemble_git.project import base_branch

        return base_branch.find(self.here, self.state().settings.base_branch)

    def _targets(self, paths: tuple[StrPath, ...]) -> list[Target]:
        claims.check_count(len(paths))
        return [target for path in paths for target in self._with_link(path)]

    def _with_link(self, path: StrPath) -> list[Target]:
        return with_link(self.here, self.directory, os.fspath(path))

    def _held(self, paths: tuple[StrPath, ...]) -> list[str]:
        claims.check_count(len(paths))
        return [spelled for path in paths for spelled in self._claimed_as(path)]

    def _claimed_as(self, path: StrPath) -> list[str]:
        """Of a link and its target, only one may have been claimed."""
        spellings = [target.path for target in self._with_link(path)]
        if len(spellings) == 1:
            return spellings
        state, me = self.state(), self.whoami().name
        found = [claim for spelled in spellings for claim in state.claims.on(spelled)]
        own = [claim for claim in found if claim.held_by(me)]
        return list(dict.fromkeys(claim.path for claim in own or found)) or spellings

    def _check_slips(self, paths: tuple[StrPath, ...]) -> None:
        absent = [p for p in paths if not os.path.lexists(os.path.join(self.directory, p))]
        if absent:
            from ensemble_git.project import slips

            is_alone = len(paths) == 1
            found = (
                slips.remark(self.here, self.directory, os.fspath(p), is_alone) for p in absent
            )
            for remark in list(filter(None, found))[:_MOST_SLIPS]:
                self.warn(remark)

    def _asked_about(self, path: StrPath) -> list[Target]:
        """In a question, the top of a worktree stands for every file too. The widest is first."""
        target, *link = self._with_link(path)
        is_top = target.path.startswith("worktree:")
        is_named = os.fspath(path).lower().startswith("worktree:")
        return [Target("**"), target] if is_top and not is_named else [target, *link]

    def _probes(self, path: StrPath) -> list[Claim]:
        return list(map(self._probe, self._asked_about(path)))

    def _probe(self, target: Target) -> Claim:
        """A claim that nobody holds, to ask what it would overlap."""
        values.check_pattern(target.path)
        one_file = target.files_only and not patterns.is_glob(target.path)
        exempt = one_file and self.state().settings.is_unguarded(target.path)
        return Claim("", target.path, "", self.now(), files_only=target.files_only, exempt=exempt)


def path_keys(path: str) -> list[str]:
    """The index keys of all claims that can overlap `path`."""
    anchor = patterns.anchor(path)
    below = f"{holding.anchor_key(anchor)}*" if anchor else "path:*"
    return [*map(holding.anchor_key, patterns.anchors_above(anchor)), below]


def concerns(event: Event, probe: Claim) -> bool:
    """Whether the event is about a claim that overlaps `probe`."""
    found = [hold.claim for hold in event.steps_of(holding.Hold)]
    found += [claim for entry in event.steps_of(queues.Enqueue) for claim in entry.waiter.claims]
    named = [s.path for s in event.steps if isinstance(s, holding.Drop | leases.Extend)]
    found += [_named(probe, path) for path in named]
    return any(map(probe.overlap, found))


def _changes_hands(step: Step, probe: Claim) -> bool:
    if isinstance(step, holding.Hold):
        return step.claim.mode != TOUCHED and probe.overlap(step.claim) is not None
    return isinstance(step, holding.Drop) and probe.overlap(_named(probe, step.path)) is not None


def _named(probe: Claim, path: str) -> Claim:
    """A step that ends or extends a claim names only its path."""
    exempt = probe.exempt and patterns.key(path) == patterns.key(probe.path)
    return probe._replace(path=path, files_only=patterns.looks_like_file(path), exempt=exempt)
