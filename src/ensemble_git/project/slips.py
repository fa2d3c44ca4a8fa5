"""Paths that do not exist as typed, while an evident other reading does. Nothing is guessed."""

import os
import re

from ensemble_git.errors import InvalidInput
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import patterns, text

_LINE_NUMBER = re.compile(r"(:\d+([:-]\d+)?:?|#L\d+(-L?\d+)?)$")
_BRACES = re.compile(r"(.*)\{([^{}]*,[^{}]*)\}(.*)")


def remark(here: Worktree, base: str, typed: str, is_alone: bool) -> str:
    """A warning, or "". `is_alone` says that no other path was given.

    Raises InvalidInput where success would pass for an answer about the file that was meant.
    """

    def exists(path: str, start: str = base) -> bool:
        fixed = re.sub(r"[^/]*[*?].*", "", path)
        return bool(fixed) and os.path.lexists(os.path.join(start, fixed))

    if exists(typed) or typed.lower().startswith(patterns.NAMESPACES):
        return ""
    braces, words = _BRACES.fullmatch(typed), re.split(r"[,\s]+", typed.strip())
    if here.top and exists(typed, here.top):
        meant = text.excerpt(os.path.relpath(os.path.join(here.top, typed), base), 200)
        advice = f"paths are read from the current directory, so did you mean {meant}?"
        if "/" in typed.rstrip("/") and not exists(typed.partition("/")[0]):
            raise InvalidInput(
                f"{text.quoted(typed, 200)} does not exist here; {advice}",
                "spell it from here; a new path of that very name starts with ./",
            )
    elif exists(_LINE_NUMBER.sub("", typed)):
        advice = "leave out the line number"
    elif braces and any(exists(braces[1] + one + braces[3]) for one in braces[2].split(",")):
        advice = "braces are literal, so give each path as an argument of its own"
    elif len(words) > 1 and sum(map(exists, words)) * 2 >= len(words):
        advice = "give each path as an argument of its own"
    elif len(words) > 2 and not is_alone and "/" not in typed and "." not in typed[:-1]:
        advice = "it was taken as a path, and a claim's reason goes after --reason"
    else:
        return ""
    return f"{text.quoted(typed, 200)} does not exist here; {advice}"
