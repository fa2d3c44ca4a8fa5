"""Asking after the runtime's own processes. Without Linux's /proc, less can be told."""

import contextlib
import os
import sys

from ensemble_git import gitfiles


def stamp(pid: int) -> str:
    """A name for a process that a later one with the same id does not share."""
    return f"{pid}.{status(pid)[19]}"


def is_alive(process: str) -> bool:
    pid = process.partition(".")[0]
    try:
        os.kill(int(pid), 0)
    except PermissionError:
        pass
    except (ProcessLookupError, ValueError):
        return False
    return stamp(int(pid)) == process and status(int(pid))[0] != "Z"


def arguments(pid: int) -> list[str]:
    if sys.platform == "linux":
        return _read(pid, "cmdline").split("\0")
    import subprocess

    command = ["ps", "-o", "args=", "-p", str(pid)]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()


def variables(pid: int, names: tuple[str, ...]) -> dict[str, str]:
    """These variables, as the process was started with them."""
    entries = (entry.partition("=") for entry in _read(pid, "environ").split("\0"))
    return {name: value for name, _, value in entries if name in names}


def in_terminals(program: str, directory: str) -> list[int]:
    """The user's processes of `program` that read a terminal in `directory`, oldest first."""
    found, directory = [], os.path.realpath(directory)
    for pid in every_id() if sys.platform == "linux" else ():
        with contextlib.suppress(OSError):
            if (
                _read(pid, "comm") == program
                and os.readlink(f"/proc/{pid}/cwd") == directory
                and os.readlink(f"/proc/{pid}/fd/0").startswith(("/dev/pts/", "/dev/tty"))
            ):
                found.append(pid)
    return sorted(found, key=lambda pid: int(status(pid)[19] or 0))


def every_id() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdecimal()]


def status(pid: int) -> list[str]:
    """The fields of proc_pid_stat(5), from the state on. All are empty once it is gone."""
    return _read(pid, "stat").rpartition(")")[2].split() or [""] * 20


def _read(pid: int, name: str) -> str:
    try:
        return gitfiles.read(f"/proc/{pid}/{name}")
    except OSError:
        return ""
