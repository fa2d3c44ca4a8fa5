"""From a path as somebody typed it to the one spelling that the ledger keeps."""

import os

from ensemble_git.errors import InvalidInput
from ensemble_git.project import discovery
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import patterns, text, values
from ensemble_git.rules.claims import Target


def target(here: Worktree, base: str, typed: str) -> Target:
    """`typed` is relative to the directory `base`, or absolute and in any worktree."""
    text.check_size(typed, "path", 4 * values.PATTERN_LIMIT)
    if not typed.strip() or "\0" in typed:
        raise InvalidInput("a path is empty or holds a NUL", "name a file, directory or glob")
    if typed.lower().startswith(patterns.NAMESPACES):
        return _named(typed)
    absolute = os.path.join(base, typed)
    found = discovery.locate(here, absolute)
    if found is None and not here.top and not os.path.isabs(typed):
        found = here, os.path.normpath(typed)
    if found is None:
        raise InvalidInput(
            f"{text.excerpt(typed, 200)} is outside this repository and its worktrees",
            "name a path inside it, or resource:NAME for something that is not a file",
        )
    worktree, path = found
    if path in ("", "."):
        return Target(f"worktree:{worktree.name}", True)
    path = _not_named(path)
    if typed.endswith("/") or os.path.isdir(absolute):
        return Target(path + "/")
    is_file = os.path.lexists(absolute) and not patterns.is_glob(path)
    return Target(path, is_file or patterns.looks_like_file(path))


def with_link(here: Worktree, base: str, typed: str) -> list[Target]:
    """A symbolic link is two paths: an edit changes its target, and a commit the link itself."""
    found = target(here, base, typed)
    parent, name = os.path.split(absolute := os.path.join(base, typed))
    if os.path.islink(absolute) and (place := discovery.locate(here, parent)):
        link = Target(_not_named(os.path.join(place[1], name)), True)
        if patterns.key(link.path) != patterns.key(found.path):
            return [found, link]
    return [found]


def _not_named(path: str) -> str:
    return "./" + path if path.lower().startswith(patterns.NAMESPACES) else path


def _named(typed: str) -> Target:
    kind, _, name = typed.partition(":")
    if not name.strip() or patterns.is_glob(name) or "/" in name:
        raise InvalidInput(
            f"{text.quoted(typed)} needs a name with no wildcard or slash",
            "write, for example, resource:port-8080",
        )
    return Target(f"{kind.lower()}:{name}", True)
