"""Reading the view without git, for the hook that runs on every tool call.

Imports next to nothing. Every answer is trusted only if the view was the tip's before and after.
"""

from __future__ import annotations

import os
import time

from ensemble_git import gitfiles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BOOT_TOLERANCE = 10


class _Decoding:
    """What the C scanner asks of its caller. The `json` package costs 10 ms to import."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def loads(text: str) -> Any:
    """`json.loads`, for a document with nothing before it but white space."""
    from _json import make_scanner

    try:
        return make_scanner(_Decoding())(text.lstrip(), 0)[0]  # type: ignore[arg-type]
    except (StopIteration, SystemError, ImportError):
        raise ValueError("not JSON") from None


def directory(common: str) -> str:
    return f"{common}/ensemble/view"


def marker_file(common: str) -> str:
    return f"{common}/ensemble/view-state"


def tree_copy(common: str, directory: str) -> str:
    """Where the view keeps a directory's tree, which in a pack ends a long chain of deltas."""
    return f"{common}/ensemble/trees/{directory.replace('/', ',')}"


def is_altered(common: str, folder: str) -> bool:
    """Whether something else, such as `git checkout`, has added or removed a file in this folder.

    An update writes the copy of a folder's tree after the folder, and the marker after the top.
    """
    ours = _changed_at(tree_copy(common, folder) if folder else marker_file(common))
    found = _changed_at(f"{directory(common)}/{folder}")
    return found > ours or bool(ours) != bool(found)


def _changed_at(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def boot_time() -> int:
    """The view is not synced, so after a restart it cannot be trusted."""
    return int(time.time() - time.monotonic())


def config_stamp(files: list[str]) -> str:
    """`ensemble.ref` and the remote are set in these."""
    return "\0".join([f"{gitfiles.stamp(file)} {file}" for file in files])


class Marker:
    """What the view holds: seven lines. The first is `ok` unless an update is under way."""

    __slots__ = ("config", "is_sound", "ref", "stamp", "text", "tree")

    def __init__(self, common: str) -> None:
        self.text = gitfiles.read(marker_file(common))
        state, self.tree, boot, self.config, self.ref, self.stamp, *place = [
            *self.text.split("\n"),
            *[""] * 6,
        ]
        self.is_sound = (
            state == "ok"
            and place[0] == common
            and boot.isdecimal()
            and abs(int(boot) - boot_time()) < _BOOT_TOLERANCE
            and os.path.exists(f"{directory(common)}/.git")
        )


class Glance:
    def __init__(self, common: str) -> None:
        self._common = common
        self._root = directory(common) + "/"
        self._folders = {""}  # those that answers rest on
        self.marker = Marker(common)

    def is_current(self) -> bool:
        """Ask after reading: True means that all that was read is the tip's."""
        marker, common = self.marker, self._common
        is_intact = not any(is_altered(common, folder) for folder in self._folders)
        config_files = [entry.partition(" ")[2] for entry in marker.config.split("\0")]
        is_claimed = (
            marker.is_sound
            and marker.stamp == gitfiles.ref_stamp(common, marker.ref)
            and marker.config == config_stamp(config_files)
            and marker.text == gitfiles.read(marker_file(common))
        )
        if is_claimed and not is_intact:
            try:
                os.unlink(marker_file(common))  # so that the next update rebuilds the view
            except OSError:
                pass
        return is_claimed and is_intact

    def is_whole(self) -> bool:
        """As `is_current`, for a reader who may look into any folder."""
        copies = tree_copy(self._common, "")
        names = os.listdir(copies) if os.path.isdir(copies) else ()
        self._folders.update([name.replace(",", "/") for name in names if name.endswith(",")])
        return self.is_current()

    def names(self, directory: str, containing: str = "") -> list[str]:
        self._folders.add(directory)
        try:
            found = os.listdir(self._root + directory)
        except FileNotFoundError:
            return []
        return sorted(n if n.endswith(".json") else n + "/" for n in found if containing in n)

    def changed_at(self, directory: str) -> int:
        """In nanoseconds. No file of the view is rewritten in place, so any change moves this."""
        return os.stat(self._root + directory).st_mtime_ns

    def record(self, path: str) -> dict[str, Any]:
        """A file's fields, without those that have their default. Empty when it is absent."""
        self._folders.add(path[: path.rfind("/") + 1])
        text = gitfiles.read(self._root + path)
        fields: dict[str, Any] = loads(text) if text else {}
        return fields
