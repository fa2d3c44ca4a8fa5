"""The one place that runs `git`."""

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from ensemble_git import gitfiles
from ensemble_git.errors import LedgerUnavailable
from ensemble_git.rules.text import excerpt

if TYPE_CHECKING:
    import subprocess

# These name one repository's parts, as inside a git hook, and would leak into a call for another.
_LOCAL_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"),
    *("GIT_IMPLICIT_WORK_TREE", "GIT_NAMESPACE", "GIT_CONFIG"),
)
_GUEST = (
    *("-c", "core.hooksPath=/dev/null"),
    *("-c", "core.fsync=committed,pack-metadata,reference"),
    *("-c", "core.fsyncMethod=fsync"),
    *("-c", "gc.auto=0", "-c", "maintenance.auto=false"),
)


class Result(NamedTuple):
    code: int
    output: bytes
    errors: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.output).removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.output).split("\0")[:-1]


class GitFailed(LedgerUnavailable):
    kind = "git_failed"


class GitTimedOut(GitFailed):
    """git was stopped at its deadline."""


def run(
    directory: str,
    *arguments: str,
    stdin: bytes = b"",
    check: bool = True,
    env: Mapping[str, str] | None = None,
    timeout: float = 600,
    detached: bool = False,
) -> Result:
    """Run git in a worktree or a git directory: no hooks, no prompts, no optional index writes.

    A `detached` git has no terminal for ssh to prompt on, and is stopped with all that it started.
    """
    import subprocess

    environment = {k: v for k, v in os.environ.items() if k not in _LOCAL_VARIABLES}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    environment |= env or {}
    # Named outright, a git directory is accepted under `safe.bareRepository=explicit`.
    is_git_dir = os.path.isdir(f"{directory}/objects") and not os.path.lexists(f"{directory}/.git")
    place = ("--git-dir=.",) if is_git_dir else ()
    try:
        process = subprocess.Popen(
            ["git", "-C", directory, *place, *_GUEST, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            start_new_session=detached,
        )
    except FileNotFoundError:
        raise GitFailed("git is not on the PATH", "install git 2.39 or later") from None
    with process:
        try:
            output, errors = process.communicate(stdin, timeout)
        except BaseException as error:
            _stop(process, detached)
            if not isinstance(error, subprocess.TimeoutExpired):
                raise
            raise GitTimedOut(
                f"git {arguments[0]} did not finish in {timeout:g} s", "try again"
            ) from None
    result = Result(process.returncode, output, errors.decode(errors="replace"))
    if check and result.code:
        raise GitFailed(
            f"git {arguments[0]} failed: {excerpt(result.errors, 300)}", "run `ensemble doctor`"
        )
    return result


def _stop(process: "subprocess.Popen[bytes]", whole_group: bool) -> None:
    """Gently first, so that git removes its lock files."""
    import signal
    import subprocess

    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            if whole_group:
                os.killpg(process.pid, number)
            else:
                process.send_signal(number)
            process.wait(1)


def read_ref(common: str, name: str) -> str:
    """The commit that a ref names, or ""."""
    if gitfiles.uses_reftable(common):
        return run(common, "rev-parse", "--quiet", "--verify", name, check=False).text
    return gitfiles.ref(common, name)
