"""Sharing the ledger through a remote."""

from ensemble_git.ledger.waiting import Waiting


class Sharing(Waiting):
    pass
