"""The board: notes for everyone, which are only ever added to."""

from typing import NamedTuple

from ensemble_git.rules import messages
from ensemble_git.rules.events import Event, step
from ensemble_git.rules.records import Note
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn, check_text
from ensemble_git.rules.values import Body, Id


@step
class Post(NamedTuple):
    body: Body = ""
    about: Id = ""

    def note(self, event: Event) -> Note:
        return Note(event.id, event.time, event.agent, self.body, self.about)

    def apply(self, state: State, event: Event) -> None:
        state.board.add(self.note(event))

    def mentions(self) -> tuple[str, ...]:
        return (f"note:{self.about}",) if self.about else ()


def note(turn: Turn, body: str, about: str = "", allow_secret: bool = False) -> Note:
    check_text(body, "note", allow_secret)
    messages.check_free_text(turn, None)
    post = Post(body, about and messages.find(turn.state, turn.lookups, about)[0].id)
    turn.do(post)
    turn.describe("note", f"notes on {post.about}" if about else "notes", body)
    return post.note(turn.event)
