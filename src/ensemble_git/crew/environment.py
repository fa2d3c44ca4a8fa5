"""What a child inherits, and which process it ends with."""

import re
from collections.abc import Mapping

from ensemble_git.crew import processes
from ensemble_git.crew.processes import Process
from ensemble_git.project import sessions

# These describe the parent's conversation, identity or checkout. Keys and settings do pass.
_PARENTS_OWN = re.compile(
    r"CLAUDECODE|CLAUDE_(PID|PROJECT_DIR|ENV_FILE|EFFORT|PLUGIN_\w+)"
    r"|CLAUDE_CODE_(SESSION_\w+|CHILD_SESSION|MESSAGING_\w+|ENTRYPOINT|EXECPATH|SSE_PORT)"
    r"|CODEX_(THREAD_ID|SESSION_ID|CI|SANDBOX\w*|PERMISSION_PROFILE|TOOL_CALL_ID|VERSION|MANAGED_\w+)"
    r"|PI_(SESSION_\w+|MODEL|PROVIDER|REASONING_LEVEL|CODING_AGENT)"
    r"|GEMINI_CLI|AI_AGENT|(PI_)?ENSEMBLE_(AGENT|ROOT|CREW|MCP_CLIENT)"
    r"|GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|PREFIX)|(OLD)?PWD"
)
_TERMINAL = re.compile(r"TERM|TERM_PROGRAM\w*|COLORTERM|COLUMNS|LINES|TMUX(_PANE)?|HERDR_\w+")
_CONVERSATIONS = (*sessions.VARIABLES, "GEMINI_CLI")


def without_parent(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not _PARENTS_OWN.fullmatch(name)}


def inherited(env: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in without_parent(env).items() if not _TERMINAL.fullmatch(k)}


def of_terminal(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if _TERMINAL.fullmatch(name)}


def agent_process(env: Mapping[str, str]) -> Process:
    """The runtime that this command runs under: the nearest ancestor that was not itself
    started with the conversation's variables. No process for a person."""
    marks = [processes.started_with(name, env[name]) for name in _CONVERSATIONS if env.get(name)]
    for ancestor in processes.ancestors() if marks else ():
        if not all(ancestor.pid in pids for pids in marks):
            return ancestor
    return Process()
