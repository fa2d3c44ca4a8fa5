"""A repository's own configuration."""

import contextlib
import os
import re
from collections.abc import Mapping
from functools import lru_cache

from ensemble_git import gitfiles
from ensemble_git.errors import LedgerUnavailable

# A header, a comment, or a key whose value has no quoting. git is sure to accept these.
_PLAIN_LINE = re.compile(r'\[[a-z]+(?: "[^"\\]*")?\]|[#;].*|[a-z][a-z0-9-]* *(?:=[^"\\]*)?|')


def settings(common: str) -> Mapping[str, str]:
    """The repository's own settings, with section and key in lower case."""
    return _settings(f"{common}/config", _version(common))


def get(common: str, name: str, default: str = "") -> str:
    """One of `settings`. A plain file that lacks it is not parsed, which spares loading pygit2."""
    return _setting(f"{common}/config", _version(common), name, default)


def _version(common: str) -> tuple[int, ...]:
    with contextlib.suppress(FileNotFoundError):
        status = os.stat(f"{common}/config")
        return status.st_ino, status.st_mtime_ns, status.st_size
    return ()


@lru_cache(maxsize=64)
def _setting(path: str, version: tuple[int, ...], name: str, default: str) -> str:
    section, *_, key = name.split(".")
    with contextlib.suppress(OSError):
        text = gitfiles.read(path).lower()
        may_hold = "[include" in text or (f"[{section}" in text and key in text)
        lines = (line.strip(" \t\r") for line in text.split("\n"))
        if not may_hold and all(map(_PLAIN_LINE.fullmatch, lines)):
            return default
    return _settings(path, version).get(name, default)


@lru_cache(maxsize=16)
def _settings(path: str, version: tuple[int, ...]) -> Mapping[str, str]:
    import pygit2

    try:
        entries = pygit2.Config(path) if version else ()
        return {e.name: "true" if e.value is None else e.value for e in entries}
    except (pygit2.GitError, OSError, ValueError) as error:
        raise LedgerUnavailable(f"cannot read {path}: {error}", "mend that file") from None
