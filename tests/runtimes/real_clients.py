"""The real Claude Code, Codex and Pi, with an empty home, a dummy key and the scripted model.

`.ci/test-runtimes` installs them, and starts pytest in a network that has only loopback.
"""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from runtimes.scripted_model import Model
from workbench import until

RUNTIMES = ("claude", "codex", "pi")
_KEY = "dummy-key"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_SWITCHES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
    "PI_OFFLINE",
    "PI_SKIP_VERSION_CHECK",
)
# Codex's sandbox lets /tmp be written, which is where the tests' repositories are.
_CODEX_CONFIG = """\
model = "gpt-5.5"
model_provider = "fake"
approval_policy = "never"
check_for_update_on_startup = false

[model_providers.fake]
name = "fake"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "FAKE_KEY"
request_max_retries = 0
stream_max_retries = 0

[sandbox_workspace_write]
exclude_slash_tmp = true
exclude_tmpdir_env_var = true

[notice.model_migrations]
"gpt-5.5" = "gpt-6-sol"

[analytics]
enabled = false

[feedback]
enabled = false

[features]
plugins = false
apps = false
daemon_updates = false

[projects."{main}"]
trust_level = "trusted"
"""
_HEADLESS = {
    "claude": ("claude", "--permission-mode", "acceptEdits", "--allowedTools=Bash", "-p"),
    "codex": ("codex", "exec"),
    "pi": ("pi", "-p"),
}
_INTERACTIVE = {
    "claude": ("claude", "--permission-mode", "acceptEdits", "--allowedTools=Bash"),
    "codex": ("codex",),
    "pi": ("pi",),
}


class Clients:
    """Points the clients at the model, through this process's environment and home."""

    def __init__(self, main, monkeypatch):
        _require_isolation()
        self.model = Model()
        self.home = Path.home()
        # Short, since sockets live here.
        self.scratch = tempfile.mkdtemp(prefix="ens")
        variables = dict.fromkeys(_SWITCHES, "1") | {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": _KEY,
            "FAKE_KEY": _KEY,
            "PI_TELEMETRY": "0",
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
        }
        places = ("TMPDIR", "TMUX_TMPDIR", "XDG_RUNTIME_DIR", "CLAUDE_CODE_TMPDIR")
        for name, value in (variables | dict.fromkeys(places, self.scratch)).items():
            monkeypatch.setenv(name, value)
        for name, content in _settings(self.model.url, str(main.path)).items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(content)

    def run(self, runtime, checkout, *options, prompt="go", **how):
        """One headless run, to its end."""
        return checkout.run(*_HEADLESS[runtime], *options, prompt, **how)

    def open(self, runtime, checkout, *options, env=None):
        """The client's own terminal interface, in a tmux pane."""
        return self.pane(checkout, *_INTERACTIVE[runtime], *options, env=env)

    def pane(self, checkout, *command, env=None):
        variables = [f"-e{name}={value}" for name, value in (env or {}).items()]
        layout = ("-d", "-x", "160", "-y", "50", "-P", "-F", "#{pane_id}", "-c", checkout.path)
        return Pane(tmux("new-session", *layout, *variables, "--", "env", *command))

    def review_codex_hooks(self, checkout):
        """Record what Codex does when its user accepts the hooks in the review dialog."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        client = {"clientInfo": {"name": "test", "version": "1"}}
        with subprocess.Popen(["codex", "app-server"], cwd=checkout.path, **pipes) as server:
            for message in (
                {"id": 1, "method": "initialize", "params": client},
                {"method": "initialized"},
                {"id": 2, "method": "hooks/list", "params": {"cwds": [str(checkout.path)]}},
            ):
                print(json.dumps(message), file=server.stdin, flush=True)
            reply = next(r for r in map(json.loads, server.stdout) if r.get("id") == 2)
        with (self.home / ".codex/config.toml").open("a") as config:
            for hook in reply["result"]["data"][0]["hooks"]:
                config.write(f"\n[hooks.state.{json.dumps(hook['key'])}]\n")
                config.write(f'trusted_hash = "{hook["currentHash"]}"\n')

    def processes(self):
        """The command line of each live process that this test started, by process id."""
        found, mark = {}, f"\0HOME={self.home}\0".encode()
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in b"\0" + (entry / "environ").read_bytes():
                    found[int(entry.name)] = (entry / "cmdline").read_text().replace("\0", " ")
        return found

    def close(self):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.model.shutdown()
        self.model.server_close()
        # Codex's daemon copies 400 MB into its home.
        for directory in (self.scratch, self.home / ".codex/packages"):
            shutil.rmtree(directory, ignore_errors=True)


class Pane:
    def __init__(self, pane_id):
        self.id = pane_id

    def screen(self):
        return tmux("capture-pane", "-p", "-J", "-t", self.id)

    def shows(self, text):
        until(lambda: text in self.screen(), lambda: f"{text!r} in:\n{self.screen()}")

    def enter(self, text):
        tmux("send-keys", "-t", self.id, "-l", text)
        time.sleep(0.5)  # or the client takes the line and its Enter for a paste
        self.press("Enter")

    def press(self, *keys):
        tmux("send-keys", "-t", self.id, *keys)

    def kill(self):
        tmux("kill-pane", "-t", self.id)


def tmux(*arguments):
    """TMUX_TMPDIR gives each test a server of its own."""
    assert os.environ["TMUX_TMPDIR"]
    command = ["tmux", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def _require_isolation():
    with socket.socket() as probe:
        # A new network namespace has no route, and the script's shell as its first process.
        routes = Path("/proc/net/route").read_text().splitlines()[1:]
        is_ours = b"runtimes" in Path("/proc/1/cmdline").read_bytes()
        assert is_ours and not routes, "run these tests with `make test-runtimes`"
        fcntl.ioctl(probe, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _settings(url, main):
    claude = {
        "hasCompletedOnboarding": True,
        "theme": "dark",
        "customApiKeyResponses": {"approved": [_KEY], "rejected": []},
        "projects": {main: {"hasTrustDialogAccepted": True}},
    }
    provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": _KEY}
    return {
        ".claude.json": json.dumps(claude),
        ".codex/config.toml": _CODEX_CONFIG.format(url=url, main=main),
        ".pi/agent/models.json": json.dumps(
            {"providers": {"fake": provider | {"models": [{"id": "m"}]}}}
        ),
        ".pi/agent/settings.json": json.dumps({"defaultProvider": "fake", "defaultModel": "m"}),
    }
