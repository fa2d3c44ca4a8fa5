"""Commands whose libraries are installed only on request."""

import contextlib
from collections.abc import Iterator

from ensemble_git.errors import UsageError


@contextlib.contextmanager
def needing(extra: str, command: str) -> Iterator[None]:
    """Around the imports that need `extra`."""
    try:
        yield
    except ImportError as error:
        raise UsageError(
            f"`{command}` needs the `{extra}` extra ({error})",
            f"install it with `pip install 'ensemble-git[{extra}]'`, or with pipx or uv likewise",
        ) from None
