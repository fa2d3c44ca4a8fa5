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
    page, picture = TOP / "docs/performance.md", "![The main figures](performance.svg)"
    page.write_text(report.filled(page.read_text(), f"{picture}\n\n{report.markdown(found)}"))
    page.with_suffix(".svg").write_text(chart.svg(found))
    print(f"wrote {page} and its chart")
    return 0


if __name__ == "__main__":
    sys.exit(main())
