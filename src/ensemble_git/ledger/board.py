"""The board."""

from ensemble_git.ledger.base import Base
from ensemble_git.ledger.pages import Page, last
from ensemble_git.rules import board, messages
from ensemble_git.rules.records import Note


class Board(Base):
    def note(self, body: str, *, about: str = "", allow_secret: bool = False) -> Note:
        """Add a note for everyone. `about` keeps it with a request."""
        return self._write(lambda turn: board.note(turn, body, about, allow_secret))

    def board(self, *, about: str = "", limit: int = 50) -> Page[Note]:
        """The latest notes, oldest first."""
        state = self.state()
        if not about:
            notes = state.board.latest(limit)
            return Page(notes, state.board.count() - len(notes))
        message_id = messages.find(state, self._history(), about)[0].id
        events = reversed(list(self._history().events([f"note:{message_id}"])))
        return last([p.note(event) for event in events for p in event.steps_of(board.Post)], limit)
