"""Smart HTTP on loopback: `git http-backend` behind the least that a web server has to do.

    python http_host.py ROOT PORT

While ROOT/password exists, it is required. While ROOT/stall exists, nothing is answered.
Each request is a line of ROOT/requests.
"""

import base64
import os
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(sys.argv[1])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with (ROOT / "requests").open("a") as log:
            log.write(f"{self.command} {self.path}\n")
        if (ROOT / "stall").exists():
            time.sleep(600)
        if not self.is_allowed():
            self.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')
            return
        path, _, query = self.path.partition("?")
        environment = os.environ | {
            "GIT_PROJECT_ROOT": str(ROOT),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "user",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "HTTP_GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run(
            ["git", "http-backend"], input=body, env=environment, stdout=subprocess.PIPE
        ).stdout
        status = answer[8:].partition(b"\r\n")[0] if answer.startswith(b"Status: ") else b"200 OK"
        self.wfile.write(b"HTTP/1.0 %b\r\n%b" % (status, answer))

    do_POST = do_GET

    def is_allowed(self):
        if not (ROOT / "password").exists():
            return True
        expected = base64.b64encode(b"user:" + (ROOT / "password").read_bytes()).decode()
        return self.headers.get("Authorization") == f"Basic {expected}"

    def log_message(self, *_):
        pass


ThreadingHTTPServer.request_queue_size = 64
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
