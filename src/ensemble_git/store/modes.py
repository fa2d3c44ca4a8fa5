"""Files in a repository that a group shares. The quiet hook imports this."""

import os

_SHARED = 0o2020  # `core.sharedRepository` makes directories set-group-id and group-writable
_GROUP = 0o070


def share(path: str, mode: int = 0o666) -> None:
    """Give that group its part of `mode`, whatever the umask."""
    try:
        if os.stat(os.path.dirname(path)).st_mode & _SHARED == _SHARED:
            os.chmod(path, os.stat(path).st_mode | (mode & _GROUP))
    except OSError:
        pass
