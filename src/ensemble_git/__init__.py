"""A coordination ledger for coding agents, kept on a git branch."""

__version__ = "0.1.0"
__all__ = ["Ledger", "__version__"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ensemble_git.ledger import Ledger
else:
    # Loaded on first use: hooks import this package and cannot afford pygit2.
    def __getattr__(name: str) -> object:
        if name != "Ledger":
            raise AttributeError(name)
        from ensemble_git.ledger import Ledger

        return Ledger
