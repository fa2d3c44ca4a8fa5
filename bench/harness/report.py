"""The figures as Markdown, each judged against its targets."""

from collections.abc import Iterable, Sequence

from bench.harness import peers
from bench.harness.results import Result
from bench.harness.rows import Row, Target
from bench.harness.timing import ratio

STEADY = 1.2
_LARGE = ", large ledger"
_START, _END = "<!-- figures: `python -m bench --publish` writes from here -->", "<!-- to here -->"


def filled(page: str, figures: str) -> str:
    """`page` with `figures` between its two marks."""
    return f"{page[: page.index(_START)]}{_START}\n\n{figures}\n\n{page[page.index(_END) :]}"


def markdown(results: list[Result]) -> str:
    by_conditions: dict[str, list[str]] = {}
    for result in results:
        by_conditions.setdefault(result.conditions, []).append(_title(result))
    parts = [
        f"Measured with {conditions}" + f" ({'; '.join(titles)})" * (len(by_conditions) > 1) + "."
        for conditions, titles in by_conditions.items()
    ]
    for large in (False, True):
        run = [result for result in results if result.large == large]
        parts += [f"### Summary{_LARGE * large}", *_summary(run)] if run else []
        for result in run:
            lines = _lines(result)
            sized = [line for line in lines if line[0].size is not None]
            parts += [f"### {_title(result)}", "" if large else result.text, _figures(sized)]
            parts.append(_figures([line for line in lines if line[0].size is None]))
    return "\n\n".join(filter(None, parts))


def number(value: float | None) -> str:
    if value is None:
        return "absent"
    digits = 0 if value >= 100 or value == int(value) else 1 if value >= 2 else 2
    return f"{value:,.{digits}f}"


def growth(line: list[Row]) -> float | None:
    """How many times worse the figure is at the largest size than at the smallest."""
    first, last = line[0], line[-1]
    if first is last or not (last.steady and first.value and last.value):
        return None
    return ratio(first.value, last.value) if _is_rate(last) else ratio(last.value, first.value)


def _title(result: Result) -> str:
    return result.title + _LARGE * result.large


def _is_rate(row: Row) -> bool:
    return row.unit.endswith("/s")


def _lines(result: Result) -> list[list[Row]]:
    lines: dict[tuple[str, bool], list[Row]] = {}
    for row in result.rows:
        lines.setdefault((row.name, row.size is None), []).append(row)
    return [sorted(line, key=lambda row: row.size or 0) for line in lines.values()]


def _summary(results: list[Result]) -> list[str]:
    counts, misses, grown, behind = [], [], [], []
    lines = [(result, line) for result in results for line in _lines(result)]
    for kind in ("must", "aim"):
        verdicts = [_meets(line, kind) for _, line in lines if getattr(line[-1], kind)]
        counts.append([kind.capitalize(), *(str(verdicts.count(v)) for v in (True, False, None))])
    growths = [found for _, line in lines if (found := growth(line))]
    steady = sum(found <= STEADY for found in growths)
    counts.append(["Growth within 20%", str(steady), str(len(growths) - steady), "0"])
    for result, line in lines:
        row, name = line[-1], f"{result.title}: {line[0].name}"
        if _meets(line, "must") is False:
            misses.append([name, _judged(line, "must")])
        if (growth(line) or 0) > STEADY:
            grown.append([name, _growth(line)])
        ahead = [
            f"{peer} {number(value)} ({ratio(value, row.value):.2f}x ours)"
            for peer, value in row.beside.items()
            if peer in peers.NAMES and value and (ratio(value, row.value) > 1) == _is_rate(row)
        ]
        if ahead:
            behind.append([name, f"{number(row.value)} {row.unit}", ", ".join(ahead)])
    return [
        _table(["Targets", "Met", "Missed", "Peer absent"], counts),
        _table(["Musts that are missed", "Target"], misses),
        _table(["Growth past 20%", "Growth"], grown),
        _table(["Where a peer does better, at the largest size", "Ours", "Theirs"], behind),
    ]


def _figures(lines: list[list[Row]]) -> str:
    sizes = sorted({row.size for line in lines for row in line}, key=lambda size: size or 0)
    heads = ["Figure" if size is None else f"{size:,} events" for size in sizes]
    rows = []
    for line in lines:
        at = {row.size: f"{number(row.value)} {row.unit}".strip() for row in line}
        others = dict.fromkeys(name for row in line for name in row.beside)
        beside = (f"{name} {_each(row.beside.get(name) for row in line)}" for name in others)
        rows.append(
            [
                line[0].name,
                *(at.get(size, "") for size in sizes),
                "; ".join(beside),
                _judged(line, "must"),
                _judged(line, "aim"),
                _growth(line),
            ]
        )
    return _table(["Path", *heads, "Beside it", "Must", "Aim", "Growth"], rows)


def _growth(line: list[Row]) -> str:
    grown = growth(line)
    return f"{'✓' if grown <= STEADY else '✗'} {grown:.2f}x" if grown else ""


def _each(values: Iterable[float | None]) -> str:
    shown = list(map(number, values))
    return " / ".join(shown[:1] if len(set(shown)) == 1 else shown)


def _meets(line: list[Row], kind: str) -> bool | None:
    verdicts = [row.meets(target) for row in line if (target := getattr(row, kind))]
    return False if False in verdicts else None if None in verdicts else True


def _judged(line: list[Row], kind: str) -> str:
    """The target, and for a relative one the worst ratio that was measured."""
    judged = [row for row in line if getattr(row, kind)]
    if not judged:
        return ""
    target: Target = getattr(judged[-1], kind)
    mark = {True: "✓", False: "✗", None: "?"}[_meets(line, kind)]
    bound = f"{mark} {'≤' if target.is_ceiling else '≥'} {target.bound:,g}"
    if not target.of:
        return f"{bound} {judged[-1].unit}".strip()
    ratios = [found for row in judged if (found := row.against(target))]
    worst = f" ({(max if target.is_ceiling else min)(ratios):.2f}x)" if ratios else ""
    return f"{bound}x {target.of}{worst}"


def _table(heads: Sequence[str], rows: list[list[str]]) -> str:
    """Without the columns that are empty."""
    used = [column for column in range(len(heads)) if any(row[column] for row in rows)]
    lines = [heads, ["---"] * len(heads), *rows] if rows else []
    return "\n".join(f"| {' | '.join(line[column] for column in used)} |" for line in lines)
