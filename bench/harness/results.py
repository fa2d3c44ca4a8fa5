"""Each topic's latest figures, kept as JSON so that a topic can be measured again alone."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from bench.harness import options
from bench.harness.rows import Row, Target
from bench.harness.timing import Timing


class Result(NamedTuple):
    topic: str
    large: bool
    title: str
    text: str
    conditions: str
    rows: list[Row]


def save(directory: Path, result: Result) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    fields = result._asdict() | {
        "rows": [_each_figure(_plain, row)._asdict() for row in result.rows]
    }
    name = f"{'large-' * result.large}{result.topic}.json"
    (directory / name).write_text(json.dumps(fields))


def load(directory: Path) -> list[Result]:
    found = []
    for path in directory.glob("*.json"):
        fields = json.loads(path.read_text())
        rows = [
            Row(**row | {kind: row[kind] and Target(*row[kind]) for kind in ("must", "aim")})
            for row in fields["rows"]
        ]
        found.append(Result(**fields | {"rows": [_each_figure(_timed, row) for row in rows]}))
    return in_order(found)


def in_order(results: list[Result]) -> list[Result]:
    order = options.all_topics()
    known = [result for result in results if result.topic in order]
    return sorted(known, key=lambda result: (result.large, order.index(result.topic)))


def _each_figure(convert: Callable[[Any], Any], row: Row) -> Row:
    beside = {name: convert(figure) for name, figure in row.beside.items()}
    return row._replace(value=convert(row.value), beside=beside)


def _plain(figure: float | None) -> object:
    return list(figure.samples.items()) if isinstance(figure, Timing) else figure


def _timed(saved: Any) -> Any:
    return Timing(dict(saved)) if isinstance(saved, list) else saved
