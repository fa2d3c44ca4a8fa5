"""Sharing the ledger through a remote."""

import contextlib
import os
import re
from typing import NamedTuple, Self

from ensemble_git import git, gitconfig
from ensemble_git.errors import EnsembleError, NoLedger, RemoteError, Unresolved, UsageError
from ensemble_git.ledger.agents import Agents
from ensemble_git.ledger.base import STRAY_COPY
from ensemble_git.ledger.findings import WARN, Finding
from ensemble_git.ledger.waiting import Waiting
from ensemble_git.project import identity
from ensemble_git.store import disk, refs, verification
from ensemble_git.store.contact import Contact
from ensemble_git.store.transaction import Tip


class RemoteStatus(NamedTuple):
    """`age` is the seconds since the copy was last the remote's tip, if that is known."""

    remote: str
    url: str
    ref: str
    tip: Tip
    queued: int
    age: float | None
    trouble: str


class Synced(NamedTuple):
    received: int
    sent: int


class Sharing(Waiting, Agents):
    def init(self, bind: bool = False, remote: str = "") -> bool:
        """Start the ledger; False when there was one. `bind` names this worktree's agent.

        A fresh clone adopts the ledger that its remote has. With `remote`, a new one is shared.
        """
        if self.remote and not self.store.branch_tip().commit:
            # Only git's config names the remote: that is a wish to share, and no ledger yet.
            remote = remote or self.remote
            with self.store.link().exclusive():
                self._set_remote(self.remote if self.store.branch_tip().commit else "")
        self._adopt(remote)
        started = (bind or not self.remote) and super().init(bind)
        if remote and remote != self.remote:
            self.share(remote)
        return started

    def at_remote(self, name: str) -> Self:
        """A read-only ledger at the remote's verified tip. It opts into nothing."""
        link = self.store.link(name)
        try:
            link.transport.url()
        except EnsembleError as error:
            raise RemoteError(error.message, error.hint) from None
        with link.exclusive():
            trusted = refs.read(self.here.common, refs.VERIFIED) if name == self.remote else b""
            theirs = link.transport.fetch(trusted, bulk=True)
        if damage := verification.inspect(self.store.objects, theirs, trusted):
            raise link.explain(damage)
        if not theirs:
            raise NoLedger(
                f"{name} has no ledger at {self.store.ref}",
                f"share it from a clone that has it: `ensemble remote set {name}`",
            )
        return self._at(Tip.at(self.store.objects, theirs))

    def share(self, name: str) -> list[str]:
        """Make the remote the arbiter. Returns what that took: `pushed`, `joined`, or nothing."""
        from ensemble_git.store.remote import restoring
        from ensemble_git.store.remote.link import RemoteDamaged

        store, link, before = self.store, self.store.link(name), self.remote
        url = link.transport.url()
        if store.ref not in link.transport.advertised(store.ref):
            store.tip()
        elif not store.branch_tip().commit:
            refs.check_free(store.common, store.ref)
        with link.exclusive():
            # First, so that from here on other writers wait for the outcome.
            self._set_remote(name)
            try:
                done = restoring.reconcile(link, self._record, may_repair=False)
            except BaseException as error:
                # With a ledger on both sides, `doctor --fix` can mend it, but only once shared.
                if not (isinstance(error, RemoteDamaged) and error.details["mendable"]):
                    self._set_remote(before)
                    raise
                self.warn(f"{error.message}; {error.hint}")
                done = []
        if name != before:
            self.warn(f"the ledger, with all its messages, is now as public as {name} ({url})")
        return done

    def unshare(self) -> str:
        """Go on alone, with what was queued. Returns the remote's name. Its branch stays."""
        if name := self.remote:
            with self.store.link().exclusive():
                self._set_remote("")
        return name

    def sync(self) -> Synced:
        """Fetch, and send what is queued, however lately the remote has failed."""
        from ensemble_git.store.remote import outbox

        if not self.remote:
            self.tip()
            raise UsageError("the ledger is not shared", "run `ensemble remote set origin`")
        store = self.store
        store.tip()
        before, queued = store.branch_tip(), len(outbox.waiting(store))
        store.link().refresh(bulk=True)
        store.link().flush()
        return Synced(max(0, store.branch_tip().position - before.position - queued), queued)

    def remote_status(self) -> RemoteStatus:
        store = self.store
        if not self.remote:
            return RemoteStatus("", "", store.ref, self.tip(), 0, None, "")
        from ensemble_git.store.remote import outbox

        link, trouble, url = store.link(), "", ""
        store.tip()
        try:
            url = link.transport.url()
            link.check_worth_trying()
            self.refresh()
        except EnsembleError as error:
            trouble = error.message
        heard, queued = Contact(store.common).heard, len(outbox.waiting(store))
        age = max(0.0, self.clock() - heard) if heard else None
        return RemoteStatus(link.name, url, store.ref, store.branch_tip(), queued, age, trouble)

    def _adopt(self, remote: str) -> None:
        """Before `init`: take over the ledger that a remote has."""
        store, named = self.store, bool(remote)
        is_in_use = identity.clone_token(self.here) and store.branch_tip().commit
        if not named and (self.remote or is_in_use or store.offline):
            return
        remote, is_known = (remote, True) if named else self._likely_remote()
        if not remote:
            return
        transport = store.link(remote).transport
        try:
            transport.url()
            exists = store.ref in transport.advertised(store.ref)
        except EnsembleError as error:
            if is_known:
                raise
            self.warn(f"{error.message}; if it has a ledger, `ensemble remote set` joins the two")
            return
        if not exists:
            return
        try:
            self.share(remote)
        except EnsembleError as error:
            # A branch of that name which is not a ledger is no reason not to start one here.
            if named or error.details.get("mendable") is not False:
                raise

    def _likely_remote(self) -> tuple[str, bool]:
        """The remote to ask for a ledger, and whether a fetch has shown that it has the branch."""
        keys = "\n".join(gitconfig.settings(self.here.common))
        names: list[str] = re.findall(r"^remote\.(.+)\.url$", keys, re.MULTILINE)
        names.sort(key=lambda name: (name != "origin", name))
        branch = self.store.ref.removeprefix("refs/heads/")
        for name in names:
            if git.read_ref(self.here.common, f"refs/remotes/{name}/{branch}"):
                return name, True
        return names[0] if len(names) == 1 or "origin" in names else "", False

    def _set_remote(self, name: str) -> None:
        from ensemble_git.store.remote import outbox

        store = self.store
        if name != self.remote:
            gitconfig.check_changeable(store.common, "ensemble.remote")
        with store.locked(), disk.explained(store.common):
            identity.make_tokens(self.here, disk.replace, bool(name))
            if not name and store.branch_tip().commit:
                outbox.fold(store)
            if name != self.remote:
                change = ("ensemble.remote", name) if name else ("--unset-all", "ensemble.remote")
                git.run(store.common, "config", "--file", "config", *change)
                Contact(store.common).remove()
            if name and not os.path.exists(f"{store.local}/contact"):
                Contact(store.common).save()

    def _check_published(self, commit: str) -> None:
        if not self.remote:
            return
        common, link = self.here.common, self.store.link()
        asked = ("--count=1", "--contains", commit, f"refs/remotes/{self.remote}/")
        if git.run(common, "for-each-ref", *asked).output:
            return
        # A single-branch clone keeps no record of the other branches that it has pushed.
        link.check_worth_trying()
        tips = {oid for oid in link.transport.advertised().values() if len(oid) == 40}
        known = [oid for oid in tips if self.store.objects.has(bytes.fromhex(oid))]
        stdin = "".join([f"{commit}\n", *(f"^{oid}\n" for oid in known)]).encode()
        if git.run(common, "rev-list", "--max-count=1", "--stdin", stdin=stdin).output:
            raise Unresolved(
                f"commit {commit[:12]} is not on {link.name}, so other machines cannot see it",
                f"push its branch first: `git push {link.name} HEAD`",
            )

    def _findings(self, fix: bool) -> list[Finding]:
        from ensemble_git.ledger import remote_health

        found = remote_health.of_sharing(self.store, fix, self._record)
        with contextlib.suppress(EnsembleError):
            if self._is_stray_copy():
                found = iter([Finding("remote", WARN, STRAY_COPY, "run `ensemble init`")])
        return [*super()._findings(fix), *found]
