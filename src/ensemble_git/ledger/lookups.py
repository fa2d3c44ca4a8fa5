"""What a decision may ask of history and of the project."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING

from ensemble_git.project import discovery
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import delivery, holding, leases
from ensemble_git.rules.events import Event
from ensemble_git.rules.records import Claim, Message
from ensemble_git.store.branch import Store
from ensemble_git.store.transaction import Tip

if TYPE_CHECKING:
    from ensemble_git.project.finished import Survey


class History:
    def __init__(self, store: Store, tip: Tip, here: Worktree) -> None:
        self._store, self._tip, self._here = store, tip, here

    def events(self, keys: Sequence[str]) -> Iterator[Event]:
        """The events that mention any of `keys`, newest first."""
        return (commit.event() for commit in self._store.index.find(self._tip.commit, keys))

    def count(self, keys: Sequence[str]) -> int | None:
        return self._store.index.count(self._tip.commit, keys)

    def messages(self, ids: Sequence[str]) -> list[Message]:
        """Every copy of these messages as it stands now, oldest first."""
        events = list(self.events([f"message:{message_id}" for message_id in ids]))
        wanted = set(ids)
        return [copy for copy in delivery.fold(reversed(events)) if copy.id in wanted]

    def finished_messages(self, id_prefix: str) -> list[Message]:
        return delivery.fold(reversed(list(self.events([f"message:{id_prefix}*"]))), id_prefix)

    def pings_since(self, agent: str, since: str) -> list[Event]:
        own = takewhile(lambda event: event.time > since, self.events([f"ping:{agent.lower()}"]))
        return list(own)

    def last_loss(self, agent: str, path: str) -> Event | None:
        events = self.events([holding.path_key(path)])
        return next((event for event in events if leases.ending(event, agent, path)), None)

    def why_finished(self, claim: Claim) -> str:
        return self._survey.why_finished(claim)

    def worktree_names(self) -> list[str]:
        return [found.name for found in discovery.worktrees(self._here) if found.is_linked]

    def is_gone(self, worktree: str) -> bool:
        from ensemble_git.project import finished

        return finished.is_gone(self._here, worktree)

    def is_shared(self) -> bool:
        return bool(self._store.remote)

    @cached_property
    def _survey(self) -> "Survey":
        from ensemble_git.project import base_branch, finished

        configured = self._store.state(self._tip).settings.base_branch
        return finished.Survey(self._here, base_branch.find(self._here, configured))
