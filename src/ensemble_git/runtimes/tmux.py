"""Waking any terminal agent, by typing the notice into its tmux pane."""

import subprocess
import time
from collections.abc import Iterator

from ensemble_git.errors import Busy, TimedOut, Unresolved
from ensemble_git.ledger import Ledger
from ensemble_git.rules import text
from ensemble_git.runtimes import processes, waking

PASTE_PAUSE = 0.4  # or an agent takes the line and its Enter for one paste


class Pane:
    """One pane and the process in it. Once either is gone, nothing is typed anywhere."""

    def __init__(self, target: str) -> None:
        self._target = target
        if not target.strip():
            raise self._gone()
        self.id, self._pid, _, _ = self._describe(target)
        self._process = processes.stamp(int(self._pid))
        self.is_ready()

    def is_there(self) -> bool:
        if not processes.is_alive(self._process):
            raise self._gone()
        return True

    def is_ready(self) -> bool:
        """Not while its user scrolls, when keys are commands, nor while keys go to other panes."""
        _, pid, is_dead, is_diverted = self._describe(self.id)
        if pid != self._pid or is_dead != "0":
            raise self._gone()
        return is_diverted == "0"

    def type(self, line: str) -> None:
        self._tmux("send-keys", "-t", self.id, "-l", "--", line)
        time.sleep(PASTE_PAUSE)
        self.is_ready()
        self._tmux("send-keys", "-t", self.id, "Enter")

    def _describe(self, target: str) -> list[str]:
        diverted = "#{||:#{pane_in_mode},#{||:#{pane_synchronized},#{pane_input_off}}}"
        fields = f"#{{pane_id}} #{{pane_pid}} #{{pane_dead}} {diverted}"
        # Alone, `display-message` falls back on the current pane when its target is unknown.
        check = ("send-keys", "-t", target, "-l", "", ";")
        return self._tmux(*check, "display-message", "-p", "-t", target, fields).split()

    def _tmux(self, *arguments: str) -> str:
        try:
            command = ["tmux", *arguments]
            return subprocess.check_output(
                command, stderr=subprocess.DEVNULL, text=True, timeout=10
            )
        except FileNotFoundError:
            raise Unresolved("tmux is not on the PATH", "install it") from None
        except subprocess.SubprocessError:
            raise self._gone() from None

    def _gone(self) -> Unresolved:
        return Unresolved(
            f"the tmux pane {text.quoted(self._target)} is not there",
            "see the panes with `tmux list-panes -a`",
        )


class _NotNow(Exception):
    pass


def wakes(ledger: Ledger, pane: Pane, timeout: float | None) -> Iterator[str]:
    """Type each notice as it falls due, and give it. Only an error ends this."""
    ledger.tip()
    me = ledger.whoami().name
    busy = Busy(f"another process is waking {me}", "let that one do it")
    with ledger.store.hold(f"waiting/{me.lower()}@tmux", 0, busy):
        yield from _wakes(ledger, pane, timeout)


def _wakes(ledger: Ledger, pane: Pane, timeout: float | None) -> Iterator[str]:
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    for _ in waking.moments(ledger, pane.is_there, deadline):
        try:
            with waking.next_notice(ledger) as notice:
                if notice and not pane.is_ready():
                    raise _NotNow
                if notice:
                    pane.type(as_comment(notice))
        except _NotNow:
            notice = ""
        if notice:
            yield notice
    raise TimedOut(f"nothing more came in {timeout:g} s", "wait again")


def as_comment(notice: str) -> str:
    """Harmless also where `#` starts no comment, as in zsh, or after a half-typed line."""
    plain = notice.replace("`", "").replace(";", ",").replace(" (", ": ").replace(")", "")
    return f"# {plain}"
