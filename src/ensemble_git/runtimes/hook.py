"""`ensemble hook RUNTIME`: what a runtime runs on every tool call.

Whatever goes wrong here, the agent goes on: exit 2 or a stray key would change what it may do.
"""

from __future__ import annotations

import os
import sys

from ensemble_git import gitfiles, quick
from ensemble_git.project import sessions
from ensemble_git.runtimes import quiet
from ensemble_git.runtimes.call import EDIT, EVENTS, Call, is_denial, with_warning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ensemble_git.project.discovery import Worktree

_OPTIONS = {"--agent": "agent", "--from": "agent", "--root": "root"}
_MOST_MIB = 32  # the input holds all that a tool wrote or returned


def main(arguments: list[str]) -> int:
    words, options, rest = [], {}, iter(arguments)
    for word in rest:
        option, _, value = word.partition("=")
        if option in _OPTIONS:
            options[_OPTIONS[option]] = value or next(rest, "")
        elif word not in ("--json", "--wake"):
            words.append(word)
    if len(words) != 1 or words[0] not in sessions.ID_VARIABLES:
        sys.stderr.write(
            "error: the hook needs one of claude, codex and pi, so it guards nothing\n"
            "hint: run `ensemble setup claude`, `codex` or `pi` again\n"
        )
        return 1
    return run(words[0], "--wake" in arguments, **options)


def run(runtime: str, wake: bool, agent: str = "", root: str = "") -> int:
    env = {**os.environ, "ENSEMBLE_ROOT": root} if root else os.environ
    call = here = None
    replies = []
    try:
        document = sys.stdin.buffer.read((_MOST_MIB << 20) + 1)
        if len(document) > _MOST_MIB << 20:
            warning = f"ensemble: a hook's input was over {_MOST_MIB} MiB, so it was not checked."
            print(with_warning("", warning))
            return 0
        call = Call(runtime, document.decode(errors="replace"), env, agent)
        is_ours = call.event in EVENTS and (call.event != EDIT or call.paths)
        for here in _checkouts(call) if is_ours else ():
            if wake:
                from ensemble_git.runtimes import waking

                return waking.serve(call, here)
            replies.append(_answer(call, here))
    except Exception as error:
        replies.append("" if wake else _fault(error, call, here))
    if reply := max(replies, key=lambda reply: (is_denial(reply), bool(reply)), default=""):
        sys.stdout.write(reply + "\n")
    return 0


def _answer(call: Call, here: Worktree) -> str:
    if (reply := quiet.answer(call, here)) is not None:
        return reply
    try:
        from ensemble_git import libgit2
        from ensemble_git.runtimes import answers

        libgit2.owns_process = True
        reply, trouble = answers.answer(call, here)
    except Exception as error:
        return _fault(error, call, here)
    if trouble and _is_first(f"{call.key}.trouble", call, here):
        warning = f"the edit guard cannot write to the ledger ({_kind(trouble)})"
        return with_warning(reply, f"ensemble: {warning}; run `ensemble doctor`.")
    return reply


def _checkouts(call: Call) -> list[Worktree]:
    """One for each ledger with a say: the agent's own, and that of an edited file's repository.

    An agent that has changed directory can still edit the project's files.
    """
    found: dict[str, Worktree] = {}
    places = (call.cwd, call.env.get("CLAUDE_PROJECT_DIR"), *map(os.path.dirname, call.paths))
    for place in filter(None, dict.fromkeys(places)):
        here = quick.place(place, call.env)
        if here is None or here.common in found:
            continue
        if _has_had_ledger(here) or gitfiles.ref(here.common, "refs/heads/ensemble"):
            found[here.common] = here
            if call.event != EDIT:
                break
    return list(found.values())


def _has_had_ledger(here: Worktree) -> bool:
    """A branch of that name is no proof: it may hold the project's own code."""
    local = f"{here.common}/ensemble"
    return os.path.isdir(local) or bool(gitfiles.ref(here.common, "refs/ensemble/verified"))


def _fault(error: Exception, call: Call | None, here: Worktree | None) -> str:
    """The session's one warning."""
    kind = _kind(error) if call else "unreadable input"
    if kind == "no_ledger" or (here and not _has_had_ledger(here)):
        return ""
    if call and not _is_first(f"{call.key}.fault", call, here):
        return ""
    warning = f"ensemble: the edit guard is not working ({kind}); run `ensemble doctor`."
    return with_warning("", warning)


def _kind(error: Exception) -> str:
    """An error's own words may quote other agents."""
    return getattr(error, "kind", type(error).__name__)


def _is_first(name: str, call: Call, here: Worktree | None) -> bool:
    # The fault may be that the git directory cannot be written.
    spare = f"{call.env.get('TMPDIR') or '/tmp'}/ensemble-{os.getuid()}-{name}"
    for mark in (sessions.path(here.common, name), spare) if here else (spare,):
        try:
            os.makedirs(os.path.dirname(mark), exist_ok=True)
            os.close(os.open(mark, os.O_CREAT | os.O_EXCL, 0o600))
        except OSError:
            if os.path.lexists(mark):
                return False
        else:
            break
    return True
