"""Every failure that a caller can act on. The class gives the command's exit code."""


class EnsembleError(Exception):
    """What happened, what to do next (`hint`), and the facts for a program (`details`)."""

    exit_code = 1
    kind = "error"

    def __init__(self, message: str, hint: str = "", **details: object) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.details = details


class Conflict(EnsembleError):
    """Another agent's claim or act stands in the way."""

    kind = "conflict"


class UsageError(EnsembleError):
    """The arguments do not fit together."""

    exit_code = 2
    kind = "usage"


class NothingPending(EnsembleError):
    """There is nothing to take or to report."""

    exit_code = 3
    kind = "nothing_pending"


class TimedOut(NothingPending):
    """A wait ran out."""

    kind = "timed_out"


class InvalidInput(EnsembleError):
    """The input is malformed, too large, unknown or looks like a secret."""

    exit_code = 4
    kind = "invalid_input"


class Unresolved(EnsembleError):
    """A revision or reference does not exist."""

    exit_code = 5
    kind = "unresolved"


class LedgerUnavailable(EnsembleError):
    """The ledger or its repository cannot be used."""

    exit_code = 6
    kind = "unavailable"


class NoLedger(LedgerUnavailable):
    """There is no repository here, or it has no ledger."""

    kind = "no_ledger"


class Damaged(LedgerUnavailable):
    """The branch holds something that no event produced."""

    kind = "damaged"


class ReadOnly(LedgerUnavailable):
    """The git directory cannot be written."""

    kind = "read_only"


class TooNew(LedgerUnavailable):
    """A later ensemble-git wrote this ledger."""

    kind = "too_new"


class RemoteError(EnsembleError):
    """The remote is out of reach, or refused."""

    exit_code = 7
    kind = "remote"


class RateLimited(EnsembleError):
    """Too many pings, or the same one again."""

    exit_code = 9
    kind = "rate_limited"


class Busy(EnsembleError):
    """A lock was not obtained in time. Trying again is safe."""

    exit_code = 75
    kind = "busy"
