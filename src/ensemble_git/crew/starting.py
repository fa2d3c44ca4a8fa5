"""`spawn` and `resume`. Whatever fails, what was made before it is undone."""

import contextlib
import json
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ensemble_git.crew import (
    checkouts,
    control,
    definitions,
    environment,
    panes,
    processes,
    transcripts,
)
from ensemble_git.crew.base import Base
from ensemble_git.crew.catalog import Catalog
from ensemble_git.crew.definitions import Role
from ensemble_git.crew.launchers import LAUNCHERS
from ensemble_git.crew.members import Conversation, Member, Run
from ensemble_git.crew.runner import Handover
from ensemble_git.errors import Conflict, EnsembleError, InvalidInput, UsageError
from ensemble_git.ledger import Ledger
from ensemble_git.project import changes, discovery, identity
from ensemble_git.rules import text, values
from ensemble_git.rules.turn import check_text
from ensemble_git.runtimes import wiring
from ensemble_git.runtimes.runtime import ADD_MCP, has_mcp

_START_LIMIT = 30


class Order(NamedTuple):
    """What `spawn` is asked for. All but the role may be left out."""

    role: str
    name: str = ""
    runtime: str = ""
    place: str = ""
    model: str = ""
    base: str = ""
    cwd: str = ""
    task: str | None = None
    claims: Sequence[str] = ()
    timeout: str = ""
    allow: Sequence[str] = ()
    bypass_permissions: bool = False


class Started(NamedTuple):
    member: Member
    request: str = ""


class Starting(Base):
    def spawn(self, order: Order) -> Started:
        """Make the worktree and branch, start the runtime there, and send it the task."""
        self._refuse_child("spawn")
        role = self._role(order)
        self._check_grants(order, role)
        if order.task is not None:
            check_text(order.task, "task", allow_secret=False)
        elif order.timeout:
            raise UsageError("a time limit belongs to a request", "give --task too")
        with self._locked(), contextlib.ExitStack() as undo:
            self._check_room()
            member = self._member(order, role)
            if earlier := self.roster.find(member.name):
                member = member._replace(conversations=earlier.conversations)
                undo.callback(self.roster.put, earlier)
            else:
                undo.callback(self.roster.forget, member.name)
            child = self._start(member, undo)
            request = ""
            if order.task is not None:
                request = self._send(member, order.task, order.claims, order.timeout)
            elif order.claims:
                child.directory = self.ledger.directory  # where the paths were typed
                child.claim(*order.claims, reason=f"given by {member.parent}")
            undo.pop_all()
        return Started(self.roster.get(member.name), request)

    def resume(
        self, name: str, conversation: str = "", *, fresh: bool = False, place: str = ""
    ) -> Started:
        """Start a member again, by default in its last conversation."""
        self._refuse_child("resume")
        if fresh and conversation:
            raise UsageError("a conversation cannot be both named and fresh", "choose one of them")
        with self._locked(), contextlib.ExitStack() as undo:
            earlier = self._own(name)
            chosen = None if fresh else _conversation(earlier, conversation)
            if not self.roster.is_running(earlier):
                self._check_room()
            elif not control.is_paused(earlier):
                raise Conflict(
                    f"{earlier.name} is running already",
                    f'give it work with `ensemble crew delegate {earlier.name} "..."`',
                )
            self._check_installed(earlier.role.runtime)
            run = self._run(place or earlier.run.place)._replace(
                conversation=chosen.id if chosen else "", quiet_until=str(transcripts.size(chosen))
            )
            earlier = self._stop(earlier)
            undo.callback(self.roster.put, earlier)
            self._start(earlier._replace(run=run, closed=False), undo)
            undo.pop_all()
        return Started(self.roster.get(name))

    def _start(self, member: Member, undo: contextlib.ExitStack) -> Ledger:
        """Gives the ledger as the member sees it. The runtime starts once the crew is unlocked."""
        ledger = self.ledger
        self.roster.put(member)
        if member.branch and not os.path.isdir(member.directory):
            undo.callback(checkouts.remove, ledger.here, member)
            checkouts.make(ledger.here, member)
        child = Ledger.open(member.directory, agent=member.name, clock=ledger.clock)
        wired = wiring.for_session(member.role.runtime, child.here, ledger.env)
        if ledger.state().agents.get(member.name) is None:
            undo.callback(self._retire, member.name, "it could not be started")
        undo.callback(lambda: self._stop(self.roster.get(member.name)))
        self._launch(member, wired.arguments)
        child.join(member.name, bind=bool(member.branch))
        for remark in wired.remarks:
            ledger.warn(remark)
        return child

    def _launch(self, member: Member, arguments: Sequence[str]) -> None:
        roster, run = self.roster, member.run
        env = environment.inherited(self.ledger.env)
        env |= {"ENSEMBLE_AGENT": member.name, processes.MARK: run.mark, "PWD": member.directory}
        # The variables may hold keys: they stay out of argument lists, and out of the repository.
        with tempfile.TemporaryDirectory(prefix="ensemble-") as private:
            with open(f"{private}/handover", "w", encoding="utf-8") as file:
                json.dump(Handover(roster.common, member.name, run.mark, arguments, env), file)
            place = panes.named(run.place, self.ledger.env)
            pane = place.open(member, control.module("runner", file.name))
            roster.change_run(member, pane=pane)
            self._await(member, lambda latest: latest.process.pid)
        control.start_watcher(roster, member, env)
        self._await(member, lambda latest: latest.watcher.pid)

    def _await(self, member: Member, sign: Callable[[Run], int]) -> None:
        deadline = time.monotonic() + _START_LIMIT
        while not sign(self.roster.get(member.name).run):
            if time.monotonic() > deadline:
                raise EnsembleError(
                    f"{member.name} did not start in {_START_LIMIT} s ({member.run.place})",
                    "try again, or choose another place with --in",
                )
            time.sleep(0.02)

    def _role(self, order: Order) -> Role:
        ledger = self.ledger
        entry = Catalog(ledger.here, ledger.env).find(order.role, ledger.directory)
        role = entry.definition.role
        if not entry.approved:
            raise InvalidInput(
                f"{entry.definition.path} comes with the repository, and this content has not "
                "been approved",
                f"the user reads and approves it with `ensemble crew approve {order.role}`",
            )
        runtime = order.runtime or role.runtime or self._some_runtime(order.model or role.model)
        self._check_installed(runtime)
        if order.model:
            definitions.check_word(order.model, "model")
        elif role.model and role.runtime not in ("", runtime):
            ledger.warn(
                f"{role.name} does not get the model {role.model}, which is {role.runtime}'s"
            )
            role = role._replace(model="")
        for wish in LAUNCHERS[runtime].ignored(role):
            ledger.warn(f"{role.name} does not get {wish}")
        # A misspelt `tools` would otherwise give it every tool, in silence.
        if entry.definition.unknown:
            ledger.warn(entry.definition.remark)
        return role._replace(runtime=runtime, model=order.model or role.model)

    def _some_runtime(self, model: str) -> str:
        env = self.ledger.env
        liked = ("pi" if "/" in model else "", identity.runtime(env), *wiring.NAMES)
        for runtime in liked:
            if runtime in wiring.NAMES and shutil.which(runtime, path=env.get("PATH")):
                return runtime
        raise InvalidInput("none of claude, codex and pi is on the PATH", "install one of them")

    def _check_installed(self, runtime: str) -> None:
        values.one_of("runtime", *wiring.NAMES)(runtime)
        if not shutil.which(runtime, path=self.ledger.env.get("PATH")):
            raise InvalidInput(
                f"{runtime} is not on the PATH", "install it, or spawn with another --runtime"
            )
        if not has_mcp():
            raise InvalidInput(
                "a member answers through the MCP server, which is not installed", ADD_MCP
            )

    def _check_grants(self, order: Order, role: Role) -> None:
        if order.allow or order.bypass_permissions:
            self._require_person("widen a runtime's permissions")
        if order.bypass_permissions and role.read_only:
            raise UsageError(f"{role.name} is read-only", "spawn a role that may write")
        if order.allow and role.runtime != "claude":
            raise UsageError(
                "--allow takes Claude Code's permission rules",
                f"set {role.runtime}'s permissions in its own settings",
            )

    def _check_room(self) -> None:
        running = [member.name for member in self.roster.all() if self.roster.is_running(member)]
        if len(running) >= (limit := self.ledger.settings().crew_limit):
            raise Conflict(
                f"the crew is at its limit of {limit}: {text.listing(running, 8) or 'nobody runs'}",
                "close one that has finished with `ensemble crew close NAME`",
            )

    def _member(self, order: Order, role: Role) -> Member:
        here, parent = self.ledger.here, self.ledger.whoami().name
        name, run = self._name(order, role), self._run(order.place)
        member = Member(name, parent, role, "", run, allow=tuple(order.allow))
        member = member._replace(bypass_permissions=order.bypass_permissions)
        if not order.cwd:
            return member._replace(
                directory=checkouts.directory_for(here, name),
                branch=checkouts.branch_for(name),
                base=changes.commit(here, order.base or "HEAD"),
            )
        if order.base:
            raise UsageError("--cwd makes no branch, so it takes no --base", "choose one of them")
        directory = os.path.realpath(os.path.join(self.ledger.directory, order.cwd))
        if not os.path.isdir(directory) or not discovery.locate(here, directory):
            raise InvalidInput(
                f"{order.cwd} is not a directory in a checkout of this repository",
                "see the checkouts with `git worktree list`",
            )
        return member._replace(directory=directory)

    def _name(self, order: Order, role: Role) -> str:
        def obstacle(name: str) -> str:
            known = self.roster.find(name)
            if known and not known.closed:
                return f"{known.name} is in the crew already"
            if self.ledger.state().agents.get(name) or name.lower() == me.lower():
                return f"there is an agent {name} already"
            return "" if order.cwd else checkouts.in_the_way(self.ledger.here, name)

        me = self.ledger.whoami().name
        if not order.name:
            stem = re.sub("[^a-z0-9]+", "-", role.name.lower())[:50].strip("-") or "agent"
            names = (f"{stem}-{number}" if number > 1 else stem for number in range(1, 10**6))
            return next(name for name in names if not obstacle(name))
        if found := obstacle(order.name):
            raise Conflict(found, "see the crew with `ensemble crew status`, or leave out --name")
        return order.name

    def _run(self, place: str) -> Run:
        place = place or panes.default(self.ledger.env)
        values.one_of("place", *panes.PLACES)(place)
        run = Run(str(uuid.uuid4()), place, self.ledger.now())
        return run._replace(ends_with=self._agent_process()) if place == panes.HEADLESS else run


def _conversation(member: Member, typed: str) -> Conversation | None:
    hint = f"list them with `ensemble crew conversations {member.name}`"
    if not typed:
        chosen = member.conversation
    elif len(found := [one for one in member.conversations if one.id.startswith(typed)]) == 1:
        chosen = found[0]
    else:
        how_many = "more than one conversation" if found else "no conversation"
        raise InvalidInput(f"{member.name} has {how_many} {text.excerpt(typed)}", hint)
    if chosen and chosen.runtime != member.role.runtime:
        raise InvalidInput(
            f"{chosen.id} was held on {chosen.runtime}, not {member.role.runtime}", hint
        )
    if chosen and not os.path.exists(chosen.transcript):
        raise InvalidInput(
            f"{chosen.runtime} no longer has the conversation {chosen.id}",
            f"start a new one with `ensemble crew resume {member.name} --fresh`",
        )
    return chosen
