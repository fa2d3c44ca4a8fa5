"""Starting the measuring process with a clean environment, and with no network but loopback."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.harness.options import TOP

# In a namespace of processes, whatever a peer leaves running ends with the run. The shell stays
# as process 1, to reap orphans.
_UNSHARE = (
    *("--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("/bin/sh", "-c", '"$@"; exit $?', "sh"),
)
_SET_FLAGS, _UP = 0x8914, 1


def run(python: Path, arguments: list[str]) -> int:
    unshare = shutil.which("unshare")
    prefix = [unshare, *_UNSHARE] if unshare else []
    if not prefix or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        print("there is no network namespace here, so the peers are absent", file=sys.stderr)
        prefix, arguments = [], [*arguments, "--no-peers"]
    with tempfile.TemporaryDirectory() as scratch:
        tools, home = Path(scratch, "bin"), Path(scratch, "home")
        for directory in (tools, home):
            directory.mkdir()
        for program in filter(None, map(shutil.which, ("git", "node"))):
            (tools / Path(program).name).symlink_to(program)
        env = {
            "PATH": os.pathsep.join([str(python.parent), str(tools), os.defpath]),
            "HOME": str(home),
            "TMPDIR": tempfile.gettempdir(),
            "USER": "bench",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": "bench", f"GIT_{role}_EMAIL": "bench@example.invalid"}
        # Not PYTHONPATH, which the measured commands would inherit.
        start = f"import sys; sys.path.append({str(TOP)!r}); import bench.harness.worker as w; "
        start += f"w.main({bool(prefix)})"
        return subprocess.run([*prefix, python, "-P", "-c", start, *arguments], env=env).returncode


def start_loopback() -> None:
    """A new namespace has it switched off."""
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
