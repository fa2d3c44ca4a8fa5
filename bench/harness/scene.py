"""An agent at work in its own worktree, and what it needs in place before each operation."""

from itertools import count

from bench.harness.run import Bench

ME, OTHER = "agent0", "agent2"
FULLEST = "agent1"  # the agent with the most unread mail
FULL = ", with the fullest inbox"
TEXT = "Please review the login flow, and port its tests once token refresh has been merged"
_numbers = count()


class Scene:
    def __init__(self, bench: Bench, size: int) -> None:
        self.size = size
        self.main = bench.project(size)
        self.checkout = self.main.worktree(ME)
        self.me = self.checkout.ledger()
        self.other = self.main.ledger(OTHER)
        self.me.join(ME)
        self.other.note(TEXT)
        self._moving = self.my_path()
        self.clear()

    def nothing(self) -> str:
        return ""

    def clear(self) -> str:
        with self.me.reading(limit=0):
            return ""

    def new_name(self) -> str:
        return f"guest{next(_numbers)}"

    def new_agent(self) -> str:
        self.me.send(name := self.new_name(), TEXT, type="note")
        return name

    def free_path(self) -> str:
        return f"src/pkg7/mod7/new{next(_numbers)}.py"

    def my_path(self) -> str:
        self.me.claim(path := self.free_path())
        return path

    def others_path(self) -> str:
        self.other.claim(path := self.free_path())
        return path

    def moved_claim(self) -> str:
        """So that what is kept from the last reading is not all that the next one needs."""
        self.me.release(self._moving)
        self._moving = self.my_path()
        return ""

    def one_mail(self) -> str:
        self.clear()
        return self.other.send(ME, TEXT, type="note").id

    def request_to_me(self) -> str:
        return self.other.send(ME, TEXT).id

    def my_request(self) -> str:
        return self.me.send(OTHER, TEXT).id

    def settled_request(self) -> str:
        return self.other.done(self.my_request())[0].id

    def pool_request(self) -> str:
        return self.other.send("@any", TEXT).id

    def duration(self) -> str:
        return f"{600 + next(_numbers)}s"
