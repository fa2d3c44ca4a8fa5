"""Telling a lock that a killed process left behind from a live one."""

import contextlib
import os
import time

from ensemble_git import gitfiles
from ensemble_git.project import discovery

SIGNATURE = "ensemble-git"
# git skips a name that ends in .lock, and no ref has a tilde. `git fsck` rejects a leading dot.
STAGED_REF = "ensemble~{}.lock"

_OURS_DEAD_AFTER = 0.25
_UNOWNED_DEAD_AFTER = 2.0
_UNKNOWABLE_DEAD_AFTER = 600.0
_READERS = {"log", "show", "diff", "blame", "cat-file", "fsmonitor--daemon", "daemon"}


def is_dead(lock: str, common: str) -> bool:
    """The caller holds the ledger's own lock, so a ref lock with our signature has no owner."""
    made = os.stat(lock).st_mtime
    age = abs(time.time() - made)
    if gitfiles.read(lock) == SIGNATURE:
        return age > _OURS_DEAD_AFTER
    if not os.path.isdir("/proc/self/fd"):
        return age > _UNKNOWABLE_DEAD_AFTER
    return age > _UNOWNED_DEAD_AFTER and not possible_owners(lock, common)


def remove_if_dead(lock: str, common: str) -> bool:
    """Whether the lock is gone now."""
    with contextlib.suppress(FileNotFoundError):
        before = os.stat(lock)
        if not is_dead(lock, common):
            return False
        after = os.stat(lock)
        if (before.st_ino, before.st_mtime_ns) != (after.st_ino, after.st_mtime_ns):
            return False
        os.unlink(lock)
    return True


def possible_owners(lock: str, common: str) -> list[int]:
    """Processes that have the lock open, and gits in this repository that are older than it.

    git closes a lock file while it still holds it, so open files alone do not tell.
    """
    if not os.path.isdir("/proc/self/fd"):
        return []
    age, owners = time.time() - os.stat(lock).st_mtime, []
    uptime = float(gitfiles.read("/proc/uptime").split()[0])
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            name, _, status = gitfiles.read(f"/proc/{pid}/stat").partition("(")[2].rpartition(") ")
            lived = uptime - int(status.split()[19]) / os.sysconf("SC_CLK_TCK")
            if lived + 1 < age:
                continue
            words = gitfiles.read(f"/proc/{pid}/cmdline").split("\0")
            if name.startswith("git") and not _READERS & set(words[:3]):
                where = discovery.discover(os.readlink(f"/proc/{pid}/cwd"))
                if (where and where.common == common) or common in " ".join(words):
                    owners.append(int(pid))
                    continue
            if any(
                os.readlink(f"/proc/{pid}/fd/{n}") == lock for n in os.listdir(f"/proc/{pid}/fd")
            ):
                owners.append(int(pid))
    return owners


def staged_refs(directory: str) -> list[str]:
    """Staged values that a killed writer never renamed. They block nothing."""
    start = STAGED_REF.partition("{")[0]
    names = os.listdir(directory) if os.path.isdir(directory) else []
    return [f"{directory}/{name}" for name in names if name.startswith(start)]
