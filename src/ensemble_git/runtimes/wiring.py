"""Putting the hooks, the MCP server and the skill into a runtime's files, and taking them out."""

import contextlib
import importlib
import os
import shutil
from typing import NamedTuple

from ensemble_git.errors import Busy, LedgerUnavailable, UsageError
from ensemble_git.project import discovery
from ensemble_git.project.discovery import Worktree
from ensemble_git.runtimes import pieces
from ensemble_git.runtimes.pieces import Piece
from ensemble_git.runtimes.runtime import ADD_MCP, Env, Runtime, SessionWiring, has_mcp, program
from ensemble_git.store import disk

NAMES = ("claude", "codex", "pi")
NO_MCP = f"the MCP server is not installed; {ADD_MCP}, then run this again"

_EXCLUDED = "# ensemble setup"


class Change(NamedTuple):
    piece: str
    path: str
    action: str  # added, updated, removed or unchanged


class Wired(NamedTuple):
    changes: list[Change]
    left_for_user: list[str]


def runtime(name: str) -> Runtime:
    if name not in NAMES:
        raise UsageError(f"there is no runtime {name!r}", f"use one of {', '.join(NAMES)}")
    module: Runtime = importlib.import_module(f"ensemble_git.runtimes.{name}")
    return module


def for_session(name: str, here: Worktree, env: Env) -> SessionWiring:
    """What to add to the runtime's command line, to wire one session and leave its files alone."""
    arguments, remarks = runtime(name).for_session(here, env)
    return SessionWiring(arguments, remarks + [NO_MCP] * (not has_mcp()))


def setup(
    name: str, here: Worktree, env: Env, *, remove: bool = False, dry_run: bool = False
) -> Wired:
    """Nothing is written unless every file can be edited."""
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    changes = []
    for piece in _pieces(name, here, env, remove):
        if piece.path not in before:
            before[piece.path] = after[piece.path] = pieces.read(piece.path)
        old = after[piece.path]
        new = after[piece.path] = pieces.edited(piece, old, not remove)
        was_there = pieces.edited(piece, old, False) != old
        action = "removed" if remove else "updated" if was_there else "added"
        changes.append(Change(piece.name, piece.path, "unchanged" if new == old else action))
    for path in () if dry_run else before:
        if after[path] != before[path]:
            _write(path, before[path], after[path])
    return Wired(changes, [] if remove else _left(name, here, env))


def _pieces(name: str, here: Worktree, env: Env, remove: bool) -> list[Piece]:
    found = runtime(name).pieces(here, env)
    found = [piece for piece in found if remove or has_mcp() or not piece.name.startswith("mcp")]
    main = discovery.worktrees(here)[0].top
    inside = [p.path[len(main) :] for p in found if main and p.path.startswith(f"{main}/.claude/")]
    return [*found, _exclusion(here, list(dict.fromkeys(inside)))] if inside else found


def _exclusion(here: Worktree, paths: list[str]) -> Piece:
    """These files name this machine's paths, and must not be committed by a `git add -A`."""
    block = "".join(f"{line}\n" for line in (_EXCLUDED, *paths))

    def edit(text: str, wanted: bool) -> str:
        if not wanted:
            return text.replace(block, "")
        return text if block in text else text + "\n" * (text[-1:] not in ("", "\n")) + block

    return Piece("ignore rule", f"{here.common}/info/exclude", edit)


def _left(name: str, here: Worktree, env: Env) -> list[str]:
    left = runtime(name).left_for_user(here, env) + [NO_MCP] * (not has_mcp())
    if not shutil.which("ensemble", path=env.get("PATH")):
        left.append(f"an agent's shell needs `ensemble`; add {os.path.dirname(program())} to PATH")
    return left


def _write(path: str, old: str, new: str) -> None:
    """Whole and durably. A link stays a link, and a private file stays private."""
    real = os.path.realpath(path)
    try:
        if not new and not os.path.islink(path):
            os.unlink(path)
            with contextlib.suppress(OSError):
                _remove_empty(os.path.dirname(path))
            return
        new = new or "{}\n" * path.endswith(".json")
        with disk.Staging() as staging:
            temporary = staging.add(os.path.dirname(real), ".tmp-{}", new.encode(), 0o600)
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(real, temporary)
            staging.sync()
            # A runtime that is running writes its own files too.
            if pieces.read(path) != old:
                raise Busy(f"{path} changed meanwhile", "run this again")
            staging.rename(temporary, real)
    except OSError as error:
        raise LedgerUnavailable(
            f"cannot write {path}: {error.strerror}", "make it writable, then run this again"
        ) from None


def _remove_empty(directory: str) -> None:
    while os.path.basename(directory) in ("ensemble", "skills", "extensions", ".claude"):
        os.rmdir(directory)
        directory = os.path.dirname(directory)
