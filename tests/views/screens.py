"""A real terminal and a real browser, to look at the views with."""

import base64
import contextlib
import http.client
import json
import os
import re
import subprocess
import tempfile

# By its full name, since scripts/pictures.py imports this module too.
from tests.workbench import until

_QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars"
)


class Terminal:
    """One pane, on a tmux server of its own."""

    def __init__(self, socket):
        self._socket = socket

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self._socket, *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def showing(self, words):
        return until(lambda: words in (screen := self.screen()) and screen)


@contextlib.contextmanager
def terminal(directory, command, width=80, height=24):
    with tempfile.TemporaryDirectory() as folder:
        pane = Terminal(f"{folder}/tmux")
        start = ("new-session", "-d", "-x", width, "-y", height, "-c", directory, command)
        pane.tmux("set", "-g", "status", "off", ";", *start)
        try:
            yield pane
        finally:
            pane.tmux("kill-server")


class Browser:
    """Headless Chromium, through the few WebDriver calls that are needed."""

    def __init__(self, port, profile):
        self._port, self._prefix = port, ""
        flags = [*_QUIET.split(), f"--user-data-dir={profile}"]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)  # it does not start as root otherwise
        wanted = {"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}}
        session = self.ask("/session", capabilities={"alwaysMatch": wanted})
        self._prefix = f"/session/{session['sessionId']}"

    def ask(self, path, method="POST", **body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, 60)) as driver:
            driver.request(method, self._prefix + path, json.dumps(body))
            response = driver.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def devtools(self, command, **params):
        return self.ask("/goog/cdp/execute", cmd=command, params=params)

    def open(self, path, width=1400, height=900, scheme="light", scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self.devtools("Emulation.setEmulatedMedia", features=[preference])
        self.ask("/url", url=path.as_uri())

    def value(self, expression, *arguments):
        return self.ask("/execute/sync", script=f"return {expression}", args=arguments)

    def visible(self, selector):
        """The text, or else the title, of each such element that is displayed."""
        found = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.value(f"{found}.map(e => e.title || e.innerText)", selector)

    def press(self, keys):
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.ask("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def picture(self, selector, margin=0):
        """A PNG of the page, from its top down to the end of this element."""
        box = self.value("document.querySelector(arguments[0]).getBoundingClientRect()", selector)
        clip = {"x": 0, "y": 0, "width": self.value("innerWidth"), "scale": 1}
        clip["height"] = box["bottom"] + margin
        shot = self.devtools("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(shot["data"])


@contextlib.contextmanager
def browser():
    with contextlib.ExitStack() as stack:
        profile = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        driver = subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True)
        stack.enter_context(driver)
        stack.callback(driver.terminate)
        ports = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
        opened = Browser(int(next(filter(None, ports))[1]), profile)
        stack.callback(opened.ask, "", "DELETE")
        yield opened
