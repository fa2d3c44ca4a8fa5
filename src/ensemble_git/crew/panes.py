"""Where a member's process lives: a tmux window, a Herdr tab, or no terminal at all."""

import contextlib
import json
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import Protocol

from ensemble_git.crew import environment
from ensemble_git.crew.members import Member, Pane
from ensemble_git.errors import EnsembleError, InvalidInput
from ensemble_git.rules import text
from ensemble_git.runtimes import tmux

HEADLESS = "headless"
_SESSION = "ensemble"
_OWNER = "@ensemble-crew"


class PaneFailed(EnsembleError):
    kind = "pane_failed"


class Place(Protocol):
    def open(self, member: Member, command: Sequence[str]) -> Pane:
        """Run `command` in a new pane, and leave the focus where it is."""

    def screen(self, member: Member, lines: int) -> str:
        """What the pane shows; "" when there is none."""

    def press_escape(self, member: Member) -> None: ...

    def enter(self, member: Member, line: str) -> None:
        """Type a line, and Enter."""

    def close(self, member: Member) -> None:
        """Close the pane if it is still the one that `open` made."""


def default(env: Mapping[str, str]) -> str:
    return "tmux" if env.get("TMUX") else "herdr" if env.get("HERDR_ENV") else HEADLESS


def named(place: str, env: Mapping[str, str]) -> Place:
    return PLACES[place](env)


def detach(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Start a process that holds neither our terminal, our pipes nor our directory."""
    null = subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=null, stdout=null, stderr=null, env=env, cwd="/", start_new_session=True
    ).pid


class Headless:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = environment.inherited(env)

    def open(self, member: Member, command: Sequence[str]) -> Pane:
        detach(command, self._env)
        return Pane()

    def screen(self, member: Member, lines: int) -> str:
        return ""

    def press_escape(self, member: Member) -> None:
        pass

    def enter(self, member: Member, line: str) -> None:
        pass

    def close(self, member: Member) -> None:
        pass


class Tmux:
    """A window in the caller's session, or outside tmux in the session `ensemble`."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = environment.without_parent(env)

    def open(self, member: Member, command: Sequence[str]) -> Pane:
        if self._env.get("TMUX"):
            where = ["new-window"]
        elif self._ask(Pane(), "has-session", "-t", f"={_SESSION}") is not None:
            where = ["new-window", "-t", f"={_SESSION}:"]
        else:
            where = ["new-session", "-s", _SESSION, "-x", "160", "-y", "50"]
        shown = ("-d", "-P", "-F", "#{pane_id} #{socket_path}", "-n", member.name)
        made = _call(["tmux", *where, *shown, "--", *command], self._env)
        pane = Pane(*made.strip().split(" ", 1))
        self._ask(pane, "set-option", "-p", "-t", pane.id, _OWNER, member.run.mark)
        # So that `read` can show why a runtime ended.
        self._ask(pane, "set-option", "-p", "-t", pane.id, "remain-on-exit", "on")
        return pane

    def screen(self, member: Member, lines: int) -> str:
        return self._on_pane(member, "capture-pane", "-p", "-J", "-S", f"-{lines}")

    def press_escape(self, member: Member) -> None:
        self._send(member, "\x1b")

    def enter(self, member: Member, line: str) -> None:
        self._send(member, line)
        time.sleep(tmux.PASTE_PAUSE)
        self._send(member, "\r")

    def close(self, member: Member) -> None:
        self._on_pane(member, "kill-pane")

    def _send(self, member: Member, typed: str) -> None:
        """Unlike keys, a paste reaches this pane alone, and also while its user scrolls."""
        self._ask(member.run.pane, "set-buffer", "-b", member.run.mark, typed)
        self._on_pane(member, "paste-buffer", "-d", "-b", member.run.mark)

    def _on_pane(self, member: Member, verb: str, *arguments: str) -> str:
        """A new server numbers its panes from the start again, so the id is not proof."""
        pane = member.run.pane
        owner = pane.id and self._ask(pane, "show-options", "-p", "-v", "-t", pane.id, _OWNER)
        if (owner or "").strip() != member.run.mark:
            return ""
        return self._ask(pane, verb, "-t", pane.id, *arguments) or ""

    def _ask(self, pane: Pane, *arguments: str) -> str | None:
        server = ("-S", pane.server) if pane.server else ()
        with contextlib.suppress(EnsembleError):
            return _call(["tmux", *server, *arguments], self._env)
        return None


class Herdr:
    """Built to Herdr's documented command line, and tried only against a stand-in."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = environment.without_parent(env)

    def open(self, member: Member, command: Sequence[str]) -> Pane:
        tab = ("--cwd", member.directory, "--label", member.name, "--no-focus")
        made = _call(["herdr", "tab", "create", *tab], self._env)
        try:
            pane_id = str(json.loads(made)["result"]["root_pane"]["pane_id"])
        except (ValueError, LookupError, TypeError):
            raise PaneFailed(
                f"herdr named no pane: {text.excerpt(made, 200)}", "use `--in tmux` or headless"
            ) from None
        try:
            # Herdr types this into a shell. With `exec`, the pane ends when the process does.
            _call(["herdr", "pane", "run", pane_id, f"exec {shlex.join(command)}"], self._env)
        except EnsembleError:
            _call(["herdr", "pane", "close", pane_id], self._env)
            raise
        return Pane(pane_id, self._env.get("HERDR_SOCKET_PATH", ""))

    def screen(self, member: Member, lines: int) -> str:
        return self._on_pane(member, "read", "--source", "recent-unwrapped", "--lines", str(lines))

    def press_escape(self, member: Member) -> None:
        self._on_pane(member, "send-keys", "esc")

    def enter(self, member: Member, line: str) -> None:
        self._on_pane(member, "run", line)

    def close(self, member: Member) -> None:
        self._on_pane(member, "close")

    def _on_pane(self, member: Member, verb: str, *arguments: str) -> str:
        """The id is ours for as long as our process lives in the pane."""
        run = member.run
        if not run.pane.id or (run.process.pid and not run.process.is_alive):
            return ""
        server = {"HERDR_SOCKET_PATH": run.pane.server} if run.pane.server else {}
        with contextlib.suppress(EnsembleError):
            return _call(["herdr", "pane", verb, run.pane.id, *arguments], self._env | server)
        return ""


PLACES: dict[str, type[Tmux | Herdr | Headless]] = {
    "tmux": Tmux,
    "herdr": Herdr,
    HEADLESS: Headless,
}


def _call(command: Sequence[str], env: Mapping[str, str]) -> str:
    hint = "mend that, or use `--in headless`"
    try:
        done = subprocess.run(
            command, input=b"", capture_output=True, env=env, cwd="/", timeout=30, check=False
        )
    except OSError:
        raise InvalidInput(f"{command[0]} is not on the PATH", hint) from None
    except subprocess.TimeoutExpired:
        raise PaneFailed(f"{command[0]} did not answer in 30 s", hint) from None
    if done.returncode:
        said = text.excerpt(done.stderr.decode(errors="replace"), 200)
        raise PaneFailed(f"{command[0]} failed: {said}", hint)
    return done.stdout.decode(errors="replace")
