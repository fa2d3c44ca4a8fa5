"""The hook's full path, through `Ledger`.

Runtimes give a hook's words the authority of instructions. So these hold counts, validated names,
ids and the reader's own paths, and never another agent's reasons, patterns or branch names.
"""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence

from ensemble_git.errors import Busy, Conflict, EnsembleError, InvalidInput, ReadOnly, RemoteError
from ensemble_git.ledger import Ledger
from ensemble_git.project import discovery, identity
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import guard, holding, text, times, wake
from ensemble_git.rules.guard import Hit, Verdict
from ensemble_git.rules.records import EXCLUSIVE, TOUCHED, Claim
from ensemble_git.runtimes import quiet, seating
from ensemble_git.runtimes.call import EDIT, END, START, STOP, SUBAGENT, Call
from ensemble_git.store import doorbell
from ensemble_git.store.announced import Announced
from ensemble_git.store.glance import Glance

_MOST_LINES = 10
_PATIENCE = 3  # seconds that an agent waits for the ledger's lock


def answer(call: Call, here: Worktree) -> tuple[str, Exception | None]:
    """The reply, and what went wrong on the side of it, if anything."""
    if call.event == END:
        seating.leave(call, here)
        doorbell.ring(f"{here.common}/ensemble")
        return "", None
    ledger = call.ledger(here, offline=call.event == EDIT)
    ledger.tip()
    hook = _Hook(call, ledger)
    return hook.reply(), hook.trouble


class _Hook:
    def __init__(self, call: Call, ledger: Ledger) -> None:
        self.call, self.ledger, self.here = call, ledger, ledger.here
        self.trouble: Exception | None = None
        with self._on_the_side():
            seating.enter(call, self.here)
        self.me = ledger.whoami().name

    def reply(self) -> str:
        call = self.call
        quiet.set_idle(call, self.here, call.event == START and call.source != "compact")
        # Without the remote, leases are renewed by a later call.
        with self._on_the_side(), contextlib.suppress(RemoteError):
            self._keep_up()
        if call.event == EDIT:
            return self._edit()
        if call.event == SUBAGENT:
            return call.context(self._subagent_s_welcome())
        if call.event == STOP:
            reason = "" if call.was_blocked or call.subagent else self._reasons_to_go_on()
            quiet.set_idle(call, self.here, not reason)
            return call.block(reason)
        if call.event == START:
            return call.context(self._welcome())
        lost, items = self._claim_owed(), [] if call.subagent else self.ledger.pending()
        return call.context(f"{lost}\n{quiet.notice(items, self.here, self.me)}".strip())

    @contextlib.contextmanager
    def _on_the_side(self) -> Iterator[None]:
        """A write that fails must not cost the verdict, which needs only reads."""
        try:
            yield
        except (EnsembleError, OSError) as error:
            self.trouble = error

    def _keep_up(self) -> None:
        state, now = self.ledger.state(), self.ledger.now()
        agent = state.agents.get(self.me)
        if any("" < due <= now for due in (state.due.requests, agent.renew_at if agent else "")):
            self._await_lock()
            self.ledger.tick()
        # So that the next call is quiet.
        with contextlib.suppress(Busy, ReadOnly):
            self.ledger.store.refresh_view(timeout=0)

    def _await_lock(self) -> None:
        """A write alone would wait much longer for a writer that is stuck."""
        with self.ledger.store.locked(_PATIENCE):
            pass

    def _welcome(self) -> str:
        mine, items = self.ledger.claims(holder=self.me).rows, self.ledger.pending()
        # A claim that was handed over has a pattern that another agent wrote.
        names = [c.id if c.previous_holder else text.excerpt(c.path, 200) for c in mine]
        requests = len(self.ledger.state().requests.paths_to(self.me))
        lines = [
            f"ensemble: you are the agent {self.me}. Other agents may work in this repository;"
            " the ensemble skill, or `ensemble guide`, says how to work with them.",
            f"You hold {text.listing(names, _MOST_LINES)}." if names else "You hold no claims.",
            f"You have {text.count(requests, 'open request')}; see `ensemble messages --open`."
            * bool(requests),
            wake.notice(items, self.me),
        ]
        # The notice is left unmarked: until the first prompt, nobody has read this.
        return "\n".join(filter(None, lines))

    def _subagent_s_welcome(self) -> str:
        return (
            f"ensemble: you work under the name and claims of {self.me}."
            " Leave its inbox and its claims to the agent that started you."
        )

    def _edit(self) -> str:
        paths = self._own_paths()
        if blocked := self._verdict(paths).blocked:
            return self._deny(blocked)
        # After a Conflict, the verdict below names whoever came first.
        with self._on_the_side(), contextlib.suppress(Conflict):
            self._await_lock()
            try:
                self.ledger.touch(*paths)
            except RemoteError:
                # Only the remote grants an exclusive claim, and an edit does not wait for it.
                owed = {path for path in paths if "\n" not in path}
                Announced(self.here.common, self.me, quiet.OWED).announce(owed, keep=True)
        # Before the verdict, so that no claim is remembered as passed without having been judged.
        situations = self._situations()
        verdict = self._verdict(paths)
        if verdict.blocked:
            return self._deny(verdict.blocked)
        warnings = {} if self.ledger.guard_mode() == "off" else self._warnings(verdict, paths)
        new = set(warnings)
        with self._on_the_side():
            marks = Announced(self.here.common, self.me, self.call.edits_channel)
            new = marks.announce(new | situations, keep=True)
        lines = [warning for key, warning in warnings.items() if key in new]
        agree = ", or agree on it with `ensemble send`" * self._may_ask(verdict.warned)
        advice = f"The edit is allowed. Keep it small{agree}."
        return self.call.context(f"{_bounded(lines)}\n{advice}" if lines else "")

    def _claim_owed(self) -> str:
        """Ask the remote for what `auto_claim: exclusive` could not claim before the edit."""
        owed, lost = Announced(self.here.common, self.me, quiet.OWED), list[Hit]()
        if paths := sorted(owed.keys):
            owed.save(set())
        for path in paths:
            try:
                self.ledger.touch(path)
            except Conflict:
                lost += self._verdict([path]).blocked
            except RemoteError:
                break
        return self._changed(lost)

    def _own_paths(self) -> list[str]:
        inside = []
        for path in self.call.paths:
            with contextlib.suppress(InvalidInput):
                if not os.path.isdir(path) and self.ledger.target(path):
                    inside.append(path)
        return inside

    def _verdict(self, paths: list[str]) -> Verdict:
        """On the files, whose names are no patterns, and on the worktrees that they are in."""
        ledger, clone = self.ledger, identity.clone_token(self.here)
        state, now = ledger.state(), ledger.now()

        def is_mine(claim: Claim) -> bool:
            return claim.held_by(self.me)

        places = filter(None, (discovery.locate(self.here, path) for path in paths))
        worktrees = {worktree.name for worktree, _ in places}
        closed = [hit for name in worktrees for hit in guard.on_worktree(state, name, now, clone)]
        verdict = guard.combine(
            guard.judge(state, [ledger.target(path).path for path in paths], is_mine, now, clone),
            guard.sort(0, closed, is_mine),
        )
        if verdict.blocked:
            # `check` knows which of these claims are finished.
            standing = ledger.check(*{hit.claim.path for hit in verdict.blocked}).blocked
            finished = {hit.claim for hit in verdict.blocked} - {hit.claim for hit in standing}
            verdict = verdict.without(lambda hit: hit.claim in finished)
        return guard.under(ledger.guard_mode(), verdict)

    def _situations(self) -> set[str]:
        view = Glance(self.here.common)
        with contextlib.suppress(OSError, ValueError, LookupError):
            found = quiet.situations(view, self.here, self.call, self.me, time.time())
            if view.is_current() and not self.trouble:
                return found - {""}
        return set()

    def _warnings(self, verdict: Verdict, paths: list[str]) -> dict[str, str]:
        """Each warning, by the mark that says it has been given."""
        warnings = {
            f"warned {hit.claim.id} {hit.path!a}": f"ensemble: {self._sentence(hit)}."
            for hit in verdict.warned
        }
        # Against the commit of the worktree that is edited, which need not be the agent's own.
        for path in paths[:_MOST_LINES]:
            worktree, name = discovery.locate(self.here, path) or (self.here, path)
            there = self.ledger
            if worktree.gitdir != self.here.gitdir:
                there = self.call.ledger(worktree, offline=True)
            if count := len(there.unmerged_elsewhere(path)):
                branches = f"{count} other branches" if count > 1 else "another branch"
                warnings[f"unmerged {name!a}"] = (
                    f"ensemble: {_shown(name)} has changes on {branches} that your branch lacks;"
                    " `ensemble conflicts` shows them."
                )
        return warnings

    def _deny(self, blocked: tuple[Hit, ...]) -> str:
        from shlex import quote

        is_near = discovery.holds_cwd(self.here, self.call.cwd)
        root = "" if is_near else f" --root {quote(_shown(self.here.directory))}"
        # `claim` reads a path from the agent's own directory.
        typed = {
            self.ledger.target(path).path: path if root else os.path.relpath(path, self.call.cwd)
            for path in self._own_paths()
        }
        path, holder = typed.get(blocked[0].path, blocked[0].path), blocked[0].claim.holder
        lines = [f"ensemble: {self._sentence(hit)}." for hit in blocked]
        ask = f' ask with `ensemble send {holder} "..."{root}`,' * self._may_ask(blocked[:1])
        return self.call.denial(
            f"{_bounded(lines)}\nThe edit was not made; do not make it by other means. Join the"
            f" queue with `ensemble claim {quote(_shown(path))} --queue{root}`,{ask}"
            " or work on something else."
        )

    def _reasons_to_go_on(self) -> str:
        reasons = [quiet.reminder(self.ledger.pending(), self.here, self.me)]
        with self._on_the_side():
            reasons.append(self._trespass())
        return "\n".join(filter(None, reasons))

    def _trespass(self) -> str:
        """Changes to other agents' paths, which a shell command gets past the edit hook."""
        state = self.ledger.state()
        if self.ledger.guard_mode() != "block" or not self.here.top:
            return ""
        hits = self.ledger.check_worktree().blocked
        neighbours = seating.neighbours(self.here, state) if hits else set()
        found = {
            f"{hit.claim.id} {hit.path!a}": hit
            for hit in hits
            if hit.claim.holder.lower() not in neighbours
        }
        new = Announced(self.here.common, self.me, "trespass").announce(set(found))
        return self._changed([found[key] for key in sorted(new)])

    def _changed(self, hits: list[Hit]) -> str:
        lines = [f"ensemble: {self._sentence(hit)}, and is changed here." for hit in hits]
        if not lines:
            return ""
        tell = ", or tell the holder with `ensemble send`" * self._may_ask(hits)
        return f"{_bounded(lines)}\nIf you made that change, undo it{tell}."

    def _may_ask(self, hits: Sequence[Hit]) -> bool:
        """Agents obey advice, so none is given that the setting `free_text` would refuse."""
        state, holders = self.ledger.state(), {hit.claim.holder for hit in hits} or {self.me}
        return all(holding.may_ask(state, self.me, holder) for holder in holders)

    def _sentence(self, hit: Hit) -> str:
        verb = {EXCLUSIVE: "is claimed by", TOUCHED: "was also edited by"}
        since = times.relative(hit.claim.since, self.ledger.now())
        return (
            f"{_shown(hit.path)} {verb.get(hit.claim.mode, 'is shared by')} {hit.claim.holder}"
            f" ({hit.claim.id}, {since})"
        )


def _shown(path: str) -> str:
    return text.one_line(path[:1024])


def _bounded(lines: list[str]) -> str:
    rest = [f"... and {len(lines) - _MOST_LINES} more."] * (len(lines) > _MOST_LINES)
    return "\n".join(lines[:_MOST_LINES] + rest)
