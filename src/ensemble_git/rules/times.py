"""Instants and durations. An instant is UTC text of fixed width, so text order is time order.

The quiet hook imports this module, so `datetime` is loaded only where it is used.
"""

from time import gmtime, strftime

from ensemble_git.errors import InvalidInput

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 604_800),
}
_LONGEST = 3650 * _UNITS["d"]


def stamp(seconds: float) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{strftime('%Y-%m-%dT%H:%M:%S', gmtime(whole))}.{milliseconds:03}Z"


def epoch(instant: str) -> float:
    """Seconds since 1970 of an ISO 8601 time. One without a zone is local time."""
    import datetime

    return datetime.datetime.fromisoformat(instant).timestamp()


def later(instant: str, seconds: float) -> str:
    return stamp(epoch(instant) + seconds)


def duration(text: str) -> int:
    """Seconds in `90s`, `1h30m` or `2 days`."""
    from itertools import groupby

    typed = text.strip().lower() if len(text) <= 32 else ""
    runs = ["".join(run).strip() for _, run in groupby(typed, "0123456789".__contains__)]
    numbers, units = runs[::2], runs[1::2]
    if not units or len(numbers) != len(units) or set(units) - _UNITS.keys():
        raise InvalidInput(
            f"{text[:40]!r} is not a duration",
            "write a number and a unit, such as 90s, 30m, 2h, 1h30m or 7d",
        )
    total = sum(int(number) * _UNITS[unit] for number, unit in zip(numbers, units, strict=True))
    if total > _LONGEST:
        raise InvalidInput(f"{text!r} is over the limit of ten years", "give a shorter time")
    return total


def moment(text: str, now: str) -> str:
    """The instant that a person means by `2h`, `2h ago`, `2027-01-02` or a full ISO time."""
    try:
        return later(now, -duration(text.removesuffix("ago")))
    except InvalidInput:
        try:
            return stamp(max(0, epoch(text.strip())))  # a year of three digits would sort last
        except (ValueError, OverflowError, OSError):
            raise InvalidInput(
                f"{text[:40]!r} is not a time",
                "write how long ago, such as 2h, or a date such as 2027-01-02T09:30",
            ) from None


def span(seconds: float) -> str:
    """A length of time, rounded down for reading."""
    for size, unit, least in ((86_400, "days", 2), (3600, "h", 2), (60, "min", 1)):
        if seconds >= size * least:
            return f"{int(seconds // size)} {unit}"
    return f"{max(0, int(seconds))} s"


def relative(instant: str, now: str) -> str:
    gap = epoch(now) - epoch(instant)
    return f"{span(gap)} ago" if gap >= 0 else f"in {span(-gap)}"
