"""Which paths a claim covers, and whether two claims cover a common one.

The quiet hook imports this module, so it imports nothing.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    Unify = Callable[[str, str], str | None]

NAMESPACES = ("resource:", "worktree:")


def fold(text: str) -> str:
    """The spelling that is compared, so that a Mac and a Linux runner agree."""
    if text.isascii():
        return text.lower()
    from unicodedata import normalize

    return normalize("NFC", normalize("NFD", text).casefold())


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def key(pattern: str) -> str:
    """One value for every spelling of a claim: `Src/`, `src` and `src/**`."""
    folded = fold(pattern).rstrip("/")
    while folded.endswith("/**"):
        folded = folded[:-3]
    return folded


def anchor(pattern: str) -> str:
    """The directories before the first wildcard. Claims are filed under it."""
    folded = key(pattern)
    if not is_glob(folded):
        return folded
    return folded.replace("?", "*").partition("*")[0].rpartition("/")[0]


def anchors_above(path: str) -> list[str]:
    """Every anchor that a claim covering the folded `path` can have."""
    parts = path.split("/") if path else []
    return ["/".join(parts[:depth]) for depth in range(len(parts) + 1)]


def looks_like_file(pattern: str) -> bool:
    """For what is not on disk to ask: `a.py` and `*.py` are files, `api` and `auth*` may not be."""
    stem, _, extension = pattern.rpartition("/")[2].rpartition(".")
    return bool(stem and extension) and not is_glob(extension)


def covers(pattern: str, files_only: bool, path: str) -> bool:
    """Whether a claim covers the folded `path`, in which `*` and `?` are ordinary characters."""
    own = key(pattern)
    if not is_glob(own):
        return path == own or path.startswith(own + "/")
    if path.startswith(NAMESPACES):
        return False
    literal = path.replace("*", "\0").replace("?", "\1")
    return _fit(_segments(own, files_only), literal.split("/"), "**", _meet_segments) is not None


def overlap(first: str, first_files: bool, second: str, second_files: bool) -> str | None:
    """A folded path that both patterns cover, or None when there is none."""
    a, b = key(first), key(second)
    if a.startswith(NAMESPACES) or b.startswith(NAMESPACES):
        return a if a == b else None
    # A pattern that names something inside a "file" shows that it is a directory after all.
    first_files = first_files and not b.startswith(a + "/")
    second_files = second_files and not a.startswith(b + "/")
    common = _meet(_segments(a, first_files), _segments(b, second_files), "**", _meet_segments)
    return None if common is None else "/".join(map(_instance, common)) or "x"


def _segments(folded: str, files_only: bool) -> list[str]:
    return folded.split("/") + ([] if files_only else ["**"])


def _instance(segment: str) -> str:
    name = segment.replace("*", "").replace("?", "x")
    return name if name not in ("", ".", "..") else segment.replace("*", "x")


def _meet_segments(a: str, b: str) -> str | None:
    if not is_glob(a) and not is_glob(b):
        return a if a == b else None
    common = _meet(a, b, "*", _meet_characters)
    if common is None:
        return None
    name = "".join(common)
    if name not in ("", ".", ".."):
        return name
    return name[:1] + "x" + name[1:] if "*" in a and "*" in b else None


def _meet_characters(a: str, b: str) -> str | None:
    return b if a in ("?", b) else a if b == "?" else None


def _meet(a: Sequence[str], b: Sequence[str], star: str, unify: Unify) -> list[str] | None:
    """A sequence that both match: of characters around `*`, or of segments around `**`."""
    if star not in b:
        return _fit(a, b, star, unify)
    if star not in a:
        return _fit(b, a, star, unify)
    # With a star on each side only the ends can disagree: each star absorbs the other's middle.
    (a_head, *a_middle, a_tail), (b_head, *b_middle, b_tail) = _split(a, star), _split(b, star)
    head = _align(a_head, b_head, unify)
    tail = _align(a_tail[::-1], b_tail[::-1], unify)
    if head is None or tail is None:
        return None
    return head + [item for piece in a_middle + b_middle for item in piece] + tail[::-1]


def _fit(pattern: Sequence[str], fixed: Sequence[str], star: str, unify: Unify) -> list[str] | None:
    """Match against a sequence with no star. The leftmost place for a piece is never wrong."""
    head, *pieces = _split(pattern, star)
    if not pieces:
        return _align(head, fixed, unify) if len(head) == len(fixed) else None
    tail = pieces.pop()
    start, end = len(head), len(fixed) - len(tail)
    if start > end:
        return None
    found = _align(head, fixed[:start], unify)
    ending = _align(tail, fixed[end:], unify)
    if found is None or ending is None:
        return None
    for piece in pieces:
        for at in range(start, end - len(piece) + 1):
            placed = _align(piece, fixed[at : at + len(piece)], unify)
            if placed is not None:
                found += [*fixed[start:at], *placed]
                start = at + len(piece)
                break
        else:
            return None
    return [*found, *fixed[start:end], *ending]


def _split(items: Sequence[str], star: str) -> list[list[str]]:
    pieces: list[list[str]] = [[]]
    for item in items:
        if item == star:
            pieces.append([])
        else:
            pieces[-1].append(item)
    return pieces


def _align(a: Sequence[str], b: Sequence[str], unify: Unify) -> list[str] | None:
    """Unify from the left, and keep what is left of the longer one."""
    common = []
    for left, right in zip(a, b, strict=False):
        item = unify(left, right)
        if item is None:
            return None
        common.append(item)
    return [*common, *a[len(common) :], *b[len(common) :]]
