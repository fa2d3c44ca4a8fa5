"""Talking to a remote with the user's own git: no prompt, a deadline, and no credential shown."""

import re
import time
from functools import partial
from typing import NamedTuple

from ensemble_git import git, gitconfig
from ensemble_git.errors import InvalidInput, RemoteError
from ensemble_git.rules import text
from ensemble_git.store import leftovers, refs

FETCHED = "refs/ensemble/fetched"
ANOTHER_REF = "another ref: `git config ensemble.ref refs/ensemble/ledger; ensemble doctor --fix`"
_DEADLINE = 10.0
_BULK_DEADLINE = 600.0
_LOCK_PATIENCE = 5.0
_LOCKED = re.compile(f"cannot lock|{FETCHED}")
_NO_PROMPT = {"SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
# A pack that git keeps is not ours to merge, and fifty of them start the user's `gc --auto`.
_UNPACK = {"fetch.unpackLimit": "1000"}
_FETCH = (
    *("fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head"),
    *("--no-recurse-submodules", "--no-auto-maintenance", "--no-write-commit-graph"),
)
_PUSH = (
    *("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed"),
    "--recurse-submodules=no",
)
# How git and the hosts say that another push was moving the ref.
_RACE = re.compile(
    "stale info|failed to update ref|cannot lock ref|failed to lock|incorrect old value"
    "|reference already exists|unpacker error"
)
ACCEPTED, RACED, REFUSED, UNANSWERED = "accepted", "raced", "refused", "unanswered"


class Unreachable(RemoteError):
    """The remote gave no answer."""


class Refused(RemoteError):
    """The remote answered, and would not take the push."""

    kind = "remote_refused"


class Answer(NamedTuple):
    outcome: str
    reason: str = ""


def redacted(words: str) -> str:
    """Without the user name, password and query of any URL."""
    return re.sub(r"(://[^\s?]*)\?[^\s']*", r"\1", re.sub(r"://\S*@", "://", words))


class Transport:
    def __init__(self, common: str, name: str, ref: str) -> None:
        self.name, self._common, self._ref = name, common, ref
        # A remote's relative path is read from the top of the main checkout.
        self._place = common.removesuffix("/.git")

    @property
    def deadline(self) -> float:
        typed = gitconfig.settings(self._common).get("ensemble.timeout", f"{_DEADLINE:g}")
        if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]+)?s?", typed) or not float(typed.rstrip("s")):
            raise InvalidInput(
                f"git config ensemble.timeout is {text.quoted(typed)}",
                "give it in seconds: `git config ensemble.timeout 30`",
            )
        return float(typed.rstrip("s"))

    def url(self) -> str:
        """For showing. Raises InvalidInput unless the name is a remote's, with one destination."""
        asked = ("remote", "get-url", "--push", "--all", "--", self.name)
        urls = git.run(self._place, *asked, check=False).text.splitlines()
        if not urls:
            raise InvalidInput(
                f"this repository has no remote called {text.quoted(redacted(self.name))}",
                "name one from `git remote`, or add it with `git remote add NAME URL`",
            )
        if len(urls) > 1:
            raise InvalidInput(
                f"{self.name} pushes to {len(urls)} places, and only one can decide on claims",
                "add a remote with one URL: `git remote add NAME URL`",
            )
        return redacted(urls[0])

    def advertised(self, *patterns: str) -> dict[str, str]:
        """The remote's refs, with their objects."""
        done = self._talk("ls-remote", "--", self.name, *patterns)
        if done.code:
            raise self.unreachable(_gist(done.errors))
        rows = (line.partition("\t") for line in done.text.splitlines())
        return {name: oid for oid, _, name in rows}

    def fetch(self, known: bytes, bulk: bool = False) -> bytes:
        """The remote's tip, unverified; empty if it has none. The caller holds the remote's lock.

        `bulk` allows for a long history, once the remote has shown that it answers.
        """
        if bulk and self._ref not in self.advertised(self._ref):
            return b""
        options = ["--refmap=", *[f"--negotiation-tip={known.hex()}"] * bool(known)]
        options += ["--no-filter"] * self._is_promisor
        arguments = (*_FETCH, *options, "--", self.name, f"+{self._ref}:{FETCHED}")
        fetch = partial(self._talk, *arguments, bulk=bulk, settings=_UNPACK)
        deadline = time.monotonic() + _LOCK_PATIENCE
        # The git of a process that was killed may still be moving the ref, or have left its lock.
        while (done := fetch()).code and _LOCKED.search(done.errors):
            if time.monotonic() > deadline:
                break
            for lock in (f"{FETCHED}.lock", "reftable/tables.list.lock"):
                leftovers.remove_if_dead(f"{self._common}/{lock}", self._common)
            time.sleep(0.1)
        if done.code and "couldn't find remote ref" in done.errors:
            return b""
        if done.code:
            raise self.unreachable(_gist(done.errors))
        tip = refs.read(self._common, FETCHED)
        if self._is_promisor and (bulk or tip != known):
            self._fetch_missing(tip, b"" if bulk else known, bulk)
        return tip

    def push(self, new: bytes, old: bytes, bulk: bool = False) -> Answer:
        """Fast-forward the remote's ref from exactly `old` to `new`, which descends from it.

        The lease only narrows what a plain push would do: that would also recreate a branch that
        was deleted, and paper over one that was rewound.
        """
        lease, spec = f"--force-with-lease={self._ref}:{old.hex()}", f"{new.hex()}:{self._ref}"
        settings = {f"remote.{self.name}.mirror": "false", "push.negotiate": "false"}
        done = self._talk(*_PUSH, lease, "--", self.name, spec, bulk=bulk, settings=settings)
        rows = [line.split("\t") for line in done.text.splitlines() if f"\t{spec}\t" in line]
        if not rows or "[remote failure]" in rows[0][2]:
            return Answer(UNANSWERED, _gist(done.errors))
        if rows[0][0] != "!":
            return Answer(ACCEPTED)
        said = [line[7:] for line in done.errors.splitlines() if line.startswith("remote:")]
        reason = text.excerpt(redacted(" ".join([*said[:4], rows[0][2]])), 300)
        return Answer(RACED if _RACE.search(rows[0][2]) else REFUSED, reason)

    def unreachable(self, why: str) -> Unreachable:
        name = redacted(self.name)
        if git.run(self._place, "remote", "get-url", "--", self.name, check=False).code:
            return Unreachable(
                f"the ledger is shared through {name}, and there is no such remote any more",
                "name one from `git remote` with `ensemble remote set NAME`",
            )
        return Unreachable(
            f"{name} is out of reach ({why})",
            f"run `ensemble sync` once `git ls-remote {name}` works without a prompt",
        )

    def refused(self, why: str) -> Refused:
        return Refused(
            f"{redacted(self.name)} refused {self._ref}: {why}",
            f"have the host allow fast-forward pushes to it, or use {ANOTHER_REF}",
        )

    @property
    def _is_promisor(self) -> bool:
        config = gitconfig.settings(self._common)
        named = config.get("extensions.partialclone") == self.name
        return named or config.get(f"remote.{self.name}.promisor") == "true"

    def _fetch_missing(self, tip: bytes, known: bytes, bulk: bool) -> None:
        """The user's own fetches bring the commits without their files. Get those in one go."""
        span = (tip.hex(), *[f"^{known.hex()}"] * bool(known))
        listed = git.run(self._common, "rev-list", "--objects", "--missing=print", *span).output
        if missing := b"".join(row[1:] + b"\n" for row in listed.splitlines() if row[:1] == b"?"):
            arguments = (*_FETCH, "--no-filter", "--stdin", "--", self.name)
            settings = {"fetch.negotiationAlgorithm": "noop"}
            done = self._talk(*arguments, stdin=missing, bulk=bulk, settings=settings)
            if done.code:
                raise self.unreachable(_gist(done.errors))

    def _talk(
        self,
        *arguments: str,
        stdin: bytes = b"",
        bulk: bool = False,
        settings: dict[str, str] | None = None,
    ) -> git.Result:
        deadline = max(self.deadline, _BULK_DEADLINE * bulk)
        options = [word for pair in (settings or {}).items() for word in ("-c", "=".join(pair))]
        try:
            return git.run(
                self._place,
                *options,
                *arguments,
                stdin=stdin,
                check=False,
                env=_NO_PROMPT,
                timeout=deadline,
                detached=True,
            )
        except git.GitTimedOut:
            raise self.unreachable(f"no answer in {deadline:g} s") from None


def _gist(errors: str) -> str:
    """git's first complaint names the cause, and the rest is advice."""
    lines = [line for line in errors.splitlines() if line and not line.lower().startswith("warn")]
    first = lines[0].removeprefix("fatal: ") if lines else "git gave no reason"
    return text.excerpt(redacted(first), 200)
