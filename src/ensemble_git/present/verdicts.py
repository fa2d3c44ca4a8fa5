"""A check's verdict as JSON, as text, and in the forms that GitHub Actions shows."""

import posixpath
from typing import NamedTuple

from ensemble_git.present import shapes
from ensemble_git.rules import text
from ensemble_git.rules.guard import Hit, Verdict

MOST_LINES = 50
_MOST_ROWS = 200


class Remark(NamedTuple):
    level: str  # error or warning
    path: str
    sentence: str


def shape(verdict: Verdict) -> shapes.Json:
    return {
        "ok": verdict.clear,
        "checked": verdict.checked,
        "conflicts": list(map(_hit, verdict.blocked)),
        "warnings": list(map(_hit, verdict.warned)),
        "unclaimed": verdict.unclaimed,
    }


def remarks(verdict: Verdict, now: str, most: int = MOST_LINES) -> tuple[list[Remark], int]:
    """The gravest first, and how many were left out."""
    found = [Remark("error", hit.path, hit.sentence(now)) for hit in verdict.blocked[:most]]
    found += [
        Remark("error", path, f"{text.one_line(path)} is not claimed by anybody")
        for path in verdict.unclaimed[:most]
    ]
    found += [Remark("warning", hit.path, hit.sentence(now)) for hit in verdict.warned[:most]]
    total = len(verdict.blocked) + len(verdict.unclaimed) + len(verdict.warned)
    return found[:most], max(0, total - most)


def headline(verdict: Verdict) -> str:
    paths = text.count(verdict.checked, "path")
    faults = [text.count(len(verdict.blocked), "conflict")] * bool(verdict.blocked)
    faults += [text.count(len(verdict.unclaimed), "unclaimed path")] * bool(verdict.unclaimed)
    return f"{' and '.join(faults)} in {paths}" if faults else f"clear: {paths} checked"


def hint(verdict: Verdict, directory: str = "", agent: str | None = None) -> str:
    """What to do about a verdict that is not clear, for somebody in `directory` of the worktree.

    `agent` is the name that they gave with --agent.
    """
    from shlex import quote

    def spelled(path: str) -> str:
        path = posixpath.relpath(f"/{path}", f"/{directory}") if ":" not in path else path
        named = f" --agent {quote(agent)}" if agent else ""
        return quote(f"./{path}" if path.startswith("-") else path) + named

    if not verdict.blocked:
        return f"claim it with `ensemble claim {spelled(verdict.unclaimed[0])}`"
    path, claim = verdict.blocked[0]
    if verdict.is_on_own_branch and not claim.path.startswith("worktree:"):
        return (
            f"{claim.holder} claimed it on this very branch; if that was you under an earlier "
            f"name, ask the user; if not, queue with `ensemble claim {spelled(path)} --queue`"
        )
    ask = f', or ask with `ensemble send {claim.holder} "..."`' * verdict.may_ask
    if claim.path.startswith("worktree:"):
        return f"work in a worktree of your own{ask}"
    if verdict.is_merging:
        return (
            f"only its holder may resolve or edit it in a merge: ask {claim.holder} to transfer "
            "it, or to merge this branch into theirs after your `git merge --abort`"
        )
    return f"join the queue with `ensemble claim {spelled(path)} --queue`{ask}"


def annotation(level: str, message: str, path: str = "") -> str:
    """One workflow command, which nothing in a path or a branch's name can end or add to."""
    place = _escaped(path).replace(":", "%3A").replace(",", "%2C")
    return f"::{level} {f'file={place},' * bool(path)}title=ensemble::{_escaped(message)}"


def summary(verdict: Verdict, now: str) -> str:
    """The job summary. It is one block of HTML, inside which Markdown has no effect."""
    shown, omitted = remarks(verdict, now, _MOST_ROWS)
    rows = [f"<tr><td>{r.level}</td><td>{_code(r.sentence)}</td></tr>" for r in shown]
    rows += [f"<tr><td></td><td>{omitted} more not shown</td></tr>"] * bool(omitted)
    table = ["<table>", *rows, "</table>", ""] if rows else []
    return "\n".join([f"### Claims: {headline(verdict)}", "", *table, ""])


def _escaped(words: str) -> str:
    lines = text.visible(words).replace("%", "%25").replace("\n", "%0A")
    # The runner also obeys its older form of command, anywhere in a line.
    return lines.replace("##[", "##\\[")


def _code(sentence: str) -> str:
    import html

    return f"<code>{html.escape(sentence[:1000])}</code>"


def _hit(hit: Hit) -> shapes.Json:
    return {"path": hit.path, "agent": hit.claim.holder, "claim": shapes.claim(hit.claim)}
