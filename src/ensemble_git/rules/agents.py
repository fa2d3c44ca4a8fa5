"""Agents come into being on first mention, and leave by being retired."""

from typing import NamedTuple

from ensemble_git.rules import times
from ensemble_git.rules.events import Event, step
from ensemble_git.rules.records import Agent, Role
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn
from ensemble_git.rules.values import Line, Name, check_name

_MOST_WARNINGS = 10


@step
class Enrol(NamedTuple):
    """Add an agent, or change the fields that are given."""

    name: Name
    role: Role = ""
    token: Line = ""
    branch: Line = ""

    def apply(self, state: State, event: Event) -> None:
        agent = state.agents.get(self.name) or Agent(self.name, "agent", event.time, event.time)
        state.agents.put(
            agent._replace(
                role=self.role or agent.role,
                token=self.token or agent.token,
                branch=self.branch or agent.branch,
            )
        )


@step
class Retire(NamedTuple):
    """Remove an agent, and archive the mail that it had not cleared."""

    name: Name
    archived: int = 0

    def apply(self, state: State, event: Event) -> None:
        for path in state.mail.paths(self.name):
            state.files.remove(path)
        state.agents.remove(self.name)

    def mentions(self) -> tuple[str, ...]:
        return (f"to:{self.name.lower()}",)


def arrive(turn: Turn) -> None:
    """Record what is new about the one who acts: the name, its binding, or its branch."""
    actor, known = turn.actor, turn.state.agents.get(turn.agent)
    if known is None:
        turn.do(Enrol(turn.agent, actor.role, actor.token, actor.branch))
        return
    token = "" if known.token else actor.token
    # A name that so far only received mail learns here that it is a person's.
    role = actor.role if token and known.role == "agent" and actor.role != "agent" else ""
    at_home = not known.token or known.token.partition(":")[0] == actor.worktree
    branch = actor.branch if at_home and actor.branch != known.branch else ""
    if token or branch:
        turn.do(Enrol(turn.agent, role, token, branch))


def ensure(turn: Turn, name: str) -> str:
    """The recorded spelling of a name. A new one is enrolled, with a warning in case of a typo."""
    check_name(name)
    if known := turn.state.agents.get(name):
        return known.name
    # Each guess reads every agent, and a send may name a thousand new ones.
    if len(turn.warnings) < _MOST_WARNINGS:
        names = [*turn.lookups.worktree_names(), *(agent.name for agent in turn.state.agents.all())]
        if name.lower() not in map(str.lower, names):
            turn.warnings.append(f"{name} is a new agent{guess(name, names)}")
    turn.do(Enrol(name))
    return name


def guess(name: str, names: list[str]) -> str:
    """The end of a sentence that suggests the closest of `names`; "" when none is close."""
    from difflib import get_close_matches

    others = {other.lower(): other for other in names}
    similar = get_close_matches(name.lower(), others, n=1, cutoff=0.7)
    return f"; did you mean {others[similar[0]]}?" if similar else ""


def join(turn: Turn, role: str = "") -> Agent:
    changed = bool(role) and role != turn.role_of(turn.agent)
    if changed:
        turn.do(Enrol(turn.agent, role))
    agent = turn.state.agents.get(turn.agent)
    assert agent is not None
    home = agent.token.partition(":")[0]
    if turn.actor.token and home != turn.actor.worktree and not turn.lookups.is_gone(home):
        turn.warnings.append(f"another checkout also acts as {agent.name}; you share its inbox")
    if changed or any(isinstance(done, Enrol) for done in turn.steps):
        turn.describe("join", f"joins as {agent.role}")
    return agent


def note_activity(state: State, event: Event) -> None:
    agent = state.agents.get(event.agent)
    if agent and event.time[:16] > agent.active[:16]:
        state.agents.put(agent._replace(active=event.time))


def last_active(agent: Agent) -> str:
    return max(agent.active, agent.last_read)


def idle_seconds(agent: Agent, now: str) -> float:
    return times.epoch(now) - times.epoch(last_active(agent))
