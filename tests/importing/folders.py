"""A `.pi-ensemble/` folder, written the way pi-ensemble writes one."""

import json
import time

from ensemble_git.rules import times


class Folder:
    def __init__(self, path, root):
        self.path, self.root = path, root
        self.now = time.time() - 90 * 86_400
        self.claims = {}
        self.append("blackboard.md", "# pi-ensemble blackboard\n")
        self.append("config.yaml", "version: 1\n")
        self.log("init", actor="pi", root=str(root))

    def append(self, name, content):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        with open(self.path / name, "a") as file:
            file.write(content.replace("\ud83d", "\ufffd"))

    def tick(self):
        self.now += 10
        return times.stamp(self.now)

    def log(self, action, **fields):
        record = {"ts": times.stamp(self.now + 0.001), "action": action, **fields}
        self.append("audit.jsonl", json.dumps(record) + "\n")
        self.tick()
        return record["ts"]

    def note(self, agent, body, logged=True):
        self.append("blackboard.md", f"\n## {self.tick()} — {agent} [note]\n\n{body.strip()}\n")
        return logged and self.log("note", **{"from": agent}, type="note", body=body)

    def send(self, agent, to, body, type="handoff", reply_to=None, logged=True, with_id=True):
        stamp = self.tick()
        message = f"msg_{int(self.now):016x}" if with_id else None
        heading = f"## {stamp} — {agent} → {to} [{type}]" + f" {{#{message}}}" * with_id
        tail = f"\n\n<!-- reply-to: {reply_to} -->" if reply_to else ""
        self.append(f"agents/{to}/inbox.md", f"\n{heading}\n\n{body.strip()}{tail}\n")
        fields = {"from": agent, "to": to, "type": type, "body": body}
        if logged:
            self.log("send", **fields, messageId=message, replyTo=reply_to)
        if logged and reply_to and type == "result":
            self.respond("done", agent, reply_to, f"auto-closed by {message}")
        return message

    def respond(self, action, agent, message, body=None):
        return self.log(action, **{"from": agent}, messageId=message, body=body)

    def read(self, agent, clear=False, logged=True):
        inbox = self.path / f"agents/{agent}/inbox.md"
        self.append(inbox, "")
        inbox.with_name("state.json").write_text(json.dumps({"lastReadAt": self.tick()}))
        if clear:
            cleared = f"\n<!-- cleared {times.stamp(self.now)} -->\n{inbox.read_text()}\n"
            self.append(inbox.with_name("inbox.read.md"), cleared)
            inbox.write_text(f"# inbox: {agent}\n\n")
        if logged:
            self.log("inbox_clear" if clear else "inbox_read", agent=agent)

    def claim(self, agent, path, logged=True, listed=True):
        path = str(self.root / path)
        action = "claim_update" if path in self.claims else "claim"
        if listed:
            self.claims[path] = {"agent": agent, "since": self.tick()}
        self.save_claims()
        return logged and self.log(action, agent=agent, path=path)

    def release(self, agent, path, **fields):
        del self.claims[str(self.root / path)]
        self.save_claims()
        self.log("release", agent=agent, path=str(self.root / path), **fields)

    def retire(self, agent, logged=True):
        for path in [path for path, held in self.claims.items() if held["agent"] == agent]:
            self.release(agent, path, via="retire")
        name = f"agents/.retired/{agent}.{self.tick().replace(':', '-').replace('.', '-')}"
        (self.path / "agents/.retired").mkdir(exist_ok=True)
        (self.path / "agents" / agent).rename(self.path / name)
        if logged:
            archive = f"{self.root}/.pi-ensemble/{name}"
            self.log("retire", agent=agent, by="pi", reason="finished", archivedTo=archive)

    def save_claims(self):
        (self.path / "worktrees.json").write_text(json.dumps(self.claims, indent=2))

    def contents(self):
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}
