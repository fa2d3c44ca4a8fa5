"""Commands whose libraries are installed only on request."""

import contextlib
from collections.abc import Iterator

from ensemble_git.errors import UsageError

_PACKAGES = {"mcp": "mcp", "ui": "rich jinja2"}


@contextlib.contextmanager
def needing(extra: str, command: str) -> Iterator[None]:
    """Around the imports that need `extra`."""
    try:
        yield
    except ImportError as error:
        raise UsageError(
            f"`{command}` needs the `{extra}` extra ({error})",
            f"add it with `pipx inject ensemble-git {_PACKAGES[extra]}`, "
            f"or install ensemble-git again from its clone as '.[{extra}]'",
        ) from None
