"""The remote's server. The run itself listens, so no server outlives it, however it ends."""

import contextlib
import socket
import socketserver
import subprocess
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path


@contextlib.contextmanager
def serving(repository: Path, env: Mapping[str, str]) -> Iterator[str]:
    """The URL at which a `git daemon` for each connection serves the repository."""
    options = ("--inetd", "--log-destination=none", "--export-all", "--enable=receive-pack")
    command = ("git", "daemon", *options, f"--base-path={repository.parent}", str(repository))

    class Connection(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            subprocess.run(command, env=env, stdin=self.request, stdout=self.request)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, socket.SOMAXCONN

    with Server(("127.0.0.1", 0), Connection) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"git://127.0.0.1:{server.server_address[1]}/{repository.name}"
        finally:
            server.shutdown()
