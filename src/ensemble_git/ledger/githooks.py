"""The project's git hooks: installing them, and what each one decides."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from ensemble_git import git, gitconfig, gitfiles
from ensemble_git.errors import Conflict, EnsembleError, InvalidInput, RemoteError
from ensemble_git.ledger.checks import Checks
from ensemble_git.ledger.findings import INFO, PASS, WARN, Finding
from ensemble_git.project import changes
from ensemble_git.project.changes import NO_OBJECT
from ensemble_git.rules import guard, holding, leases, text
from ensemble_git.rules.guard import Verdict
from ensemble_git.rules.records import Claim
from ensemble_git.rules.turn import Turn
from ensemble_git.store import disk, refs, verification

if TYPE_CHECKING:
    from ensemble_git.project.hookfiles import Hook, HookFiles

_NOT_CODE = ("refs/tags/", "refs/notes/")
_RENAMING = "logs/refs/.tmp-renamed-log"


class Update(NamedTuple):
    """A ref that git is about to move: here, or with `source` on a remote."""

    ref: str
    old: str
    new: str
    source: str = ""


class GitHooks(Checks):
    def hooks(self) -> "list[Hook]":
        """Whether git runs each of our hooks in this worktree."""
        return self._hook_files().status()

    def install_hooks(self) -> "list[Hook]":
        """Install those that can be chained safely. The others come with the line to add."""
        with disk.explained(self.here.common):
            return self._hook_files().install()

    def uninstall_hooks(self) -> list[str]:
        """Put back what was there before. Returns the files that were ours."""
        with disk.explained(self.here.common):
            return self._hook_files().uninstall()

    def guard_mode(self) -> str:
        """`block`, `warn` or `off`: ENSEMBLE_GUARD, else the setting `guard`."""
        mode = self.env.get("ENSEMBLE_GUARD", "").strip().lower()
        if mode not in ("", "block", "warn", "off"):
            raise InvalidInput(
                f"ENSEMBLE_GUARD is {text.quoted(mode)}, and not block, warn or off", "unset it"
            )
        return mode or self.state().settings.guard

    def guard_commit(self) -> Verdict:
        """What stands in the way of the next commit. If nothing does, claims note its branch."""
        branch = changes.head(self.here).branch
        if f"refs/heads/{branch}" == self.store.ref and self._has_ledger():
            raise self._by_hand("a commit made by hand")
        return self._guard(lambda ledger: {branch: ledger._judge_staged()})

    def guard_push(self, remote: str, updates: Iterable[Update]) -> Verdict:
        """What stands in the way of a push. Raises Conflict for one that harms the ledger."""
        if not self._has_ledger():
            return Verdict(0)
        code = [
            update
            for update in updates
            if not self._pushes_ledger(remote, update)
            and update.new != NO_OBJECT
            and not update.ref.startswith(_NOT_CODE)
        ]

        def judge(ledger: GitHooks) -> dict[str, Verdict]:
            return {update.ref: ledger._judge_push(remote, update) for update in code}

        return self._guard(judge, refresh=True) if code else Verdict(0)

    def guard_refs(self, updates: Iterable[Update]) -> None:
        """Raise Conflict if the ledger's branch is about to lose events or gain other commits.

        git holds the ref's lock meanwhile, so this must not write.
        """
        common, ref = self.here.common, self.store.ref
        trusted, current = refs.read(common, refs.VERIFIED), git.read_ref(common, ref)
        lock = f"{common}/{ref}.lock"
        for update in updates:
            if update.ref != ref or not trusted or update.new == (current or NO_OBJECT):
                continue
            if update.new == NO_OBJECT and os.path.exists(f"{common}/{_RENAMING}"):
                # `git branch -M work ensemble` has deleted `work` by now: a refusal would lose it.
                self.warn(f"this rename displaces the ledger {ref}; run `ensemble doctor --fix`")
            elif update.new == NO_OBJECT:
                # `git pack-refs` deletes the loose copy of a ref that it has just packed.
                if f"{update.old} {ref}" not in gitfiles.read(f"{common}/packed-refs").split("\n"):
                    raise self._by_hand("deleting it", self._against_pruning())
            elif update.new.startswith("ref:"):
                raise self._by_hand("pointing it at another ref")
            elif not gitfiles.uses_reftable(common) and gitfiles.read(lock) != update.new:
                continue  # `git pack-refs` is packing a value that a write has overtaken
            elif damage := verification.inspect(
                self.store.objects, bytes.fromhex(update.new), trusted
            ):
                is_commit = damage.kind == verification.HAND_MADE
                raise self._by_hand("a commit made by hand" if is_commit else "moving it there")

    def _guard(
        self, judge: "Callable[[GitHooks], dict[str, Verdict]]", refresh: bool = False
    ) -> Verdict:
        """`judge` gives a verdict for each branch that is written to."""
        if not self._has_ledger():
            return Verdict(0)
        try:
            if refresh:
                self._refresh_or_warn()
            ledger = self.snapshot()
            by_branch = judge(ledger)
        except EnsembleError as error:
            # The one way to commit while the ledger is broken, short of switching all hooks off.
            if not self.env.get("ENSEMBLE_GUARD") or self.guard_mode() == "block":
                raise
            self.warn(f"claims were not checked: {error.message}")
            return Verdict(0)
        found, mode = guard.combine(*by_branch.values()), ledger.guard_mode()
        standing = ledger._standing(found)
        verdict = guard.under(mode, standing)
        finished = {hit.claim for hit in found.blocked} - {hit.claim for hit in standing.blocked}
        self._keep_up(sorted(finished), by_branch if verdict.clear else {})
        return verdict

    def _refresh_or_warn(self) -> None:
        """The ledger's remote may be down while the one that is pushed to is not."""
        try:
            self.refresh()
        except RemoteError as error:
            self.warn(f"claims are checked against this clone's copy: {error.message}")

    def _keep_up(self, finished: list[Claim], by_branch: dict[str, Verdict]) -> None:
        """Upkeep, which never stops the user's commit or push."""
        used = {
            branch: claims
            for ref, verdict in by_branch.items()
            if (branch := text.visible(ref.removeprefix("refs/heads/")))
            and not branch.startswith("refs/")
            and (claims := [hit.claim for hit in verdict.own if branch not in hit.claim.branches])
        }

        def record(turn: Turn) -> None:
            def current(claims: list[Claim]) -> list[Claim]:
                found = (turn.state.claims.get(c.path, c.id) for c in dict.fromkeys(claims))
                return [claim for claim in found if claim]

            if turn.arbiter:
                holding.clear_finished(turn, current(finished))
            for branch, claims in used.items():
                leases.use(turn, current(claims), branch)

        try:
            if finished or used:
                self._write(record)
        except EnsembleError as error:
            self.warn(f"the ledger did not record this branch for your claims: {error.message}")

    def _judge_push(self, remote: str, update: Update) -> Verdict:
        base, source = self._base_branch(), changes.branch_of(self.here, update.source)
        target = update.ref.removeprefix("refs/heads/")
        # The local base branch vouches for a change, unless that is what it is pushed as.
        judged = {target} | ({source} - {base.name})
        is_landing = target == base.name and update.old != NO_OBJECT
        known = filter(None, (base.remote,) if is_landing else base.tips)
        tip = changes.find_commit(self.here, update.new)
        if not tip:
            return Verdict(0)
        change = changes.pushed(self.here, tip, update.old, remote, known)
        return self._excuse(self._judge_change(change, self._is_mine()), change, judged)

    def _pushes_ledger(self, remote: str, update: Update) -> bool:
        """Whether the update concerns the ledger. Raises Conflict if it must not go ahead."""
        common, ref = self.here.common, self.store.ref
        url = gitconfig.settings(common).get(f"remote.{self.remote}.url")
        is_shared = bool(self.remote) and remote in (self.remote, url)
        if is_shared and update.ref == ref:
            is_event = update.new != NO_OBJECT and self._is_event(update.new)
            is_forward = update.old == NO_OBJECT or changes.is_ancestor(
                self.here, update.old, update.new
            )
            if not (is_event and is_forward):
                raise Conflict(
                    f"this push would take events from the shared ledger on {self.remote}",
                    f"push your own branches by name; `ensemble sync` looks after {ref}",
                )
            return True
        if update.new == NO_OBJECT or not self._is_event(update.new):
            return False
        if not is_shared:
            raise Conflict(
                f"this push would publish the ledger ({ref}), with all its mail",
                "push your own branches by name; sharing the ledger is for the user to choose, "
                "see `ensemble remote --help`",
            )
        return True

    def _is_event(self, oid: str) -> bool:
        """Whether the commit shares history with the ledger, under whatever name it is pushed."""
        tips = (git.read_ref(self.here.common, name) for name in (self.store.ref, refs.VERIFIED))
        if oid in tips:
            return True
        # Asking for ancestry would read the whole ledger on every push.
        header = git.run(self.here.common, "cat-file", "commit", oid, check=False).output
        return b"\nEnsemble-Format: " in header

    def _has_ledger(self) -> bool:
        """A damaged ledger counts. A branch of that name with the project's code does not."""
        common = self.here.common
        if refs.read(common, refs.VERIFIED):
            return True
        tip = refs.read(common, self.store.ref)
        damage = verification.inspect(self.store.objects, tip, b"")
        return bool(tip) and not (damage and damage.kind == verification.FOREIGN)

    def _against_pruning(self) -> str:
        """A fetch that mirrors a remote's branches would prune ours."""
        from shlex import quote

        query = ("config", "--name-only", "--get-regexp", r"^remote\..*\.fetch$")
        mirrors = git.run(self.here.common, *query, r":refs/(heads/)?\*$", check=False).text.split()
        mend = mirrors and f"git config --add {quote(mirrors[0])} {quote('^' + self.store.ref)}"
        return f"to keep a pruning fetch away from it, run `{mend}`" if mend else ""

    def _by_hand(self, act: str, hint: str = "") -> Conflict:
        return Conflict(
            f"{self.store.ref} is the ledger, and {act} would damage it",
            hint or "only `ensemble` commands write to it; to read it, see `ensemble path`",
        )

    def _hook_files(self) -> "HookFiles":
        from ensemble_git.project.hookfiles import HookFiles

        return HookFiles(self.here, self.store.ref)

    def _findings(self, fix: bool) -> list[Finding]:
        return [*super()._findings(fix), self._hooks_finding(fix)]

    def _hooks_finding(self, fix: bool) -> Finding:
        from ensemble_git.project import hookfiles

        files = self._hook_files()
        hooks = files.status()
        # No hooks at all may be the user's choice, which `--fix` leaves alone.
        is_wanted = any(hook.runs for hook in hooks) or files.has_leftovers()
        stale = [hook for hook in hooks if hook.state in (hookfiles.MISSING, hookfiles.OUTDATED)]
        fixed = bool(fix and is_wanted and stale)
        hooks = self.install_hooks() if fixed else hooks
        details = {hook.name: hook.state for hook in hooks}
        idle = [hook for hook in hooks if not hook.runs]
        if any(hook.state == hookfiles.OUTDATED for hook in hooks):
            message = "the git hooks are from another installation of ensemble-git"
            return Finding("git-hooks", WARN, message, "run `ensemble hooks install`", details)
        if unreachable := files.lost_in_worktrees():
            return Finding("git-hooks", WARN, *unreachable, details)
        if not idle:
            return Finding("git-hooks", PASS, "git runs all our hooks here", "", details, fixed)
        names = ", ".join(hook.name for hook in idle)
        message = f"git does not run our {names} here" + (f": {idle[0].note}" * bool(idle[0].note))
        if [(h.name, h.state) for h in idle] == [("reference-transaction", hookfiles.UNAVAILABLE)]:
            return Finding("git-hooks", INFO, message, "", details, fixed)
        is_choice = not is_wanted and all(hook.state == hookfiles.MISSING for hook in hooks)
        hint = "run `ensemble hooks install`"
        return Finding("git-hooks", INFO if is_choice else WARN, message, hint, details, fixed)
