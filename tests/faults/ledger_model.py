"""What the ledger should do, in plain dictionaries. Overlap is the intersection of file sets."""

from dataclasses import dataclass, field, replace

HOUR = 3600
COVERS = {
    "a/x.py": {"a/x.py"},
    "a/y.py": {"a/y.py"},
    "b/x.py": {"b/x.py"},
    "a/": {"a/x.py", "a/y.py", "a/z.md"},
    "*/x.py": {"a/x.py", "b/x.py"},
    "resource:db": {"db"},
}
CLOSED_AS = {"done": "done", "nack": "nacked", "blocked": "blocked", "cancel": "cancelled"}
LIVE = ("open", "acked", "held")


class Refused(Exception):
    """With the name of the error that the ledger has to raise."""


@dataclass(frozen=True)
class Claim:
    holder: str
    path: str
    mode: str
    ttl: float
    expires: float = 0

    def clashes(self, other):
        modes = {self.mode, other.mode}
        blocking = "exclusive" in modes and "touched" not in modes
        return blocking and self.holder != other.holder and COVERS[self.path] & COVERS[other.path]


@dataclass
class Request:
    sender: str
    to: str
    status: str
    after: str = ""


@dataclass
class Model:
    now: float
    lease: float = 24 * HOUR
    claims: dict = field(default_factory=dict)  # by holder and path
    queue: list = field(default_factory=list)  # a tuple of claims for each waiter
    requests: dict = field(default_factory=dict)  # by text, which is unique
    mail: dict = field(default_factory=dict)  # by reader and text: when it is unread, or None
    pings: dict = field(default_factory=dict)  # when each pair last pinged
    notes: list = field(default_factory=list)

    def live_claims(self):
        return [claim for claim in self.claims.values() if claim.expires > self.now]

    def before_a_write(self, agent):
        self.claims = {(claim.holder, claim.path): claim for claim in self.live_claims()}
        for claim in self._own(agent):
            if claim.expires - claim.ttl / 2 <= self.now:
                self._hold(claim)
        self.serve_queue()

    def serve_queue(self):
        for place, wanted in enumerate(self.queue):
            if not self._blockers(wanted) and not self._ahead(wanted, self.queue[:place]):
                for claim in self.queue.pop(place):
                    self._hold(claim)
                self._drop_served(wanted[0].holder)
                return self.serve_queue()
        return None

    def claim(self, agent, paths, mode, ttl, how):
        wanted = []
        for path in paths:
            old = self.claims.get((agent, path))
            term = ttl or (old.ttl if old and old.mode != "touched" else self.lease)
            kept = old and old.mode == mode and not ttl
            wanted.append(old if kept else Claim(agent, path, mode, term, self.now + term))
        gained = [claim for claim in wanted if not self._is_served(claim)]
        mine = [{(agent, c.path) for c in gained} <= _keys(entry) for entry in self.queue]
        earlier = self.queue[: mine.index(True)] if True in mine else self.queue
        blockers = self._blockers(wanted)
        if how != "force" and (blockers or self._ahead(gained, earlier)):
            if how != "queue":
                raise Refused("Conflict")
            if not any(_keys(e) == _keys(wanted) and e[0].mode == mode for e in self.queue):
                self.queue.append(tuple(wanted))
            return
        for claim in blockers:
            del self.claims[claim.holder, claim.path]
        self.claims.update({(agent, claim.path): claim for claim in wanted})
        self._drop_served(agent)

    def covers(self, agent, path):
        return any(c.holder == agent and path in COVERS[c.path] for c in self.live_claims())

    def touch(self, agent, path):
        if not self.covers(agent, path):
            self._hold(Claim(agent, path, "touched", self.lease))

    def release(self, agent, path, force):
        places = [entry for entry in self.queue if (agent, path) in _keys(entry)]
        others = [claim for claim in self.claims.values() if claim.path == path]
        if self.claims.pop((agent, path), None) is None:
            if not force and not places and any(claim.mode == "exclusive" for claim in others):
                raise Refused("Conflict")
            for claim in others * force:
                del self.claims[claim.holder, path]
        self.queue = [entry for entry in self.queue if entry not in places]

    def release_all(self, agent):
        self.claims = {key: claim for key, claim in self.claims.items() if claim.holder != agent}
        self.queue = [entry for entry in self.queue if entry[0].holder != agent]

    def renew(self, agent, path, ttl):
        claim = self._named(agent, path)
        self._hold(replace(claim, ttl=ttl or claim.ttl))

    def transfer(self, agent, path, to):
        moved = replace(self._named(agent, path), holder=to)
        if to == agent:
            raise Refused("InvalidInput")
        del self.claims[agent, path]
        if self._blockers([moved]):
            raise Refused("Conflict")
        self._hold(moved)
        self._drop_served(to)

    def send(self, agent, to, text, is_request, after):
        status = self.requests[after].status if after else "done"
        if status not in (*LIVE, "done"):
            raise Refused("Conflict")
        if is_request:
            self.requests[text] = Request(agent, to, "open" if status == "done" else "held", after)
        if status == "done":
            self.mail[to, text] = 0

    def ping(self, agent, to, text):
        if self.pings.get((agent, to), 0) > self.now - 60:
            raise Refused("RateLimited")
        self.pings[agent, to] = self.now
        self.send(agent, to, text, True, "")

    def inbox(self, agent):
        marks = {text: mark for (reader, text), mark in self.mail.items() if reader == agent}
        return {text for text, mark in marks.items() if (mark or 0) <= self.now}

    def mark(self, agent, clear):
        for text in self.inbox(agent):
            self.mail[agent, text] = None
            if clear:
                del self.mail[agent, text]

    def defer(self, agent, text, seconds):
        request = self.requests[text]
        is_open = request.to == agent and request.status in ("open", "acked")
        if (agent, text) not in self.mail and not is_open:
            raise Refused("InvalidInput")
        self.mail[agent, text] = self.now + seconds

    def take(self, agent):
        ready = [t for t, r in self.requests.items() if (r.to, r.status) == ("@any", "open")]
        if not ready:
            raise Refused("NothingPending")
        self.requests[ready[0]].to, self.requests[ready[0]].status = agent, "acked"

    def respond(self, text, action):
        request = self.requests[text]
        if request.status not in LIVE:
            if request.status != CLOSED_AS.get(action, "done"):
                raise Refused("Conflict")
        elif action != "ack":
            self._close(text, CLOSED_AS[action])
        elif request.status == "held":
            raise Refused("Conflict")
        else:
            request.status = "acked"

    def retire(self, name):
        self.release_all(name)
        for text, request in reversed(self.requests.items()):
            if request.to == name and request.status in LIVE:
                self._close(text, "returned")
        self.mail = {key: mark for key, mark in self.mail.items() if key[0] != name}

    def _close(self, text, status):
        request = self.requests[text]
        request.status = status
        if (request.to, text) in self.mail:
            self.mail[request.to, text] = None
        for later, follower in self.requests.items():
            if (follower.after, follower.status) == (text, "held"):
                if status == "done":
                    follower.status, self.mail[follower.to, later] = "open", 0
                else:
                    self._close(later, "blocked")

    def _own(self, agent):
        return [c for c in self.claims.values() if c.holder == agent and c.mode != "touched"]

    def _named(self, agent, path):
        for claim in self._own(agent):
            if claim.path == path:
                return claim
        raise Refused("Conflict")

    def _hold(self, claim):
        self.claims[claim.holder, claim.path] = replace(claim, expires=self.now + claim.ttl)

    def _blockers(self, wanted):
        return [held for held in self.claims.values() if any(map(held.clashes, wanted))]

    def _ahead(self, wanted, waiters):
        return any(
            mine.clashes(theirs) and all(c.holder != mine.holder for c in self._blockers(entry))
            for entry in waiters
            for theirs in entry
            for mine in wanted
        )

    def _is_served(self, wanted):
        held = self.claims.get((wanted.holder, wanted.path))
        return held is not None and held.mode in ("exclusive", wanted.mode)

    def _drop_served(self, agent):
        served = [e for e in self.queue if e[0].holder == agent and all(map(self._is_served, e))]
        self.queue = [entry for entry in self.queue if entry not in served]


def _keys(claims):
    return {(claim.holder, claim.path) for claim in claims}
