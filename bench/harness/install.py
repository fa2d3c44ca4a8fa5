"""What a run installs while it still has a network: the wheel, and the peers from PyPI."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.harness import peers
from bench.harness.options import TOP, Options, source_hash

_PEER_PYTHONS = ("python3.12", "python3.13", "python3.14")


def wheel(options: Options) -> Path:
    """The Python of an environment that holds a regular install, with bytecode, and no pip."""
    environment = options.cache / "environment"
    python, stamp = environment / "bin/python", environment / "source"
    if stamp.exists() and stamp.read_text() == source_hash():
        return python
    print("building and installing the wheel", file=sys.stderr)
    if not python.exists():
        _run(sys.executable, "-m", "venv", "--without-pip", environment)
    with tempfile.TemporaryDirectory() as scratch:
        _run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", scratch, TOP)
        (built,) = Path(scratch).iterdir()
        _install(python, "--force-reinstall", "--no-deps", built)
        _install(python, f"{built}[all]")
    stamp.write_text(source_hash())
    return python


def pypi_peers(options: Options) -> None:
    """One that cannot be installed is absent from the run."""
    newer = options.peer_python or next(filter(shutil.which, _PEER_PYTHONS), sys.executable)
    for name, version in peers.VERSIONS.items():
        program = peers.installed(options.cache, name)
        if program.exists():
            continue
        print(f"installing {name} {version}", file=sys.stderr)
        try:
            _run(newer, "-m", "venv", "--clear", "--without-pip", program.parents[1])
            _install(program.with_name("python"), "--only-binary=:all:", f"{name}=={version}")
        except (RuntimeError, OSError) as error:
            reason = str(error).strip().splitlines()[-1]
            print(f"{name} is absent (see --peer-python): {reason}", file=sys.stderr)


def _install(python: Path, *arguments: str | Path) -> None:
    _run(sys.executable, "-m", "pip", "--python", python, "install", "--compile", *arguments)


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stderr}")
