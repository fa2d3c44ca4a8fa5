"""The tools that `ensemble mcp --crew` adds. None approves a role or widens a permission."""

import os
from typing import Literal

from ensemble_git.crew import processes, reports
from ensemble_git.crew.crew import Crew
from ensemble_git.crew.starting import Order
from ensemble_git.errors import InvalidInput, UsageError
from ensemble_git.ledger import Ledger
from ensemble_git.rules import text
from ensemble_git.runtimes.mcp.tool import Tool, Words

_LINES = 60


def spawn(
    ledger: Ledger,
    role: str,
    task: str = "",
    name: str = "",
    runtime: str = "",
    place: str = "",
    model: str = "",
    base: str = "",
    claims: Words = (),
) -> str:
    """Start an agent in a new worktree; it sees only task. role: scout, planner, worker, reviewer.
    runtime: claude, codex, pi. place: tmux, herdr, headless"""
    members = _crew(ledger)
    # A path would let the caller write a definition, and run it as the user's own.
    if role.lower() not in (entry.definition.role.name.lower() for entry in members.roles()[0]):
        raise InvalidInput(f"there is no role {text.quoted(role)}", "list them with crew: roles")
    order = Order(role, name, runtime, place, model, base, task=task or None, claims=claims)
    return reports.started(members.spawn(order), "started")


def delegate(ledger: Ledger, name: str, task: str, claims: Words = (), timeout: str = "") -> str:
    """Give a started agent a request. Returns its id, for wait"""
    return reports.delegated(name, _crew(ledger).delegate(name, task, claims, timeout))


def crew(
    ledger: Ledger,
    action: Literal[
        "roles", "status", "read", "interrupt", "conversations", "resume", "close", "prune"
    ],
    name: str = "",
    conversation: str = "",
) -> str:
    """Look at or control the agents that were started"""
    members = _crew(ledger)
    if action == "roles":
        return reports.roles(members.roles()[0])
    if action == "status":
        return reports.status(members.status(name))
    if action == "prune":
        return reports.closed(members.prune(), "pruned")
    if not name:
        raise UsageError(f"{action} needs a name", "status lists them")
    if action == "read":
        return "\n".join(members.read(name, _LINES).rows) or "nothing yet"
    if action == "interrupt":
        return f"interrupted {members.interrupt(name).name}"
    if action == "conversations":
        found = members.conversations(name)
        return reports.conversations(members.roster.get(name), found, ledger.now())
    if action == "resume":
        return reports.started(members.resume(name, conversation), "resumed")
    return reports.closed(members.close(name))


def _crew(ledger: Ledger) -> Crew:
    """This server ends when its agent does."""
    return Crew(ledger, processes.find(os.getpid()))


TOOLS = [Tool(spawn, slow=True), Tool(delegate, slow=True), Tool(crew, slow=True)]
