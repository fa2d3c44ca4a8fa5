"""All that the crew itself says to a member. Tasks arrive as mail, and are never part of this."""

from collections.abc import Sequence

from ensemble_git.crew.members import Member
from ensemble_git.rules import text
from ensemble_git.rules.records import Message


def standing(member: Member) -> str:
    """The role's prompt, after the rules of the crew."""
    place = f"your own worktree, on the branch {member.branch}" if member.branch else "a checkout"
    limits = "You are read-only: change no file. " if member.role.read_only else ""
    return f"""\
You are {member.name}, an agent that {member.parent} started. You work in {place}. {limits}

Work reaches you as requests in the ensemble ledger. Use the tools of the `ensemble` MCP server, \
also where a notice names an `ensemble` command.
- Read your mail with `inbox`.
- A request stays open until you end it, and its sender sees nothing else that you say. End it \
with `request`: action `done` and the whole result as the body, or `blocked` or `nack` and why.
- To ask something, `send` a message of type `question` with `about` set to the request's id, and \
end your turn. The answer wakes you. No answer is not an approval.
- If a permission is refused, do not work around it: report it.
- End your turn when nothing is left to do. Start no other agents.

{member.role.prompt}"""


def reminder(requests: Sequence[Message]) -> str:
    ids = text.listing([request.id for request in requests], 10)
    return (
        f"ensemble: still open: {ids}. Go on with the work, and end each with the `request` tool: "
        "`done` with the result, or `blocked` with the reason. Its action `show` gives the text."
    )
