"""Following pi-ensemble's own rules through a folder, to find what each entry changed.

This reads nothing of the ledger, so an entry that changed nothing is dropped on every run alike.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ensemble_git.importer import audit_log
from ensemble_git.importer.entries import ID_PREFIX, Entry, Problem, entry_id
from ensemble_git.importer.folder import CLAIMS, Folder
from ensemble_git.rules.records import REQUEST_TYPES

RETRY = "claim_again"  # a claim that stands at the end, in case an overlap kept it out at first
SEND_CLOSED = "send_closed"  # a request from before messages had ids, which nobody could close


class Plan(NamedTuple):
    entries: deque[Entry]
    roots: list[str]  # the directories that the folder has been in
    problems: list[Problem]


def make(folder: Folder, old_root: str) -> Plan:
    """Uses up the folder's entries, so that none is in memory beside its planned form."""
    planner = _Planner(folder)
    planner.roots += filter(None, [old_root])
    planned = deque[Entry]()
    while folder.entries:
        planned += planner.follow(folder.entries.popleft())
    planned += [*planner.settle_mail(), *planner.settle_claims()]
    if not planner.roots and any(entry.action == "claim" for entry in planned):
        unknown = "it does not say where the folder began; if that was elsewhere, use --old-root"
        planner.problems.append(Problem(audit_log.NAME, unknown))
    return Plan(planned, planner.roots, planner.problems)


class _Planner:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.problems = list(folder.problems)
        self.roots: list[str] = []
        self.time = ""
        self.agents: dict[str, str] = {}
        self.sent: dict[str, Entry] = {}
        self.inboxes: dict[str, set[str]] = defaultdict(set)
        self.unread: dict[str, set[str]] = defaultdict(set)
        self.unfinished: dict[str, set[str]] = defaultdict(set)
        self.last_read: dict[str, str] = defaultdict(str)
        self.claims: dict[str, Entry] = {}
        self.ever_closed = {e.message for e in folder.entries if e.action == "done"}
        self.merged: set[str] = set()

    def follow(self, entry: Entry) -> list[Entry]:
        self.time = max(self.time, entry.time)
        follow: Callable[[Entry], list[Entry]] = {
            "init": self._join,
            "join": self._join,
            "note": lambda entry: [entry],
            "send": self._send,
            "ack": self._respond,
            "done": self._respond,
            "inbox_read": self._read,
            "inbox_clear": self._clear,
            "claim": self._claim,
            "claim_update": self._claim,
            "release": self._release,
            "retire": self._retire,
        }[entry.action]
        planned = follow(entry)
        if planned:
            for name in filter(None, (entry.agent, entry.to)):
                self._meet(name, entry.where)
        if entry.action == "retire":
            del self.agents[entry.to.lower()]
        return planned

    def settle_mail(self) -> Iterator[Entry]:
        """Where the files and the log disagree about what was read, the files are right."""
        for entry in self.folder.states:
            if entry.action == "join":
                yield from self.follow(entry)
                continue
            seen = {m for m in self.unread[entry.agent] if self.sent[m].time <= entry.time}
            if seen or entry.time > self.last_read[entry.agent]:
                yield entry._replace(id=entry_id("last", entry.id), messages=tuple(seen))
        cleared, archived = defaultdict(list), self.folder.archived - self.folder.retained
        for sent in self.sent.values():
            if sent.id in archived:
                cleared[sent.to].append(sent.message)
        for name, ids in cleared.items():
            where, messages = f"agents/{name}/inbox.read.md", tuple(ids)
            clear_id = entry_id("archived", *ids)
            yield Entry(where, "inbox_clear", self.time, name, id=clear_id, messages=messages)

    def settle_claims(self) -> Iterator[Entry]:
        """The same for claims: pi-ensemble loses some when two are made at once."""
        listed = self.claims if self.folder.claims is None else self.folder.claims
        for path, held in list(self.claims.items()):
            if path not in listed or listed[path].agent.lower() != held.agent.lower():
                lost = f"{held.agent}'s claim on {path} is not in {CLAIMS}, so it is released"
                self.problems.append(Problem(held.where, lost))
                release_id = entry_id("unlisted", held.id)
                yield from self._release(held._replace(time=self.time, id=release_id))
        for path, held in list(listed.items()):
            if path not in self.claims:
                yield from self._claim(held._replace(id=entry_id(path, held.agent, held.time)))
        for held in self.claims.values():
            yield held._replace(action=RETRY, id=entry_id(RETRY, held.id), earlier=held.id)

    def _meet(self, name: str, where: str) -> None:
        known = self.agents.setdefault(name.lower(), name)
        if known != name and name.lower() not in self.merged:
            self.merged.add(name.lower())
            self.problems.append(Problem(where, f"{name} and {known} become one agent"))

    def _join(self, entry: Entry) -> list[Entry]:
        if entry.path:
            self.roots.append(entry.path)
        return [] if entry.agent.lower() in self.agents else [entry._replace(action="join")]

    def _send(self, entry: Entry) -> list[Entry]:
        if entry.message in self.sent:
            self.problems.append(Problem(entry.where, f"skipped: {entry.message} is sent twice"))
            return []
        if not entry.message:
            entry = entry._replace(message="msg_" + entry.id.removeprefix(ID_PREFIX))
            if entry.type in REQUEST_TYPES and entry.id not in self.folder.retained:
                entry = entry._replace(action=SEND_CLOSED)
        if parent := self.sent.get(entry.reply_to):
            entry = entry._replace(parent_to=parent.to)
        self.sent[entry.message] = entry
        self.inboxes[entry.to].add(entry.message)
        self.unread[entry.to].add(entry.message)
        if entry.type in REQUEST_TYPES and entry.message not in self.ever_closed:
            self.unfinished[entry.to].add(entry.message)
        return [entry]

    def _respond(self, entry: Entry) -> list[Entry]:
        reply = self.sent.get(entry.body.removeprefix("auto-closed by "))
        if entry.action == "done" and reply and reply.reply_to == entry.message:
            return []  # the reply's own event closes it
        if entry.message not in self.sent:
            unknown = f"skipped: there is no message {entry.message} to {entry.action}"
            self.problems.append(Problem(entry.where, unknown))
            return []
        return [entry._replace(parent_to=self.sent[entry.message].to)]

    def _read(self, entry: Entry) -> list[Entry]:
        return self._mark(entry, self.unread[entry.agent])

    def _clear(self, entry: Entry) -> list[Entry]:
        inbox = self.inboxes[entry.agent]
        # A message that came during the clearing is logged before it, and yet stays.
        gone = {m for m in inbox if self.sent[m].id not in self.folder.retained}
        inbox -= gone
        return self._mark(entry, gone)

    def _mark(self, entry: Entry, messages: set[str]) -> list[Entry]:
        if not messages:
            return []
        entry = entry._replace(messages=tuple(messages))
        self.unread[entry.agent].difference_update(entry.messages)
        self.last_read[entry.agent] = entry.time
        return [entry]

    def _claim(self, entry: Entry) -> list[Entry]:
        old, self.claims[entry.path] = self.claims.get(entry.path), entry
        entry = entry._replace(action="claim")
        return [entry._replace(to=old.agent, earlier=old.id) if old else entry]

    def _release(self, entry: Entry) -> list[Entry]:
        old = self.claims.pop(entry.path, None)
        return [entry._replace(action="release", to=old.agent, earlier=old.id)] if old else []

    def _retire(self, entry: Entry) -> list[Entry]:
        root, found, _ = entry.path.rpartition("/.pi-ensemble/")
        if found:
            self.roots.append(root)
        self.claims = {path: held for path, held in self.claims.items() if held.agent != entry.to}
        self.inboxes.pop(entry.to, None)
        self.unread.pop(entry.to, None)
        return [entry._replace(messages=tuple(self.unfinished.pop(entry.to, ())))]
