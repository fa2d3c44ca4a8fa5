"""An entry as an operation. It takes the usual steps, at the entry's time, and tells nobody."""

from functools import lru_cache

from ensemble_git.errors import InvalidInput
from ensemble_git.importer.entries import ID_PREFIX, Entry, Problem
from ensemble_git.importer.places import Places
from ensemble_git.importer.plan import RETRY, SEND_CLOSED
from ensemble_git.rules import holding, messages, patterns, secrets, settings, text, times
from ensemble_git.rules.agents import Enrol, Retire
from ensemble_git.rules.board import Post
from ensemble_git.rules.delivery import Send, Update
from ensemble_git.rules.events import Overtaken
from ensemble_git.rules.records import REQUEST_TYPES, Claim
from ensemble_git.rules.sending import VERBS
from ensemble_git.rules.turn import Turn

WITHOUT_EFFECT = "import"  # the action of an entry that the ledger could only take note of
_WITHHELD = "[left out on import: this text looked like a credential]"
_CUT = "\n[cut on import: the rest is in the pi-ensemble folder]"


class Carrier:
    """Leases run from `now`, by the clock of `clone`, however old their claims are."""

    def __init__(self, places: Places, now: str, clone: str, allow_secret: bool) -> None:
        self.problems: list[Problem] = []
        self._places, self._now, self._clone = places, now, clone
        self._allow_secret = allow_secret

    def carry(self, turn: Turn, entry: Entry) -> None:
        entry = entry._replace(body=self._body(entry)) if entry.body else entry
        if entry.action == "join":
            turn.describe("join", "joins as agent")
        elif entry.action == "note":
            turn.do(Post(entry.body))
            turn.describe("note", "notes", entry.body)
        elif entry.action in ("send", SEND_CLOSED):
            _send(turn, entry)
        elif entry.action in ("ack", "done"):
            _update(turn, Update(entry.message, entry.parent_to, entry.action, entry.body))
            verb = "acknowledges" if entry.action == "ack" else "resolves"
            turn.describe(entry.action, f"{verb} {entry.message}", entry.body)
        elif entry.action in ("inbox_read", "inbox_clear"):
            _mark(turn, entry)
        elif entry.action in ("claim", RETRY):
            self._claim(turn, entry)
        elif entry.action == "release":
            self._release(turn, entry)
        else:
            self._retire(turn, entry)

    def _body(self, entry: Entry) -> str:
        encoded = entry.body.encode(errors="replace")
        body = encoded.decode()
        if len(encoded) > text.BODY_LIMIT:
            body = encoded[: text.BODY_LIMIT - len(_CUT)].decode(errors="ignore") + _CUT
            self._report(entry, f"the text is cut to the limit of {text.BODY_LIMIT:,} bytes")
        elif body != entry.body:
            self._report(entry, "half a character in the text became `?`")
        if not self._allow_secret:
            try:
                secrets.refuse_secrets(body)
            except InvalidInput as error:
                self._report(entry, f"{error.message.partition(';')[0]}, so the text is left out")
                return _WITHHELD
        return body

    def _claim(self, turn: Turn, entry: Entry) -> None:
        target, state = self._places.target(entry.path), turn.state
        if target is None:
            self._keep_out(turn, entry, entry.path, "it is not a path in this repository")
            return
        old = self._end(turn, entry) if entry.action != RETRY else None
        one_file = target.files_only and not patterns.is_glob(target.path)
        rules = state.settings
        ttl, expires = _lease(rules.lease, self._now)
        claim = Claim(
            _claim_id(entry.earlier if entry.action == RETRY else entry.id),
            target.path,
            turn.agent,
            entry.time,
            files_only=target.files_only,
            exempt=one_file and rules.is_unguarded(target.path),
            ttl=ttl,
            expires=expires,
            clock=self._clone if ttl else "",
        )
        if any(held.held_by(turn.agent) for held in state.claims.on(claim.path)):
            turn.describe(WITHOUT_EFFECT, f"holds {claim.path} already")
            return
        sentence = f"claims {claim.path}"
        if old and not old.held_by(turn.agent):
            claim = claim._replace(previous_holder=old.holder, previous_since=old.since)
            sentence = f"takes {claim.path} from {old.holder}"
        try:
            turn.do(holding.Hold(claim))
        except Overtaken as overlap:
            self._keep_out(turn, entry, claim.path, overlap.message)
        else:
            turn.describe("claim_update" if old else "claim", sentence)

    def _keep_out(self, turn: Turn, entry: Entry, path: str, reason: str) -> None:
        turn.describe(WITHOUT_EFFECT, f"claims {path} without effect: {reason}")
        if entry.action == RETRY:
            self._report(entry, f"{turn.agent}'s claim on {path} is not held: {reason}")

    def _release(self, turn: Turn, entry: Entry) -> None:
        if old := self._end(turn, entry):
            whose = "" if old.held_by(turn.agent) else f"{old.holder}'s "
            turn.describe("release", f"releases {whose}{old.path}")
        else:
            target = self._places.target(entry.path)
            path = target.path if target else entry.path
            turn.describe(WITHOUT_EFFECT, f"releases {path}, which was not held here")

    def _end(self, turn: Turn, entry: Entry) -> Claim | None:
        """Drop the claim that the entry ends, unless it has gone another way in the ledger."""
        target = self._places.target(entry.path) if entry.earlier else None
        old = turn.state.claims.get(target.path, _claim_id(entry.earlier)) if target else None
        if old is None or not old.held_by(entry.to):
            return None
        holding.drop(turn, old, "released" if old.held_by(turn.agent) else "forced")
        return old

    def _retire(self, turn: Turn, entry: Entry) -> None:
        state, agent = turn.state, turn.state.agents.get(entry.to)
        # Only an agent that has used the ledger itself has a token, or a later time.
        stays = agent is not None and bool(agent.token or agent.active > entry.time)
        for claim in state.claims.of(entry.to):
            if claim.id.startswith(_claim_id(ID_PREFIX)):
                holding.drop(turn, claim, "retired")
        if stays:
            turn.describe(WITHOUT_EFFECT, f"retires {entry.to}, who has come back", entry.body)
            self._report(entry, f"{entry.to} is active in this ledger, and is not retired")
            return
        unfinished = set(entry.messages)
        for request in state.requests.to(entry.to):
            if request.id in unfinished:
                turn.do(Update(request.id, request.to, "return", f"{entry.to} was retired"))
        turn.do(Retire(entry.to, len(state.mail.paths(entry.to))))
        turn.describe("retire", f"retires {entry.to}", entry.body)

    def _report(self, entry: Entry, what: str) -> None:
        self.problems.append(Problem(entry.where, what))


@lru_cache(1)
def _lease(term: str, now: str) -> tuple[int, str]:
    ttl = settings.term(term)
    return ttl, times.later(now, ttl) if ttl else ""


def _claim_id(entry_id: str) -> str:
    return "clm_" + entry_id.removeprefix("evt_")


def _send(turn: Turn, entry: Entry) -> None:
    recipient = turn.state.agents.get(entry.to)
    if recipient is None:
        turn.do(Enrol(entry.to))
    to = recipient.name if recipient else entry.to
    turn.do(Send(entry.message, (to,), entry.type, entry.body, reply_to=entry.reply_to))
    if entry.action == SEND_CLOSED:
        turn.do(Update(entry.message, to, "done", "closed on import: it had no id"))
    if entry.parent_to:
        reply = Update(entry.reply_to, entry.parent_to, "reply", "", entry.message, entry.type)
        if _update(turn, reply) and entry.type not in REQUEST_TYPES:
            turn.do(Update(reply.id, reply.to, "done", f"auto-closed by {entry.message}"))
    turn.describe("send", f"{VERBS[entry.type]} {to}", entry.body)


def _update(turn: Turn, update: Update) -> bool:
    """Take the step, and say whether its message was still open."""
    is_open = turn.state.requests.get(update.id, update.to) is not None
    turn.do(update._replace(finished=not is_open))
    return is_open


def _mark(turn: Turn, entry: Entry) -> None:
    if entry.messages:
        messages.mark(turn, list(entry.messages), entry.action == "inbox_clear")
    else:
        # The agent's last look found nothing new, but shows that it was still at work.
        turn.do(messages.Mark(()))
        turn.describe("inbox_read", "finds no new mail")
