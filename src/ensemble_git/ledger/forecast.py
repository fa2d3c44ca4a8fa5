"""Which worktrees would conflict if they were merged."""

from ensemble_git.ledger.claims import Claims


class Forecast(Claims):
    pass
