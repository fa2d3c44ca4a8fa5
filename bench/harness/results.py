"""Each topic's latest figures, kept as JSON so that a topic can be measured again alone."""

import json
from pathlib import Path
from typing import NamedTuple

from bench.harness import options
from bench.harness.rows import Row, Target


class Result(NamedTuple):
    topic: str
    large: bool
    title: str
    text: str
    conditions: str
    rows: list[Row]


def save(directory: Path, result: Result) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    fields = result._asdict() | {"rows": [row._asdict() for row in result.rows]}
    name = f"{'large-' * result.large}{result.topic}.json"
    (directory / name).write_text(json.dumps(fields, indent=1))


def load(directory: Path) -> list[Result]:
    found = []
    for path in directory.glob("*.json"):
        fields = json.loads(path.read_text())
        rows = [
            Row(**row | {kind: row[kind] and Target(*row[kind]) for kind in ("must", "aim")})
            for row in fields["rows"]
        ]
        found.append(Result(**fields | {"rows": rows}))
    return in_order(found)


def in_order(results: list[Result]) -> list[Result]:
    order = options.all_topics()
    known = [result for result in results if result.topic in order]
    return sorted(known, key=lambda result: (result.large, order.index(result.topic)))
