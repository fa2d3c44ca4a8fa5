"""The lines by which a hook that is not ours calls the guard. They pass where `ensemble` is
absent, since they may be committed for a whole team."""

import re
from shlex import quote

NAMES = ("pre-commit", "pre-merge-commit", "pre-push", "reference-transaction")
_ABSENT = "! command -v ensemble >/dev/null"
_KEEP_INPUT = 'refs=$(mktemp) && cat >"$refs" && exec <"$refs" 3<"$refs" && rm "$refs" || exit'


def shell(name: str, ref: str, has_company: bool) -> str:
    """`has_company` when the script has other commands, which may need git's input as well."""
    call = _call(name, ref, '"$1"')
    if has_company and reads_input(name):
        return f"{_KEEP_INPUT}\n{{ {call}; }} <&3 || exit"
    return f"{call} || exit"


def reads_input(name: str) -> bool:
    return not name.endswith("commit")


def lefthook(name: str, ref: str) -> str:
    # lefthook skips a command that it has no files for, so it gets one that is always there.
    return "\n".join(
        [
            f"{name}:",
            "  commands:",
            "    ensemble:",
            "      files: git rev-parse --git-path HEAD",
            f"      run: ': {{files}}; {_call(name, ref, '{1}')}'",
            *["      use_stdin: true"] * reads_input(name),
        ]
    )


def is_in(name: str, source: str) -> bool:
    """Whether a script or a configuration calls this hook, outside a comment."""
    return bool(re.search(rf"(?m)^[^#\n]*ensemble[\"']? +hooks +run +{name}\b", source))


def is_in_pre_commit(name: str, config: str) -> bool:
    """Its pre-push does not count: the framework tells that hook of only one pushed ref."""
    return name.endswith("commit") and bool(re.search(r"(?m)^[^#\n]*\bensemble-commit\b", config))


def _call(name: str, ref: str, argument: str) -> str:
    call = f"ensemble hooks run {name}"
    if name == "reference-transaction":
        skip = f'[ {argument} != prepared ] || ! move=$(grep -F " "{quote(ref)})'
        return f'{skip} || {_ABSENT} || echo "$move" | {call} prepared'
    return f"{_ABSENT} || {call}" + (f" {argument}" if name == "pre-push" else "")
