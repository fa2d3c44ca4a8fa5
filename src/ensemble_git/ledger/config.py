"""The ledger's `config.yaml`."""

from ensemble_git.errors import Conflict
from ensemble_git.ledger.base import Base
from ensemble_git.rules import founding, settings
from ensemble_git.rules.settings import Settings
from ensemble_git.rules.turn import Turn


class Config(Base):
    def settings(self) -> Settings:
        return self.state().settings

    def config(self) -> str:
        """The text of `config.yaml`."""
        return self.state().config

    def set_setting(self, name: str, value: str | None) -> Settings:
        """Set one setting, or with None return it to its default. Lists are comma-separated."""
        return self._write(
            lambda turn: founding.configure(
                turn, settings.with_setting(turn.state.config, name, value)
            )
        )

    def configure(self, source: str, *, replacing: str | None = None) -> Settings:
        """Replace `config.yaml`. With `replacing`, only if that is still its text."""

        def edit(turn: Turn) -> Settings:
            if replacing is not None and turn.state.config != replacing:
                raise Conflict(
                    "config.yaml was changed while you edited it",
                    "run `ensemble config edit` again",
                )
            return founding.configure(turn, source)

        return self._write(edit)
