"""`Ledger`, the Python API that the command line, the hooks and the MCP server all call."""

from ensemble_git.ledger.agents import Agents
from ensemble_git.ledger.board import Board
from ensemble_git.ledger.config import Config
from ensemble_git.ledger.doctor import Doctor
from ensemble_git.ledger.forecast import Forecast
from ensemble_git.ledger.githooks import GitHooks
from ensemble_git.ledger.importing import Importing
from ensemble_git.ledger.sharing import Sharing
from ensemble_git.ledger.waiting import Waiting


class Ledger(GitHooks, Forecast, Sharing, Waiting, Importing, Board, Agents, Config, Doctor):
    """One repository's ledger, as one agent sees it. Start with `Ledger.open`.

    Every method reads the current tip, so an instance can be kept, and shared between threads.
    Failures are the classes in `ensemble_git.errors`.
    """
