"""What a client asked and what it was told. With `git log`, this is all that the checker sees."""

from typing import NamedTuple

OK, REFUSED, KILLED, FAILED = "ok", "refused", "killed", "failed"


class Operation(NamedTuple):
    kind: str
    text: str = ""  # a body or a reason, which no other operation has
    paths: tuple[str, ...] = ()
    other: str = ""  # an agent, or a message's id
    flag: str = ""  # for a claim: shared, queue or force


class Answer(NamedTuple):
    outcome: str
    words: str = ""  # as the command line prints them; for a killed client, as far as it got


class Record(NamedTuple):
    agent: str
    interface: str
    operation: Operation
    answer: Answer
