"""Makes the pictures in docs/images/: `python -m scripts.pictures`.

It needs tmux, chromium and chromedriver. It runs `ensemble demo`, carries its story a few commands
further so that something needs a person, and photographs `top` and the report.
"""

import io
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from tests.views.screens import browser, terminal

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
WIDTH, HEIGHT = 104, 30
_COLOURS = "484f58 ff7b72 56d364 e3b341 79b8ff d2a8ff 56d4dd e6edf3"
_ANSI = [tuple(bytes.fromhex(colour)) for colour in _COLOURS.split()]
_THEME = TerminalTheme((13, 17, 23), (230, 237, 243), _ANSI, _ANSI)
_PAGE = """<!doctype html><meta charset="utf-8">
<body style="margin:0;background:{background};color:{foreground}">
<pre style="margin:0;padding:18px;width:max-content;font:14px/20px 'DejaVu Sans Mono',monospace"
>{code}</pre>"""


def ensemble(directory: Path, *arguments: str) -> str:
    return subprocess.check_output(["ensemble", *arguments], cwd=directory, text=True)


def carry_on(alice: Path, bob: Path, carol: Path) -> None:
    ensemble(alice, "claim", "src/auth/", "--reason", "shorten the life of tokens")
    asked = ensemble(carol, "send", "alice", "Check the SSO login")
    ensemble(bob, "claim", "src/auth/tokens.py", "--queue")
    ensemble(alice, "note", "Tokens will last 15 minutes")
    ensemble(alice, "blocked", re.findall(r"msg_\w+", asked)[0], "no access to the SSO sandbox")
    ensemble(carol, "claim", "README.md", "--shared")
    ensemble(alice, "send", "owner", "May old sessions be logged out?", "--type", "question")
    ensemble(alice, "inbox")
    for worktree in (alice, carol):
        (worktree / "src/app.py").write_text(f"from auth import {worktree.name}\n")


def main() -> None:
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ.clear()
        os.environ.update(PATH=path, HOME=name, USER="owner", LANG="C.UTF-8")
        demo = json.loads(ensemble(scratch, "demo", "--dir", "demo", "--json"))
        carry_on(**{agent: Path(place) for agent, place in demo["worktrees"].items()})
        ensemble(Path(demo["root"]), "report", "--output", str(scratch / "report.html"))
        with terminal(demo["root"], "ensemble top", WIDTH, HEIGHT) as pane:
            pane.showing("will collide")
            screen = pane.screen("-e").removesuffix("\n")
        console = Console(record=True, width=WIDTH, file=io.StringIO())
        console.print(Text.from_ansi(screen), end="")
        page = console.export_html(theme=_THEME, inline_styles=True, code_format=_PAGE)
        (scratch / "top.html").write_text(page)
        IMAGES.mkdir(exist_ok=True)
        with browser() as chromium:
            chromium.open(scratch / "top.html")
            width = chromium.value("document.querySelector('pre').offsetWidth")
            chromium.open(scratch / "top.html", width, scale=2)
            (IMAGES / "top.png").write_bytes(chromium.picture("pre"))
            chromium.open(scratch / "report.html", 1360, scale=1.5)
            (IMAGES / "report.png").write_bytes(chromium.picture("#map", margin=13))


if __name__ == "__main__":
    main()
