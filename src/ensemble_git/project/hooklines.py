"""The lines by which a hook that is not ours calls the guard. They pass where `ensemble` is
absent, since they may be committed for a whole team."""

import re
from shlex import quote

_ABSENT = "! command -v ensemble >/dev/null"


def shell(name: str, ref: str = "") -> str:
    return _call(name, ref, '"$1"') + " || exit"


def lefthook(name: str, ref: str) -> str:
    return "\n".join(
        [
            f"{name}:",
            "  commands:",
            "    ensemble:",
            f"      run: '{_call(name, ref, '{1}')}'",
            *["      use_stdin: true"] * (not name.endswith("commit")),
        ]
    )


def is_in(name: str, source: str) -> bool:
    """Whether a script or a configuration calls this hook, outside a comment."""
    return bool(re.search(rf"(?m)^[^#\n]*ensemble[\"']? +hooks +run +{name}\b", source))


def _call(name: str, ref: str, argument: str) -> str:
    call = f"ensemble hooks run {name}"
    if name == "reference-transaction":
        skip = f'[ {argument} != prepared ] || ! move=$(grep -F " "{quote(ref)})'
        return f'{skip} || {_ABSENT} || echo "$move" | {call} prepared'
    return f"{_ABSENT} || {call}" + (f" {argument}" if name == "pre-push" else "")
