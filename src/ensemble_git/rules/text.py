"""Users' text stays text: limits on the way in, escapes on the way out."""

import re

from ensemble_git.errors import InvalidInput

BODY_LIMIT = 64 * 1024
REASON_LIMIT = 1024

# Controls, line separators, direction overrides and lone surrogates.
_UNSAFE = "[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_ESCAPED = r"\\u([0-9a-f]{4})"


def visible(text: str) -> str:
    """`text` with all that could steer a terminal written as `\\uXXXX`. Lines and tabs stay."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNSAFE, lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str) -> str:
    """For a name that git allows line breaks in, such as a changed path."""
    return visible(text).replace("\n", "\\u000a")


def escape(text: str) -> str:
    """`visible`, in a form that `unescape` reverses exactly."""
    return visible(re.sub(_ESCAPED, r"\\u005cu\1", text) if "\\u" in text else text)


def unescape(text: str) -> str:
    return re.sub(_ESCAPED, lambda found: chr(int(found[1], 16)), text) if "\\u" in text else text


def excerpt(text: str, width: int = 60) -> str:
    """The start of `text` on one safe line."""
    line = visible(" ".join(text[: width * 4].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def quoted(text: str, width: int = 60) -> str:
    """The start of what was typed, with the white space that may be its fault."""
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def listing(items: list[str], most: int = 3) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def check_size(text: str, what: str, limit: int) -> None:
    try:
        fits = len(text) <= limit and len(text.encode()) <= limit
    except UnicodeEncodeError:
        raise InvalidInput(f"the {what} is not valid UTF-8", "convert it to UTF-8") from None
    if not fits:
        advice = "; long text belongs in a committed file that you can point to"
        raise InvalidInput(
            f"the {what} is over the limit of {limit:,} bytes",
            "shorten it" + advice * (limit == BODY_LIMIT),
        )
