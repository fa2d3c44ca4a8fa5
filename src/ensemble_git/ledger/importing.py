"""Bringing in a pi-ensemble folder."""

from ensemble_git.ledger.base import Base


class Importing(Base):
    pass
