"""What all of the crew's operations share: who may do them, and catching up first."""

import contextlib
from collections.abc import Iterator, Sequence

from ensemble_git.crew import control, environment, processes
from ensemble_git.crew.members import Member, Roster
from ensemble_git.crew.processes import Process
from ensemble_git.errors import Conflict, InvalidInput
from ensemble_git.ledger import Ledger
from ensemble_git.project import identity
from ensemble_git.rules import times


class Base:
    def __init__(self, ledger: Ledger, agent_process: Process | None = None) -> None:
        """`agent_process` stands for the agent that calls. Its headless children end with it."""
        self.ledger = ledger
        self.roster = Roster(ledger.here.common)
        self._caller = agent_process

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        self.ledger.tip()
        with self.roster.locked():
            for member in self._unwatched():
                if member.run.process.is_alive:
                    control.start_watcher(self.roster, member, self.ledger.env)
                else:
                    control.finish(self.ledger, self.roster, member, "its process ended")
            yield

    def _unwatched(self) -> list[Member]:
        """Those whose watcher has died, as at a reboot."""
        unended = (one for one in self.roster.all() if not (one.closed or one.run.ended))
        return [member for member in unended if not self.roster.is_watched(member.name)]

    def _agent_process(self) -> Process:
        return self._caller or environment.agent_process(self.ledger.env)

    def _is_child(self) -> bool:
        """A runtime may give its tools a bare environment, so the mark alone is not enough."""
        members = [member for member in self.roster.all() if not member.closed]
        return bool(self.ledger.env.get(processes.MARK)) or not {
            one.run.process for one in members
        }.isdisjoint(processes.ancestors())

    def _refuse_child(self, action: str) -> None:
        if self._is_child():
            raise Conflict(
                f"a member of the crew cannot {action} others",
                "ask the agent that started you, with a message of type question",
            )

    def _require_person(self, action: str) -> None:
        if self._caller or identity.runtime(self.ledger.env) or self._is_child():
            raise Conflict(
                f"only the user can {action}, and this runs under an agent",
                "ask the user to run the command in a terminal of their own",
            )

    def _may_control(self, member: Member) -> bool:
        me = self.ledger.whoami()
        is_person = not (self._caller or identity.runtime(self.ledger.env))
        return is_person or me.role != "agent" or me.name.lower() == member.parent.lower()

    def _own(self, name: str) -> Member:
        member = self.roster.get(name)
        if not self._may_control(member):
            raise Conflict(
                f"{member.name} was started by {member.parent}",
                f'ask with `ensemble send {member.parent} "..."`',
            )
        return member

    def _send(self, member: Member, task: str, claims: Sequence[str], timeout: str) -> str:
        timeout = timeout or self.ledger.settings().crew_timeout
        if not times.duration(timeout):
            raise InvalidInput("a request cannot be given no time", "use a duration such as 20m")
        return self.ledger.send(member.name, task, due=timeout, claims=claims).id

    def _stop(self, member: Member) -> Member:
        """End the run, and leave its requests as they are."""
        member = self.roster.change_run(member, stopping=True)
        control.stop(self.ledger, self.roster, member)
        return self.roster.change_run(member, ended=member.run.ended or "it was stopped")

    def _retire(self, name: str, reason: str) -> None:
        if self.ledger.state().agents.get(name):
            self.ledger.retire(name, reason=reason)
