"""One picture: the charted rows at their largest size, each on a scale of its own."""

from html import escape

from bench.harness import peers
from bench.harness.report import number
from bench.harness.results import Result
from bench.harness.rows import Row

_WIDTH, _LABELS, _LONGEST_BAR, _LINE = 720, 150, 450, 20
_OURS, _PEER, _FLOOR = "#1f6feb", "#6e7781", "#d0d7de"


def svg(results: list[Result]) -> str:
    largest: dict[tuple[str, str], Row] = {}
    for result in results:
        for row in sorted(result.rows, key=lambda row: row.size or 0):
            if row.charted and not result.large:
                largest[result.title, row.name] = row
    shapes, y = [], 8
    for (title, name), row in largest.items():
        better = "longer" if row.unit.endswith("/s") else "shorter"
        heading = f"{title}: {name.replace('`', '')}, after {row.size or 0:,} events"
        y += _LINE
        shapes.append(_text(12, y, heading, 'font-weight="bold"'))
        shapes.append(_text(_WIDTH - 12, y, f"{better} is better", 'text-anchor="end"'))
        bars = {"ensemble-git": row.value} | {n: v for n, v in row.beside.items() if v is not None}
        for label, value in bars.items():
            y += _LINE
            length = round(_LONGEST_BAR * value / max(bars.values()))
            fill = _OURS if label == "ensemble-git" else _PEER if label in peers.NAMES else _FLOOR
            shapes += [
                _text(_LABELS - 8, y, label, 'text-anchor="end"'),
                f'<rect x="{_LABELS}" y="{y - 12}" width="{length}" height="15" fill="{fill}"/>',
                _text(_LABELS + length + 6, y, f"{number(value)} {row.unit}"),
            ]
        y += _LINE // 2
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y + 8}" role="img"'
            ' font-family="sans-serif" font-size="12" fill="#1f2328">',
            "<title>ensemble-git beside its peers and floors</title>",
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'
