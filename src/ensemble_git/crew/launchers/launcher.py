"""What the crew needs of a runtime."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from ensemble_git.crew.definitions import Role
from ensemble_git.crew.members import Member


class Launch(NamedTuple):
    member: Member
    wiring: Sequence[str]  # the arguments that bring the hooks and the MCP server
    briefing: str
    prompt: str
    headless: bool


class Heard(NamedTuple):
    """One fact from a transcript."""

    kind: Literal["busy", "idle", "interrupted", "model", "said", "called", "refused"]
    text: str = ""


class Launcher(Protocol):
    def command(self, launch: Launch) -> list[str]:
        """One headless turn, or the terminal interface. Either continues the run's conversation."""

    def ignored(self, role: Role) -> list[str]:
        """What the role asks for and does not get."""

    def transcript(self, member: Member, env: Mapping[str, str]) -> tuple[str, str] | None:
        """The id and the file of the conversation that this run began, once there is one."""

    def hear(self, record: Any) -> Iterator[Heard]:
        """The facts in one line of the transcript."""

    def wake(self, conversation: str, notice: str) -> list[str]:
        """A command that starts a turn in an idle terminal, if the wiring alone may not."""


def option(name: str, value: str) -> list[str]:
    return [name, value] if value else []


def words_of(content: Any) -> str:
    """The text of a message's content, which is text or a list of blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content or () if "text" in block)


def chosen_tools(
    role: Role, spellings: Mapping[str, str], reading: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The role's tools in a runtime's spelling, and those that a read-only role cannot have."""
    named = dict.fromkeys(spellings.get(tool.lower(), tool) for tool in role.tools)
    if not role.read_only:
        return list(named), []
    kept = [tool for tool in named if tool in reading]
    dropped = [f"the tool {tool}, since it is read-only" for tool in named if tool not in reading]
    return kept or list(reading), dropped
