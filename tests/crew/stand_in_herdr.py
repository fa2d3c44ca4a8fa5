"""Takes Herdr's place: the commands that the crew uses, as Herdr's documentation gives them."""

import json
import os
import subprocess
import sys
from pathlib import Path

home, words = Path.home(), sys.argv[1:]
with (home / "herdr-calls").open("a") as calls:
    print(json.dumps(words), file=calls)
if " ".join(words[:2]) == os.environ.get("STAND_IN_FAILS"):
    sys.exit(json.dumps({"error": {"message": "no workspace"}}))
match words:
    case ["tab", "create", "--cwd", _, "--label", _, "--no-focus"]:
        print(json.dumps({"result": {"root_pane": {"pane_id": "w1:p2"}}}))
    case ["pane", "run", "w1:p2", typed]:
        with (home / "herdr-screen").open("w") as screen:
            subprocess.Popen(["/bin/sh", "-c", typed], stdout=screen, stderr=screen)
    case ["pane", "read", "w1:p2", "--source", "recent-unwrapped", "--lines", _]:
        print((home / "herdr-screen").read_text())
    case ["pane", "send-keys", "w1:p2", "esc"] | ["pane", "close", "w1:p2"]:
        pass
    case _:
        sys.exit(2)
