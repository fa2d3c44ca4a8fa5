"""Commits built in memory on one tip. Nothing is on disk until the store publishes them."""

import os
from hashlib import sha1
from typing import NamedTuple

from ensemble_git.errors import EnsembleError
from ensemble_git.rules import engine
from ensemble_git.rules.events import Event
from ensemble_git.rules.state import State
from ensemble_git.store import commits
from ensemble_git.store.objects import COMMIT, Objects, Pending
from ensemble_git.store.tree import Tree


class Tip(NamedTuple):
    """A commit of the ledger. The default stands for a ledger that has not been started."""

    commit: bytes = b""
    tree: bytes = b""
    position: int = 0

    @classmethod
    def at(cls, objects: Objects, oid: bytes) -> "Tip":
        commit = commits.read(objects, oid, is_tip=True)
        return cls(oid, commit.tree, commit.event().position)


class Transaction:
    def __init__(self, objects: Objects, base: Tip, parent: bytes = b"", seed: bytes = b"") -> None:
        """`parent` differs from the base only for a repair, which goes on top of what it skips."""
        self.objects = objects
        self.base = self.tip = base
        self.expected = parent or base.commit
        self.events: dict[bytes, Event] = {}
        self.pending: dict[bytes, Pending] = {}  # the new objects
        self.trouble: EnsembleError | None = None  # why the remote cannot be the arbiter now
        self._seed = seed or os.urandom(16)

    def new_event_id(self) -> str:
        """Every try of one write has the same seed, so that an event is known when it arrives."""
        self._seed = sha1(self._seed, usedforsecurity=False).digest()
        return f"evt_{self._seed[:8].hex()}"

    def draft(self) -> State:
        """The state to decide on. Its edits count only if it is committed."""
        return State(Tree(self.objects, self.tip.tree))

    def commit(self, state: State, event: Event, joined: bytes = b"") -> None:
        """Add `event`, which has been applied to the draft `state`."""
        assert isinstance(state.files, Tree)
        root = state.files.seal()
        parents = (self.tip.commit if self.events else self.expected, joined)
        oid = self.objects.add(COMMIT, commits.build(event, root, tuple(filter(None, parents))))
        self.events[oid] = event
        self.tip = Tip(oid, root, event.position)

    def apply(self, event: Event) -> None:
        """Add an event that was decided on another tip. Raises Overtaken if it no longer fits."""
        state, event = self.draft(), event._replace(position=self.tip.position + 1)
        engine.apply(state, event)
        self.commit(state, event)
