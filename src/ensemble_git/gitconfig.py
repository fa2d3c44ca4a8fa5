"""A repository's own configuration. A plain file is read here, which spares loading pygit2."""

import contextlib
import os
import re
from collections.abc import Mapping
from functools import lru_cache

from ensemble_git import gitfiles
from ensemble_git.errors import LedgerUnavailable

# A header, a key whose value has no quoting and no comment, a comment, or nothing.
_PLAIN_LINE = re.compile(
    r'\[(?P<section>[A-Za-z]+)(?: "(?P<subsection>[^"\\]+)")?\]'
    r'|(?P<key>[A-Za-z][A-Za-z0-9-]*) *= *(?P<value>[^"\\#;]*)'
    r"|[#;].*|"
)


def settings(common: str) -> Mapping[str, str]:
    """With section and key in lower case."""
    with contextlib.suppress(FileNotFoundError):
        status = os.stat(f"{common}/config")
        return _settings(f"{common}/config", (status.st_ino, status.st_mtime_ns, status.st_size))
    return {}


@lru_cache(maxsize=16)
def _settings(path: str, _version: tuple[int, ...]) -> Mapping[str, str]:
    with contextlib.suppress(OSError):
        if found := _if_plain(gitfiles.read(path)):
            return found
    import pygit2

    try:
        return {e.name: "true" if e.value is None else e.value for e in pygit2.Config(path)}
    except (pygit2.GitError, OSError, ValueError) as error:
        raise LedgerUnavailable(f"cannot read {path}: {error}", "mend that file") from None


def _if_plain(text: str) -> dict[str, str] | None:
    found, section = {}, ""
    for raw in text.split("\n"):
        line = _PLAIN_LINE.fullmatch(raw.removesuffix("\r").strip(" \t"))
        if not (line and line[0].isprintable()) or (line["key"] and not section):
            return None
        if line["section"]:
            section = ".".join(filter(None, (line["section"].lower(), line["subsection"])))
        elif line["key"]:
            found[f"{section}.{line['key'].lower()}"] = line["value"]
    return None if any(name.startswith("include") for name in found) else found
