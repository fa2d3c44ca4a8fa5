"""A repository's own configuration. A plain file is read here, which spares starting git."""

import contextlib
import os
import re
from collections.abc import Mapping

from ensemble_git import git, gitfiles
from ensemble_git.errors import InvalidInput, LedgerUnavailable
from ensemble_git.rules.text import excerpt

# A header, a key whose value has no quoting and no comment, a comment, or nothing.
_PLAIN_LINE = re.compile(
    r'\[(?P<section>[A-Za-z]+)(?: "(?P<subsection>[^"\\]+)")?\]'
    r'|(?P<key>[A-Za-z][A-Za-z0-9-]*) *= *(?P<value>[^"\\#;]*)'
    r"|[#;].*|"
)
# By repository: the files that were read, their stamps, and the settings.
_known: dict[str, tuple[list[str], list[str], Mapping[str, str]]] = {}


def settings(common: str) -> Mapping[str, str]:
    """With section and key in lower case. They are read again when one of their files changes."""
    read, stamps, found = _known.get(common) or ([f"{common}/config"], [""], {})
    if stamps != (now := list(map(gitfiles.stamp, read))):
        found, sources = _read(common)
        added = sorted(sources - set(read))
        _known[common] = read + added, now + list(map(gitfiles.stamp, added)), found
    return found


def files(common: str) -> list[str]:
    """The config, and all that it includes or would include."""
    settings(common)
    return _known[common][0]


def check_changeable(common: str, name: str) -> None:
    """An included file may serve other repositories too, so it is the user's to edit."""
    from shlex import quote

    for file, key, _ in _listed(common):
        if key == name and file != f"{common}/config":
            raise InvalidInput(
                f"{name} is set in {file}, which this repository's git config includes",
                f"take it out with `git config --file {quote(file)} --unset {name}`, and try again",
            )


def _read(common: str) -> tuple[Mapping[str, str], set[str]]:
    """The settings, and the files that are included, which may be empty or absent so far."""
    with contextlib.suppress(OSError):
        if (found := _if_plain(gitfiles.read(f"{common}/config"))) is not None:
            return found, set()
    rows = _listed(common)
    included = {
        os.path.join(os.path.dirname(file), os.path.expanduser(value))
        for file, name, value in rows
        if name.startswith("include") and name.endswith(".path")
    }
    return {name: value for _, name, value in rows}, included


def _listed(common: str) -> list[tuple[str, str, str]]:
    """The file, name and value of each setting. Only git knows all conditions of an include."""
    asked = ("config", "--local", "--includes", "--list", "--show-origin", "-z")
    done = git.run(common, *asked, check=False)
    if done.code:
        reason = excerpt(done.errors.removeprefix("fatal: "), 200)
        raise LedgerUnavailable(f"cannot read {common}/config: {reason}", "mend that file")
    origins = (os.path.join(common, source.removeprefix("file:")) for source in done.fields[::2])
    entries = (entry.partition("\n") for entry in done.fields[1::2])
    return [
        (os.path.normpath(file), name, value if has_value else "true")
        for file, (name, has_value, value) in zip(origins, entries, strict=True)
    ]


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
