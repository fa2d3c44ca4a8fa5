"""One run: a thread drives each client, while others kill, keep house and watch the branch."""

import contextlib
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from stress import checker
from stress.clients import ENSEMBLE, Api, Cli, Client, Mcp, lock_holders
from stress.records import OK, Answer, Operation, Record
from stress.repositories import Site
from stress.workload import Workload

# A command costs as much as thirty calls, and a new MCP server as much as three hundred.
_CLI_SHARE, _MCP_KILL_CHANCE = 0.01, 0.15
_KINDS = (Api, Api, Api, Api, Mcp, Cli, Api, Mcp)
_PATIENCE = 300  # seconds for what is under way to end; past that, something hangs
_MOST_INBOXES = 1000


class Plan(NamedTuple):
    seed: int = 1
    processes: int = 32
    operations: int = 2000
    kills: int = 40
    clones: int = 0  # that share a remote; 0 for one repository without
    seconds: float = 3600
    fault: str = ""


class Report(NamedTuple):
    records: list[Record]
    events: int
    kills: Counter[str]
    kills_under_lock: int
    chores: int
    problems: list[str]


def run(plan: Plan, directory: Path, progress: Callable[[int], None] = lambda done: None) -> Report:
    site = Site(directory)
    with site.shared(plan.clones) if plan.clones else contextlib.nullcontext():
        return _Run(plan, site).go(progress)


class _Run:
    def __init__(self, plan: Plan, site: Site) -> None:
        self._plan, self._site = plan, site
        team = [f"agent{number}" for number in range(plan.processes)]
        # Offset by the round, so that each clone gets every kind of client.
        self._clients: list[Client] = [
            _KINDS[n % len(_KINDS)](name, site.worktree(name, n + n // 8), site.env, plan.fault)
            for n, name in enumerate(team)
        ]
        self._workloads = {
            c: Workload(plan.seed, c.agent, team, c.interface != "mcp") for c in self._clients
        }
        self._records: dict[Client, list[Record]] = {client: [] for client in self._clients}
        self._sightings: dict[Path, list[str]] = {path: [] for path in site.repositories}
        self._kills, self._kills_under_lock = Counter[str](), 0
        self._over = threading.Event()

    def go(self, progress: Callable[[int], None]) -> Report:
        plan, site, clients = self._plan, self._site, self._clients
        with ThreadPoolExecutor(len(clients) + 2) as pool:
            try:
                list(pool.map(lambda client: client.start(), clients))
                tasks = [pool.submit(self._drive, client) for client in clients]
                tasks += [
                    pool.submit(self._kill),
                    pool.submit(site.keep_house, plan.seed, self._over),
                ]
                self._watch(progress, lambda: any(task.done() for task in tasks))
                self._over.set()
                for task in tasks:
                    task.result(_PATIENCE)
                list(pool.map(self._finish, clients, timeout=_PATIENCE))
            except BaseException:
                self._over.set()
                for client in clients:
                    client.kill(with_children=True)
                raise
        site.inspect()
        log = checker.read_log(site.arbiter, site.env)
        records = [record for client in clients for record in self._records[client]]
        found = [*checker.problems(log, records, list(self._sightings.values())), *site.problems]
        return Report(records, len(log), self._kills, self._kills_under_lock, site.chores, found)

    @property
    def _done(self) -> int:
        return sum(map(len, self._records.values()))

    def _watch(self, progress: Callable[[int], None], has_crashed: Callable[[], bool]) -> None:
        plan, site = self._plan, self._site
        deadline = time.monotonic() + plan.seconds
        while self._done < plan.operations or self._kills.total() < plan.kills:
            if has_crashed() or time.monotonic() > deadline:
                site.problems.append(f"unfinished: stopped after {self._done:,} operations")
                return
            for repository, tips in self._sightings.items():
                tips.append(site.tip(repository))
            progress(self._done)
            time.sleep(0.2)

    def _drive(self, client: Client) -> None:
        workload, own = self._workloads[client], self._records[client]
        commands = sum(other.interface == "cli" for other in self._clients)
        while not self._over.is_set():
            if client.interface == "cli" and len(own) > 5 + _CLI_SHARE * self._done / commands:
                self._over.wait(0.05)
                continue
            operation = workload.next()
            workload.learn(operation, self._ask(client, operation))

    def _ask(self, client: Client, operation: Operation) -> Answer:
        answer = client.ask(operation)
        self._records[client].append(Record(client.agent, client.interface, operation, answer))
        return answer

    def _kill(self) -> None:
        """At any moment most clients wait for the lock, so half the kills seek its holder."""
        plan, chance = self._plan, random.Random(self._plan.seed)
        while not self._over.wait(chance.uniform(0, 0.02)):
            if self._kills.total() >= plan.kills * min(1, self._done / plan.operations):
                continue
            busy = [client for client in self._clients if client.busy]
            holders, aimed = lock_holders(), chance.random() < 0.5
            victims = [client for client in busy if aimed and client.pid in holders] or busy
            victim = chance.choice(victims) if victims else None
            if victim is None or (victim.interface == "mcp" and chance.random() > _MCP_KILL_CHANCE):
                continue
            pid = victim.pid
            if victim.kill(with_children=chance.random() < 0.5):
                self._kills[victim.interface] += 1
                self._kills_under_lock += pid in holders

    def _finish(self, client: Client) -> None:
        """The next command has to work. Then read the mail that is left."""
        for _ in range(2):  # the first may only find that the last kill has struck
            self._ask(client, Operation("note", self._workloads[client].text()))
        if self._site.arbiter not in self._site.clones:
            self._site.run(client.directory, *ENSEMBLE, "sync")
        for _ in range(_MOST_INBOXES):
            answer = self._ask(client, Operation("inbox"))
            if answer.outcome != OK or "{#" not in answer.words:
                break
        client.stop()
