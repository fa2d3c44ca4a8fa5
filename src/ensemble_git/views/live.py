"""Keeping the dashboard on the screen. Threads wait for the ledger and the keyboard, so that
nothing runs while nothing happens."""

import contextlib
import os
import re
import signal
import sys
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue

from rich.console import Console, Group

from ensemble_git.errors import EnsembleError
from ensemble_git.ledger import Ledger
from ensemble_git.project.forecast import Outlook
from ensemble_git.rules import text
from ensemble_git.views import situation
from ensemble_git.views.dashboard import SECTIONS, Dashboard, Focus

_MOVED, _FORECAST, _RESIZED, _QUIT = "moved", "forecast", "resized", "q"
_STEPS = {"j": 1, "\x1b[B": 1, "k": -1, "\x1b[A": -1}
_PAGES = {" ": 1, "\x1b[6~": 1, "b": -1, "\x1b[5~": -1}
# Work is followed by a rest of this many times its cost: while the ledger moves, and at rest.
_BUSY, _IDLE = 10, 400

News = SimpleQueue[str | Exception]


class Forecaster:
    """Edits move nothing in the ledger, so the forecast is also repeated at rest, but rarely."""

    def __init__(self, ledger: Ledger) -> None:
        self.outlook: Outlook | None = None
        self._ledger, self._failure, self._made = ledger, "", ""
        self._thread: threading.Thread | None = None
        self._ended, self._cost, self._outdated = -float("inf"), 0.0, False

    @property
    def status(self) -> str:
        if self._failure:
            return f"no forecast: {text.excerpt(self._failure, 40)}"
        return f"forecast {situation.age(self._made, self._ledger.now()) or 'under way'}"

    @property
    def due(self) -> float:
        if self._thread and self._thread.is_alive():
            return time.monotonic() + 1
        rest = max(5, _BUSY * self._cost) if self._outdated else max(30, _IDLE * self._cost)
        return self._ended + rest

    def outdate(self, at_once: bool = False) -> None:
        self._outdated, self._ended = True, -float("inf") if at_once else self._ended

    def start_if_due(self, news: News) -> None:
        if time.monotonic() >= self.due:
            self._outdated, self._thread = False, _start(self.run, news)

    def run(self) -> list[str]:
        before = sum(os.times()[:4])
        try:
            self.outlook, self._failure = self._ledger.conflicts(), ""
        except EnsembleError as error:
            self.outlook, self._failure = None, error.message
        self._made, self._cost = self._ledger.now(), sum(os.times()[:4]) - before
        self._ended = time.monotonic()
        return [_FORECAST]

    def finish(self) -> None:
        """So that it removes its scratch directory."""
        if self._thread:
            self._thread.join()


def once(ledger: Ledger, console: Console) -> None:
    forecaster = Forecaster(ledger)
    forecaster.run()
    board = Dashboard(situation.latest(ledger, forecaster.outlook))
    status = "" if forecaster.outlook else forecaster.status
    for line in board.frame(console.width, console.height, Focus(), "", status):
        line.rstrip()
        console.print(line)


def watch(ledger: Ledger, console: Console) -> None:
    """Until the user quits."""
    news, forecaster, focus = News(), Forecaster(ledger), Focus()
    board, status = Dashboard(situation.latest(ledger, None)), forecaster.status
    earliest, latest, outdated = 0.0, time.monotonic() + 20, False
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: news.put(_QUIT))
    signal.signal(signal.SIGWINCH, lambda *_: news.put(_RESIZED))
    with contextlib.ExitStack() as stack:
        stack.callback(forecaster.finish)
        stack.enter_context(_single_keys())
        screen = stack.enter_context(console.screen())
        _start(lambda: (_MOVED for _ in ledger.changes(None, "", upkeep=False)), news)
        _start(_keys, news)
        while True:
            if time.monotonic() >= (earliest if outdated else latest):
                before = time.thread_time()
                status, outdated = forecaster.status, False  # first, so it is never the newer
                board = Dashboard(situation.latest(ledger, forecaster.outlook))
                cost, now = time.thread_time() - before, time.monotonic()
                earliest, latest = now + max(0.1, _BUSY * cost), now + max(20, _IDLE * cost)
            forecaster.start_if_due(news)
            keys = "j k scroll · 0 back" if focus.section else "1-4 enlarge · r refresh"
            console.size = os.get_terminal_size()  # an exported COLUMNS does not follow a resize
            lines = board.frame(*console.size, focus, f"{keys} · q quit", status)
            screen.update(Group(*lines))
            heard = _next(news, min(earliest if outdated else latest, forecaster.due))
            while heard == _MOVED and time.monotonic() < earliest:
                outdated = True
                forecaster.outdate()
                heard = _next(news, earliest)
            if heard == _QUIT:
                return
            if heard in (_MOVED, "r"):
                forecaster.outdate(at_once=heard == "r")
            outdated |= heard in (_MOVED, _FORECAST, "r")
            focus = _steered(focus, heard, board, console.height)


def _steered(focus: Focus, key: str, board: Dashboard, height: int) -> Focus:
    if key in ("0", "\x1b", str(focus.section)):
        return Focus()
    if key in map(str, range(1, len(SECTIONS) + 1)):
        return Focus(int(key))
    return board.scrolled(focus, _STEPS.get(key, 0) + _PAGES.get(key, 0) * (height - 4), height)


def _next(news: News, deadline: float) -> str:
    try:
        heard = news.get(timeout=max(0, deadline - time.monotonic()))
    except Empty:
        return ""
    if isinstance(heard, Exception):
        raise heard
    return heard


def _start(source: Callable[[], Iterator[str] | list[str]], news: News) -> threading.Thread:
    def relay() -> None:
        try:
            for item in source():
                news.put(item)
        except Exception as error:
            news.put(error)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    return thread


def _keys() -> Iterator[str]:
    with contextlib.suppress(OSError):  # the terminal has gone
        while typed := os.read(sys.stdin.fileno(), 1024):
            yield from re.findall(r"\x1b\[[\d;]*.|.", typed.decode(errors="replace"))
    yield _QUIT


@contextlib.contextmanager
def _single_keys() -> Iterator[None]:
    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
