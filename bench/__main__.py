"""`python -m bench`."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from bench.harness import Bench, options


def main() -> None:
    chosen = options.parse(sys.argv[1:])
    with tempfile.TemporaryDirectory() as home:
        path = os.pathsep.join([os.path.dirname(sys.executable), os.defpath])
        os.environ.clear()
        os.environ.update(PATH=path, HOME=home, USER="bench", LANG="C.UTF-8")
        for role in ("AUTHOR", "COMMITTER"):
            os.environ[f"GIT_{role}_NAME"] = "bench"
            os.environ[f"GIT_{role}_EMAIL"] = "bench@example.invalid"
        for name in chosen.topics:
            topic = importlib.import_module(f"bench.{name}")
            with tempfile.TemporaryDirectory() as scratch:
                for row in topic.measure(Bench(chosen, Path(scratch))):
                    met = [row.meets(target) for target in (row.must, row.aim) if target]
                    print(f"{row.name}: {row.value:.1f} {row.unit}", row.size, row.beside, met)


if __name__ == "__main__":
    main()
