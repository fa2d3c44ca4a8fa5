"""Events about the ledger itself: its start, its settings and its repair."""

from typing import Any, NamedTuple

from ensemble_git.rules import codec, layout, settings, text
from ensemble_git.rules.events import Event, Overtaken, step
from ensemble_git.rules.records import Header
from ensemble_git.rules.state import State
from ensemble_git.rules.turn import Turn, check_text
from ensemble_git.rules.values import Body, CommitId

README = """\
# The ensemble ledger

Coding agents coordinate here. `git log ensemble` is the record, and this tree is the live state.
Change it only with the `ensemble` command of ensemble-git: never commit to it, merge or reset it.
"""
# Vercel builds every branch, and does not honour `[skip ci]`.
_NO_DEPLOYMENT = b'{"git": {"deploymentEnabled": false}}\n'


@step
class Init(NamedTuple):
    format: int
    readme: Body

    def apply(self, state: State, event: Event) -> None:
        if state.files.read(layout.HEADER) is not None:
            raise Overtaken("the ledger has been started already")
        state.save(layout.HEADER, Header(self.format, {}))
        state.files.write("README.md", self.readme.encode())
        state.files.write("vercel.json", _NO_DEPLOYMENT)


@step
class Configure(NamedTuple):
    settings: dict[str, Any]
    body: Body = ""

    def apply(self, state: State, event: Event) -> None:
        codec.typed(settings.Settings, self.settings)
        state.save(
            layout.HEADER, state.load(Header, layout.HEADER)._replace(settings=self.settings)
        )
        state.files.write(layout.CONFIG, self.body.encode())


@step
class Repair(NamedTuple):
    """History goes on from the commit `resume`. The commits made by hand since are skipped."""

    resume: CommitId
    skipped: tuple[CommitId, ...]

    def apply(self, state: State, event: Event) -> None:
        """The state is that of `resume` already."""


def init(turn: Turn) -> bool:
    if turn.state.files.read(layout.HEADER) is not None:
        return False
    turn.do(Init(layout.FORMAT, README))
    turn.do(Configure({}, settings.TEMPLATE))
    turn.describe("init", "starts the ledger")
    return True


def configure(turn: Turn, source: str) -> settings.Settings:
    source = source.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    check_text(source, "configuration", allow_secret=False, required=False)
    stated, before = settings.parse(source), turn.state.settings
    if source != turn.state.config:
        turn.do(Configure(stated, source))
        pairs = zip(before._fields, before, turn.state.settings, strict=True)
        changed = [f"{name} to {_spoken(new)}" for name, old, new in pairs if old != new]
        turn.describe("config", f"sets {text.listing(changed)}" if changed else "edits config.yaml")
    return turn.state.settings


def _spoken(value: object) -> str:
    return (" ".join(value) if isinstance(value, tuple) else str(value)) or "nothing"


def repair(turn: Turn, resume: str, skipped: list[str]) -> None:
    turn.do(Repair(resume, tuple(skipped)))
    turn.describe("repair", f"repairs the ledger, skipping {text.count(len(skipped), 'commit')}")
