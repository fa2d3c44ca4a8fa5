import contextlib
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from crew.observing import started_here
from runtimes.conftest import clients  # noqa: F401


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    """A PATH with stand-ins for Pi and Herdr, on which no real client can be found."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("git", "ensemble", "sleep", "tmux"):
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    for name in ("pi", "herdr"):
        source = Path(__file__).with_name(f"stand_in_{name}.py").read_text()
        (folder / name).write_text(f"#!{sys.executable}\n{source}")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    yield folder
    for process in started_here():
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)
