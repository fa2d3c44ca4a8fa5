"""A stress run that is ended from outside leaves no server behind."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from workbench import Project, until


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name)
def test_the_remote_goes_with_the_run(tmp_path, ending):
    command = [sys.executable, "-m", "stress", "--clones=2", "--processes=2"]
    env = os.environ | {"TMPDIR": str(tmp_path)}
    run = subprocess.Popen(command, cwd=Path(__file__).parents[1], env=env, start_new_session=True)
    try:
        until(lambda: list(tmp_path.glob("*/clone1")))
        clone = Project(*tmp_path.glob("*/clone0"))
        assert "refs/heads/ensemble" in clone.git("ls-remote", "origin")
        run.send_signal(ending)
        run.wait()
        assert "Connection refused" in clone.run("git", "ls-remote", "origin", code=128).stderr
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(run.pid, signal.SIGKILL)
