"""The project's git hooks."""

from ensemble_git.ledger.checks import Checks


class GitHooks(Checks):
    pass
