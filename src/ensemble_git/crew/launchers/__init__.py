"""The command line of each runtime, and how to read the transcript that it keeps."""

from ensemble_git.crew.launchers.claude import Claude
from ensemble_git.crew.launchers.codex import Codex
from ensemble_git.crew.launchers.launcher import Launcher
from ensemble_git.crew.launchers.pi import Pi

LAUNCHERS: dict[str, Launcher] = {"claude": Claude(), "codex": Codex(), "pi": Pi()}
