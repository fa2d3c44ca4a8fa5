"""The forecast of merge conflicts, as JSON and as text. A `limit` bounds each list."""

from typing import Any

from ensemble_git.project.forecast import Outlook, Pair, Side
from ensemble_git.rules import text


def shape(outlook: Outlook, limit: int = 0) -> dict[str, Any]:
    pairs = [
        {
            "sides": [_side(pair.first), _side(pair.second)],
            "clean": pair.clean,
            "conflicts": pair.conflicts[: limit or None],
            "overlaps": pair.overlaps[: limit or None],
            "omitted": _omitted(pair, limit),
        }
        for pair in outlook.pairs[: limit or None]
    ]
    return {"clear": outlook.clear, "sides": list(map(_side, outlook.sides)), "pairs": pairs}


def prose(outlook: Outlook, limit: int = 0) -> str:
    lines = []
    for pair in outlook.pairs[: limit or None]:
        lines.append(text.one_line(f"{pair.first.label} and {pair.second.label}"))
        conflicts = pair.conflicts or ("(a directory that was moved in two ways)",) * (
            not pair.clean
        )
        for kind, paths in (("conflict", conflicts), ("overlap ", pair.overlaps)):
            lines += [f"  {kind}  {text.one_line(path)}" for path in paths[: limit or None]]
        if omitted := _omitted(pair, limit):
            lines.append(f"  and {text.count(omitted, 'more file')}")
    worktrees = text.count(sum(not side.is_base for side in outlook.sides), "worktree")
    among = " and ".join([worktrees, *(side.label for side in outlook.sides if side.is_base)])
    failing = sum(not pair.clean for pair in outlook.pairs)
    verdict = f"{text.count(failing, 'pair')} would conflict" if failing else "no conflicts"
    return "\n".join([*lines, f"{verdict} among {among}"])


def _side(side: Side) -> dict[str, Any]:
    branch = side.branch or None
    return {"name": side.name, "branch": branch, "agents": side.agents, "base": side.is_base}


def _omitted(pair: Pair, limit: int) -> int:
    return sum(len(paths[limit:]) for paths in (pair.conflicts, pair.overlaps)) if limit else 0
