"""The operations of one agent: random, but shaped by its answers so that most have an effect."""

import random
import re
from collections.abc import Sequence

from stress.records import KILLED, OK, Answer, Operation

FILES = [f"d{directory}/f{file}.py" for directory in range(12) for file in range(8)]
LEASE = "20s"  # so that claims which their killed holders forgot come free, and lapses are raced

_WIDE = [f"d{n}/" for n in range(4)] + ["d4/*.py", "d5/f?.py", "*/f0.py"]
_WEIGHTS = {
    "claim": 22,
    "release": 22,
    "transfer": 3,
    "check": 6,
    "send": 14,
    "inbox": 10,
    "note": 8,
    "offer": 4,
    "take": 6,
    "done": 5,
}


class Workload:
    def __init__(self, seed: int, agent: str, team: Sequence[str], has_every_command: bool) -> None:
        self._chance = random.Random(f"{seed} {agent}")
        self._agent, self._others = agent, [name for name in team if name != agent]
        self._has_every_command = has_every_command  # MCP can neither force nor transfer
        self._count = 0
        self._claimed: list[str] = []
        self._taken: list[str] = []
        self._retry: Operation | None = None

    def next(self) -> Operation:
        if self._retry:
            return self._retry
        chance, text = self._chance, self.text()
        (kind,) = chance.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        kind = "release" if len(self._claimed) > 3 else kind
        if kind == "transfer" and self._claimed and self._has_every_command:
            return Operation(kind, paths=(self._claimed.pop(),), other=chance.choice(self._others))
        if kind in ("release", "transfer") and self._claimed:
            return Operation("release", paths=(self._claimed.pop(0),))
        if kind in ("claim", "release", "transfer"):
            flags = ["", "", "", "", "shared", "queue", "force" * self._has_every_command]
            pool = _WIDE if chance.random() < 0.1 else FILES
            paths = tuple(chance.sample(pool, chance.choice((1, 1, 2))))
            return Operation("claim", text, paths, flag=chance.choice(flags))
        if kind == "done" and self._taken:
            return Operation(kind, text, other=self._taken.pop())
        if kind in ("send", "offer"):
            to = "@any" if kind == "offer" else chance.choice(self._others)
            return Operation("send", text, other=to)
        if kind == "check":
            return Operation(kind, paths=(chance.choice(FILES),))
        return Operation(kind, text) if kind == "note" else Operation(kind.replace("done", "take"))

    def learn(self, operation: Operation, answer: Answer) -> None:
        # A send has a key, so that it can be repeated when its outcome is unknown.
        self._retry = operation if (operation.kind, answer.outcome) == ("send", KILLED) else None
        if operation.kind == "claim" and answer.outcome in (OK, KILLED):
            self._claimed += operation.paths
        if operation.kind == "take" and answer.outcome == OK:
            self._taken += re.findall(r"msg_\w+", answer.words)[:1]

    def text(self) -> str:
        self._count += 1
        return f"op-{self._agent}-{self._count}"
