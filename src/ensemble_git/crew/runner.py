"""A member's own process. In a pane it becomes the runtime; headless, it runs one for each turn."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ensemble_git.crew import briefing, duties, environment, panes, processes, transcripts
from ensemble_git.crew.launchers import LAUNCHERS
from ensemble_git.crew.launchers.launcher import Heard, Launch
from ensemble_git.crew.members import Member, Roster
from ensemble_git.crew.processes import Process
from ensemble_git.errors import EnsembleError
from ensemble_git.ledger import Ledger
from ensemble_git.rules import text, wake
from ensemble_git.store.announced import Announced

_POLL = 0.1


class Handover(NamedTuple):
    """From the command that starts a member. A pane would otherwise get its server's variables."""

    common: str
    name: str
    mark: str
    wiring: Sequence[str]
    env: Mapping[str, str]


class Outcome(NamedTuple):
    failure: str = ""
    refusal: str = ""
    interrupted: bool = False


class Runner:
    def __init__(self, handover: Handover) -> None:
        self._handover = handover
        self._name = handover.name
        self._roster = Roster(handover.common)
        self._env = {**handover.env, **environment.of_terminal(os.environ)}
        self._ledger = Ledger.open(handover.common, agent=handover.name)
        self._seen: set[str] = set()
        self._reminded: set[str] = set()

    def run(self) -> None:
        member = self._roster.get(self._name)
        if member.run.mark != self._handover.mark:
            return
        self._roster.change_run(member, process=processes.find(os.getpid()))
        # Whoever starts us holds this until the agent has joined and its task is sent.
        with self._roster.locked():
            member = self._roster.get(self._name)
        try:
            os.chdir(member.directory)
            failure = self._turns() if member.run.place == panes.HEADLESS else self._become(member)
        except (EnsembleError, OSError) as error:
            failure = f"{member.role.runtime} could not be run: {error}"
        self._roster.change_run(member, failure=failure)

    def _become(self, member: Member) -> str:
        command = self._command(member, self._news() or self._reminder())
        Announced(self._roster.common, self._name).save(self._seen)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(command[0], command, self._env)

    def _turns(self) -> str:
        """Until a turn fails, and then why."""
        alarms: list[float] = []
        prompt = self._news() or self._reminder()
        for state in self._ledger.changes(None, "", alarms):
            while prompt := prompt or self._news():
                outcome = self._turn(prompt)
                if outcome.failure:
                    return outcome.failure
                prompt = "" if outcome.interrupted else self._news() or self._follow_up(outcome)
            deferral = wake.next_deferral(state.files, self._name, self._ledger.clock())
            alarms[:] = filter(None, [deferral])
        raise AssertionError

    def _news(self) -> str:
        """The notice, when something new deserves a turn."""
        member = self._roster.get(self._name)
        items = self._ledger.pending()
        items = [item for item in items if not (item.in_pool and member.role.read_only)]
        if wake.wake_time(items, self._seen | {*member.run.dismissed}, 0, 0) is None:
            return ""
        self._seen = {item.key for item in items}
        return wake.notice(items, self._name)

    def _follow_up(self, outcome: Outcome) -> str:
        """A turn has ended, which ends no request."""
        if duties.asked_by(self._ledger, self._name):
            return ""
        if outcome.refusal:
            requests = duties.open_to(self._ledger, self._name)
            reason = f"it stopped for a permission that it lacks: {outcome.refusal}"
            duties.block(self._ledger, self._name, requests, reason)
        return self._reminder()

    def _reminder(self) -> str:
        """Once for each request: models often say their result instead of sending it."""
        requests = duties.open_to(self._ledger, self._name)
        ids = {request.id for request in requests}
        is_new, self._reminded = bool(ids - self._reminded), ids
        return briefing.reminder(requests) if is_new else ""

    def _turn(self, prompt: str) -> Outcome:
        member = self._roster.change(self._name, lambda m: m.with_run(interrupted=False))
        self._roster.log(self._name, f"> {prompt}")
        position, output = transcripts.size(member.conversation), deque[bytes](maxlen=20)
        heard: dict[str, str] = {}
        child = subprocess.Popen(
            self._command(member, prompt),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=self._env,
        )
        reader = threading.Thread(target=_keep_tail, args=(child, output), daemon=True)
        reader.start()
        self._roster.change_run(member, turn=processes.find(child.pid))
        code = None
        while code is None:
            time.sleep(_POLL)
            code = child.poll()
            member = transcripts.discover(self._roster, self._roster.get(self._name), self._env)
            facts, position = transcripts.read(member.conversation, position)
            for fact in facts:
                self._log(fact)
                heard[fact.kind] = fact.text
            if member.run.interrupted:
                processes.end(member.run.mark, [member.run.turn], spare=[member.run.watcher])
        self._roster.change_run(member, turn=Process())
        if member.run.interrupted:
            self._roster.log(self._name, "-- interrupted")
            return Outcome(interrupted=True)
        reader.join(1)
        last_words = b"".join(list(output)).decode(errors="replace").strip()
        if last_words and (code or "said" not in heard):
            self._roster.log(self._name, last_words)
        return Outcome(_failure(member, code, last_words), heard.get("refused", ""))

    def _command(self, member: Member, prompt: str) -> list[str]:
        headless = member.run.place == panes.HEADLESS
        launch = Launch(member, self._handover.wiring, briefing.standing(member), prompt, headless)
        return LAUNCHERS[member.role.runtime].command(launch)

    def _log(self, fact: Heard) -> None:
        if fact.kind == "said" and fact.text:
            self._roster.log(self._name, fact.text)
        elif fact.kind in ("called", "refused"):
            self._roster.log(self._name, f"[{fact.kind}] {text.excerpt(fact.text, 300)}")


def _keep_tail(child: "subprocess.Popen[bytes]", output: deque[bytes]) -> None:
    assert child.stdout
    with child.stdout as pipe:
        while line := pipe.readline(1000):
            output.append(line)


def _failure(member: Member, code: int, last_words: str) -> str:
    runtime = member.role.runtime
    if code < 0:
        return f"its process ended: {runtime} was killed by signal {-code}"
    said = ": " + last_words.rpartition("\n")[2] if last_words else ""
    return f"its process ended: {runtime} exited with {code}{said}" if code else ""


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        handover = Handover(*json.load(file))
    os.unlink(path)
    Runner(handover).run()


if __name__ == "__main__":
    main(sys.argv[1])
