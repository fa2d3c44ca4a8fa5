"""Takes Pi's place in the tests that need no Node. It does what each request's first word says."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from ensemble_git import Ledger


def after(flag):
    return sys.argv[sys.argv.index(flag) + 1] if flag in sys.argv else None


def record(role, words, **more):
    message = {"role": role, "content": [{"type": "text", "text": words}], **more}
    with transcript.open("a") as file:
        print(json.dumps({"type": "message", "message": message}), file=file)


def obey(request):
    verb, _, rest = request.body.partition(" ")
    if verb == "echo":
        ledger.done(request.id, body=rest)
    elif verb == "facts":
        ledger.done(request.id, body=json.dumps({"env": dict(os.environ), "argv": sys.argv}))
    elif verb == "run":
        done = subprocess.run(rest.split(), capture_output=True, text=True, check=False)
        ledger.done(request.id, body=f"{done.returncode} {done.stderr}")
    elif verb == "ask":
        ledger.send(request.sender, rest, type="question", about=request.id)
    elif verb == "fail":
        sys.exit(rest)
    elif verb == "hang":
        # One is orphaned, and one has lost our variables and will not be asked nicely.
        subprocess.run(["/bin/sh", "-c", "sleep 600 &"], start_new_session=True, check=True)
        bare = {name: os.environ[name] for name in ("HOME", "PATH")}
        subprocess.Popen(["/bin/sh", "-c", f"{rest}\nexec sleep 600"], env=bare)
        ledger.ack(request.id)
        time.sleep(600)


def turn(prompt):
    record("user", prompt)
    with ledger.reading() as inbox:
        pass
    for message in inbox.messages:
        if message.is_open:
            obey(message)
    record("assistant", "turn over", provider="stand", model="in", stopReason="stop")
    print("turn over", flush=True)


ledger = Ledger.open()
new = Path.home() / f".pi/agent/sessions/project/0_{after('--session-id')}.jsonl"
transcript = Path(after("--session") or new)
transcript.parent.mkdir(parents=True, exist_ok=True)
if after("--"):
    turn(after("--"))
while "--print" not in sys.argv:
    turn(ledger.wait())
