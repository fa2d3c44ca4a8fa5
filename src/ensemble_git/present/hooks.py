"""The state of the git hooks, as JSON and as text."""

import os
from collections.abc import Sequence

from ensemble_git.present import prose, shapes
from ensemble_git.project import hooklines
from ensemble_git.project.hookfiles import CALLED, MANUAL, Hook


def shape(hook: Hook) -> shapes.Json:
    fixed = {"name": hook.name, "state": hook.state, "runs": hook.runs, "path": hook.path}
    return fixed | shapes.given(note=hook.note, line=hook.line)


def status(hooks: Sequence[Hook]) -> list[str]:
    rows = [(hook.name, hook.state, _short(hook.path), hook.note) for hook in hooks]
    return [prose.table(("HOOK", "STATE", "FILE", "NOTE"), rows), *_to_add(hooks)]


def after_install(hooks: Sequence[Hook]) -> list[str]:
    lines = []
    if running := [hook.name for hook in hooks if hook.runs]:
        lines.append(f"git hooks in place: {', '.join(running)}")
    for hook in hooks:
        if hook.note and hook.state != MANUAL:
            lines.append(f"{hook.name}{'' if hook.runs else ' is not in place'}: {hook.note}")
    return lines + _to_add(hooks)


def after_uninstall(removed: Sequence[str], hooks: Sequence[Hook]) -> list[str]:
    lines = [f"removed {_short(path)}" for path in removed] or ["no hooks of ours were installed"]
    callers = dict.fromkeys(hook.path for hook in hooks if hook.state == CALLED)
    return lines + [f"{_short(path)} still calls `ensemble hooks run`" for path in callers]


def _to_add(hooks: Sequence[Hook]) -> list[str]:
    lines = []
    for hook in hooks:
        if hook.state == MANUAL:
            lines.append(f"{hook.name} is not in place: {hook.note}. Add this {_where(hook)}:")
            lines += [f"    {line}" for line in hook.line.splitlines()]
    return lines


def _where(hook: Hook) -> str:
    path = _short(hook.path)
    if path.endswith(".yml"):
        return f"to {path}"
    if not os.path.exists(hook.path):
        return f"to a new executable shell script, {path}"
    return f"as the {'first' if hooklines.reads_input(hook.name) else 'last'} step of {path}"


def _short(path: str) -> str:
    return path.removeprefix(os.getcwd() + "/")
