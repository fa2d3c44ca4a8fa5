"""The ledger's `config.yaml`."""

from collections.abc import Callable, Sequence

from ensemble_git.errors import Conflict
from ensemble_git.ledger.base import Base
from ensemble_git.rules import founding, settings
from ensemble_git.rules.settings import Settings


class Config(Base):
    def settings(self) -> Settings:
        return self.state().settings

    def config(self) -> str:
        """The text of `config.yaml`."""
        return self.state().config

    def set_setting(self, name: str, value: str | int | Sequence[str] | None) -> Settings:
        """Set one setting, or with None return it to its default."""
        return self._configure(lambda source: settings.with_setting(source, name, value))

    def configure(self, source: str, *, replacing: str | None = None) -> Settings:
        """Replace `config.yaml`. With `replacing`, only if that is still its text."""

        def edit(present: str) -> str:
            if replacing not in (None, present):
                raise Conflict(
                    "config.yaml was changed while you edited it",
                    "run `ensemble config edit` again",
                )
            return source

        return self._configure(edit)

    def _configure(self, edit: Callable[[str], str]) -> Settings:
        from ensemble_git.project import base_branch

        before = self.settings()
        after = self._write(lambda turn: founding.configure(turn, edit(turn.state.config)))
        is_new = after.base_branch not in ("", before.base_branch)
        if is_new and not base_branch.find(self.here, after.base_branch).tips:
            self.warn(f"this clone has no branch {after.base_branch}, so no work lands here")
        return after
