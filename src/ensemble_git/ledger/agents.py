"""Starting a ledger, and who is in it."""

import contextlib
from typing import NamedTuple

from ensemble_git.errors import Damaged, InvalidInput
from ensemble_git.ledger.base import Base
from ensemble_git.project import identity
from ensemble_git.project.identity import Identity
from ensemble_git.rules import agents, founding, layout, retiring, values
from ensemble_git.rules.records import Agent, check_role
from ensemble_git.rules.retiring import Retired
from ensemble_git.rules.turn import Turn
from ensemble_git.store import refs


class Presence(NamedTuple):
    """An agent with the counts of its mail."""

    agent: Agent
    retained: int
    unread: int
    oldest: str = ""
    newest: str = ""


class Idle(NamedTuple):
    agent: Agent
    seconds: float
    retained: int
    claims: tuple[str, ...]


class Agents(Base):
    def init(self, bind: bool = False) -> bool:
        """Start the ledger; False when there was one. `bind` names this worktree's agent."""
        if not self.store.find_tip().commit:
            refs.check_free(self.here.common, self.store.ref)
        who = self._joining(self.whoami().name, "") if bind else None

        def start(turn: Turn) -> bool:
            started = founding.init(turn)
            if who and not started:
                agents.join(turn)
            return started

        return self._write(start, starting=True, who=who)

    def join(self, name: str, role: str = "", *, bind: bool = True) -> Agent:
        """Enrol `name`, and `bind` it to this worktree. With a role, set the agent's role too."""
        who = self._joining(name, role)
        who = who if bind else Identity(who.name, "--agent", who.role)
        return self._write(lambda turn: agents.join(turn, role), who=who)

    def agents(self, *, dated: bool = True) -> list[Presence]:
        """Unless `dated`, `oldest` and `newest` are empty, and no message has to be read."""
        state, now = self.state(), self.clock()

        def presence(agent: Agent) -> Presence:
            paths = state.mail.paths(agent.name)
            ends = [state.mail.message(path).time for path in paths[:1] + paths[-1:] if dated]
            return Presence(agent, len(paths), len(layout.unread(paths, now)), *ends)

        return list(map(presence, state.agents.all()))

    def has_only_received(self, row: Presence) -> bool:
        """Whether a message made the name, and nobody has written under it since."""
        agent = row.agent
        has_traces = agent.token or agent.branch or agent.last_read
        if has_traces or not agent.active == agent.since == row.oldest:
            return False
        # A write within the name's first minute leaves no trace in its record.
        first = [f"message:{layout.mail_id(p)}" for p in self.state().mail.paths(agent.name)[:1]]
        with contextlib.suppress(Damaged):
            for event in self._history().events([f"by:{agent.name.lower()}", *first]):
                if event.agent.lower() == agent.name.lower():
                    return False
                if event.time <= agent.since:
                    return True
        return False

    def stale(self, days: float = 30) -> list[Idle]:
        """Agents that have not written for `days`, longest idle first."""
        if not days >= 0:
            raise InvalidInput("the number of days cannot be negative", "use, for example, 30")
        state, now = self.state(), self.now()
        idle = [(agents.idle_seconds(agent, now), agent) for agent in state.agents.all()]
        return [
            Idle(
                agent,
                seconds,
                len(state.mail.paths(agent.name)),
                tuple(claim.path for claim in state.claims.of(agent.name)),
            )
            for seconds, agent in sorted(idle, reverse=True)
            if seconds >= days * 86_400
        ]

    def retire(
        self, *names: str, reason: str = "", dry_run: bool = False, allow_secret: bool = False
    ) -> list[Retired]:
        """Release the agents' claims, return their requests and archive their mail."""
        state = self.state()
        known = dict.fromkeys(retiring.known(state, name).name for name in names)
        if dry_run:
            return [Retired(name, self.whoami().name, self.now(), reason, 0, ()) for name in known]
        # Oneself last, or the next retirement would bring the name back.
        order = sorted(known, key=self.whoami().name.__eq__)
        return self._write_each(
            order, lambda turn, name: retiring.retire(turn, name, reason, allow_secret)
        )

    def _joining(self, name: str, role: str) -> Identity:
        values.check_name(name)
        if role:
            check_role(role)
        known = self.store.state(self._tip_or_none()).agents.get(name)
        name, role = (known.name, role or known.role) if known else (name, role or "agent")
        return identity.joining(self.here, self.env, name, role)
