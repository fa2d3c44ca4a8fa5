"""`python -m bench`."""

import sys
from pathlib import Path

from bench.harness import chart, install, isolation, options, report, results
from bench.harness.options import TOP, Options


def main() -> int:
    chosen = options.parse(sys.argv[1:])
    if chosen.publish:
        return publish(chosen)
    python = Path(sys.executable) if chosen.here else install.wheel(chosen)
    if chosen.peers:
        install.pypi_peers(chosen)
    code = isolation.run(python, sys.argv[1:])
    if found := results.load(chosen.results):
        (chosen.results / "figures.md").write_text(report.markdown(found) + "\n")
        (chosen.results / "figures.svg").write_text(chart.svg(found))
        print(f"the figures and their chart are in {chosen.results}", file=sys.stderr)
    return code


def publish(chosen: Options) -> int:
    found = results.load(chosen.cache / "results")
    if missing := set(options.all_topics()) - {r.topic for r in found if not r.large}:
        sys.exit(f"measure these first, without --quick or --here: {' '.join(sorted(missing))}")
    (TOP / "docs/performance.svg").write_text(chart.svg(found))
    for large, name in enumerate(("performance.md", "performance-large.md")):
        if run := [result for result in found if result.large == large]:
            page = TOP / "docs" / name
            page.write_text(report.filled(page.read_text(), report.markdown(run)))
            print(f"wrote {page}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
