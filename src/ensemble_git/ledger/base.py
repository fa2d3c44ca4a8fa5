"""Opening a ledger, knowing who acts, and turning an operation into a commit."""

import contextlib
import copy
import os
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Self, TypeVar

from ensemble_git import git, gitconfig
from ensemble_git.errors import EnsembleError, NoLedger, RemoteError, UsageError
from ensemble_git.ledger.findings import Finding
from ensemble_git.ledger.freshness import Freshness
from ensemble_git.ledger.lookups import History
from ensemble_git.project import changes, discovery, identity, paths
from ensemble_git.project.discovery import Worktree
from ensemble_git.project.identity import Identity
from ensemble_git.rules import engine, queues, times, values
from ensemble_git.rules.claims import Claimed, Target
from ensemble_git.rules.events import Event
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Actor, Turn
from ensemble_git.store import disk
from ensemble_git.store.branch import Store
from ensemble_git.store.contact import Contact
from ensemble_git.store.glance import Glance
from ensemble_git.store.transaction import Tip, Transaction

T = TypeVar("T")
StrPath = str | os.PathLike[str]
STRAY_COPY = "this clone has a copy of the ledger, but has not been set up to use it"


def _log(warning: str) -> None:
    import logging

    logging.getLogger("ensemble_git").warning(warning)


class Base:
    def __init__(
        self,
        here: Worktree,
        directory: str,
        agent: str,
        env: Mapping[str, str],
        clock: Callable[[], float],
        warn: Callable[[str], None],
    ) -> None:
        self.here = here
        self.directory = directory
        self.store = Store(here.common)
        self.env = env
        self.clock = clock
        self.warn = warn
        self._named = agent
        self._pinned: Tip | None = None
        self._checked_tokens: set[object] = set()
        self._freshness = Freshness(self.store)
        self.store.clock, self.store.warn = lambda: self.clock(), lambda words: self.warn(words)
        self.store.catch_up = lambda transaction: self._decide(transaction, queues.review)

    @classmethod
    def open(
        cls,
        path: StrPath | None = None,
        *,
        agent: str | None = None,
        env: Mapping[str, str] | None = None,
        clock: Callable[[], float] = time.time,
        warn: Callable[[str], None] = _log,
        offline: bool = False,
    ) -> Self:
        """The ledger of the repository that holds `path`, by default the current directory.

        Relative paths are read from `path`. Without `agent`, the name comes from `env` (by default
        the environment) or the worktree. `warn` gets remarks that do not stop an operation. An
        `offline` ledger never asks its remote: it reads the local copy, and writes only what can
        wait in the outbox.
        """
        start = None if path is None else os.path.abspath(path)
        try:
            here = discovery.discover(start) if os.path.exists(start or ".") else None
        except FileNotFoundError:
            here = None
        if here is None:
            raise NoLedger(
                f"{start or 'the current directory'} is not in a git repository",
                "change to one, or run `git init`; after moving one, run `git worktree repair`",
            )
        if os.stat(here.common).st_uid != os.geteuid():
            # Another user's repository: git's `safe.directory` decides.
            git.run(here.top or os.path.dirname(here.common), "rev-parse", "--git-dir")
        if agent is not None:
            values.check_name(agent)
        directory = os.path.realpath(start or ".")
        directory = directory if discovery.locate(here, directory) else here.directory
        ledger = cls(here, directory, agent or "", os.environ if env is None else env, clock, warn)
        ledger.store.offline = offline
        return ledger

    def acting_as(self, agent: str) -> Self:
        """The same ledger under another name. It shares this one's open batch."""
        values.check_name(agent)
        other = copy.copy(self)
        other._named = agent
        return other

    def snapshot(self) -> Self:
        """A read-only ledger that stays at the present tip, so that several queries agree."""
        return self._at(self.tip())

    @contextlib.contextmanager
    def batch(self) -> Iterator[Self]:
        """Make a commit for each operation inside, and move the branch once, at the end.

        Nothing is durable before then, and nothing is written if the block raises. Other writers
        wait meanwhile, so keep it short.
        """
        with self.store.batch():
            yield self

    @property
    def root(self) -> str:
        """The top of this worktree, or the directory of a bare repository."""
        return self.here.directory

    @property
    def remote(self) -> str:
        """The name of the remote that the ledger is shared through, or ""."""
        return self.store.remote

    def refresh(self) -> None:
        """Fetch now, and send what is queued. Does nothing while the ledger is local.

        Raises RemoteError when the remote is out of reach, and Damaged when its branch is.
        """
        if self.remote and not self._pinned:
            self.store.tip()
            self.store.link().refresh()
            self.store.link().flush()

    def now(self) -> str:
        return times.stamp(self.clock())

    def tip(self) -> Tip:
        """The newest tip. The copy of a shared ledger is refreshed first, if it is old."""
        if self._pinned:
            return self._pinned
        if self.store.remote and not self.store.offline and not self.store.is_locked:
            self._freshness.ensure()
        return self.store.tip()

    def state(self) -> State:
        """The live state at the tip. It does not change when the ledger moves."""
        return self.store.state(self.tip())

    def whoami(self) -> Identity:
        """The name that this ledger acts under, and where it came from."""
        return self._identify(self.store.state(self._pinned or self._tip_or_none()))

    def path(self) -> str:
        """The view: a read-only checkout of the tip."""
        from ensemble_git.store import view, view_index

        self.tip()
        directory = self.store.refresh_view()
        # Finding an altered folder marks the view for a rebuild.
        if not Glance(self.here.common).is_whole():
            self.store.refresh_view()
        # The files are there to read even if git's index of them cannot be written.
        with contextlib.suppress(OSError, EnsembleError):
            if not view.is_registered(self.here.common):
                self.store.refresh_view(thorough=True)
            with self.store.hold("view-index-lock", None):
                view_index.update(self.here.common, self.store.find_tip().tree)
        return directory

    def tick(self) -> None:
        """Record what time alone has brought about: lapses, extensions and overdue requests."""
        if not self.remote:
            return self._write(lambda turn: None)
        # With a remote, even a write that changes nothing costs a fetch.
        is_due = self._rehearse(lambda turn: turn).event.subject
        if is_due and not Contact(self.here.common).trouble:
            # A clone that may only read leaves this to the others.
            with contextlib.suppress(RemoteError):
                self._write(lambda turn: None)
        return None

    def target(self, path: StrPath) -> Target:
        """A path in the ledger's spelling."""
        return paths.target(self.here, self.directory, os.fspath(path))

    def _findings(self, fix: bool) -> list[Finding]:
        """What a part of the ledger adds to `doctor`. Each part extends its `super()`'s list."""
        return []

    def _at(self, tip: Tip) -> Self:
        fixed = copy.copy(self)
        fixed._pinned = tip
        return fixed

    def _tip_or_none(self) -> Tip:
        return self.store.tip() if self.store.transaction else self.store.find_tip()

    def _history(self, tip: Tip | None = None) -> History:
        return History(self.store, tip or self.tip(), self.here)

    def _identify(self, state: State) -> Identity:
        def record(name: str) -> dict[str, str]:
            values.check_name(name)
            agent = state.agents.get(name)
            return agent._asdict() if agent else {}

        return identity.resolve(self.here, self._named, self.env, record)

    def _write(
        self, operation: Callable[[Turn], T], *, starting: bool = False, who: Identity | None = None
    ) -> T:
        """Decide `operation` on the newest tip, and publish its event if it makes one."""
        self._check_writable(starting)
        decided = self.store.write(lambda open_: self._decide(open_, operation, who), starting)
        return self._conclude(*decided, bind=who is not None)

    def _check_writable(self, starting: bool = False) -> None:
        if self._pinned:
            raise UsageError("a snapshot cannot be written to", "write through the ledger itself")
        if self.directory.startswith(self.store.local + "/") and self.whoami().seat:
            raise UsageError(
                "the view is nobody's worktree, so it does not say who you are",
                "change back to your own worktree",
            )
        if not starting and self._is_stray_copy():
            raise NoLedger(STRAY_COPY, "run `ensemble init`, which shares it if a remote has it")

    def _is_stray_copy(self) -> bool:
        """`git checkout ensemble` and `git clone --bare` copy the branch, and share nothing."""
        if self.store.remote or identity.clone_token(self.here):
            return False
        has_remotes = any(key.startswith("remote.") for key in gitconfig.settings(self.here.common))
        return has_remotes and bool(self._tip_or_none().commit)

    def _decide(
        self, transaction: Transaction, operation: Callable[[Turn], T], who: Identity | None = None
    ) -> tuple[T, Turn, Identity]:
        self._make_tokens()
        turn, acting = self._turn(transaction, who)
        event, result = engine.decide(turn, operation)
        if event:
            transaction.commit(turn.state, event)
        elif transaction.trouble and isinstance(result, Claimed):
            from ensemble_git.store.remote.link import needed

            # The copy says that it is held already, but it may have been taken away since.
            raise needed(transaction.trouble)
        return result, turn, acting

    def _make_tokens(self) -> None:
        """Other writers wait meanwhile, so tokens that have been checked are not checked again."""
        here, is_shared = self.here, bool(self.remote)
        tokens = identity.clone_token(here), identity.worktree_token(here)
        if not all(tokens) or (tokens, is_shared) not in self._checked_tokens:
            with disk.explained(here.gitdir):
                identity.make_tokens(here, disk.replace, is_shared)
            self._checked_tokens.add((tokens, is_shared))

    def _conclude(self, result: T, turn: Turn, acting: Identity, bind: bool = False) -> T:
        if acting.seat and (turn.event.subject or bind):
            with contextlib.suppress(OSError):
                identity.remember(self.here, acting, disk.replace)
        for warning in turn.warnings:
            self.warn(warning)
        return result

    def _record(
        self, transaction: Transaction, operation: Callable[[Turn], None], joined: bytes
    ) -> None:
        """Commit a repair or a merge, with no upkeep riding on it."""
        self._make_tokens()
        turn, _ = self._turn(transaction)
        turn.arbiter = False
        event, _ = engine.decide(turn, operation)
        assert event is not None
        transaction.commit(turn.state, event, joined)
        for warning in turn.warnings:
            self.warn(warning)

    def _rehearse(self, operation: Callable[[Turn], T]) -> T:
        """Decide `operation` as `_write` would, and record nothing."""
        turn, _ = self._turn(Transaction(self.store.objects, self.tip()))
        return engine.decide(turn, operation)[1]

    def _write_each(self, items: list[str], operation: Callable[[Turn, str], T]) -> list[T]:
        """One event for each item, all or none, with one move of the branch."""
        self._check_writable()

        def work(transaction: Transaction) -> list[tuple[T, Turn, Identity]]:
            return [self._decide(transaction, partial(_flipped, operation, i)) for i in items]

        return [self._conclude(*decided) for decided in self.store.write(work)]

    def _turn(self, transaction: Transaction, who: Identity | None = None) -> tuple[Turn, Identity]:
        here, state = self.here, transaction.draft()
        who = who or self._identify(state)
        token, worktree = identity.token(here, who.seat), identity.worktree_token(here)
        actor = Actor(who.name, who.role, token, worktree, *changes.head(here))
        event_id = transaction.new_event_id()
        draft = Event(event_id, transaction.tip.position + 1, self.now(), who.name, "tick")
        history = self._history(transaction.tip)
        return Turn(state, draft, actor, history, transaction.trouble is None), who


def _flipped(operation: Callable[[Turn, str], T], item: str, turn: Turn) -> T:
    return operation(turn, item)
