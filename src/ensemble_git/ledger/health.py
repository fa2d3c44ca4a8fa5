"""The checks that `doctor` makes of the repository, the live state and the view."""

import contextlib
import os
from collections.abc import Iterator

from ensemble_git import git, gitfiles
from ensemble_git.errors import EnsembleError
from ensemble_git.ledger.findings import FAIL, INFO, PASS, WARN, Finding
from ensemble_git.project import changes, discovery, finished, identity
from ensemble_git.project.discovery import Worktree
from ensemble_git.rules import layout, patterns, text
from ensemble_git.rules.records import Claim, Header
from ensemble_git.rules.state import State
from ensemble_git.store import glance, leftovers, refs, view
from ensemble_git.store.branch import Store

_FIX = "run `ensemble doctor --fix`"
_MOST_DETAILS = 20


def of_repository(store: Store, here: Worktree, fix: bool) -> Iterator[Finding]:
    yield Finding("root", PASS, f"the ledger is in {here.common}")
    yield _locks(store, fix)
    worktrees = [worktree for worktree in discovery.worktrees(here) if os.path.isdir(worktree.top)]
    branch = store.ref.removeprefix("refs/heads/")
    on_ledger = [w.top for w in worktrees if changes.head(w).branch == branch]
    yield _problems(
        Finding(
            "checked-out",
            WARN,
            "",
            "run `git switch --discard-changes BRANCH` there; to read, see `ensemble path`",
        ),
        on_ledger,
        "the ledger's branch is checked out, where a commit would damage it",
        "the ledger's branch is not checked out",
    )
    yield _problems(
        Finding(
            "nested-ledgers", WARN, "", "bring it in with `ensemble import DIR`, then remove it"
        ),
        [
            folder
            for worktree in worktrees
            for folder in _pi_folders(worktree, worktree.top == here.top)
        ],
        "agents that still write to a .pi-ensemble folder are not seen",
        "there is no stray .pi-ensemble folder",
    )


def of_state(state: State, here: Worktree, now: str, clock: float) -> Iterator[Finding]:
    yield Finding("protocol-version", PASS, f"format {state.load(Header, layout.HEADER).format}")
    yield Finding(
        "file:config.yaml", PASS, f"{text.count(len(state.settings), 'setting')} are valid"
    )
    agents = state.agents.all()
    yield Finding("agents", PASS, text.count(len(agents), "agent"))
    unread, retained = {}, {}
    for agent in agents:
        paths = state.mail.paths(agent.name)
        for path in paths:
            state.mail.message(path)
        unread[agent.name] = len(layout.unread(paths, clock))
        retained[agent.name] = len(paths) - unread[agent.name]
    yield _mail("inbox-unread", "unread", unread, "unread mail")
    yield _mail("inbox-retained", "stale", retained, "mail that is read but not cleared")
    requests = state.requests.matching("")
    yield _problems(
        Finding("requests", INFO, "", "see `ensemble messages --open`"),
        [request.id for request in requests if "" < request.deadline <= now],
        "overdue",
        f"{text.count(len(requests), 'open request')}, none overdue",
    )
    yield _claims(state, here, now)


def of_view(store: Store, fix: bool, full: bool) -> Finding:
    """The board grows with history, so its files are read only for `full` or `fix`."""
    directory = glance.directory(store.common)
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(EnsembleError):
            stack.enter_context(store.view_held())
        # Against what it says that it holds: a writer may be about to bring it up to date.
        marker = glance.Marker(store.common)
        root = bytes.fromhex(marker.tree) if marker.is_sound else store.tip().tree
        differing = view.differing(store.objects, root, "" if full or fix else layout.BOARD)
    if not differing and view.is_registered(store.common):
        return Finding("view", PASS, f"the view is sound: {directory}")
    fault = f"differs at {text.listing(differing)}" if differing else "has moved"
    fault = fault if os.path.isdir(directory) else "is missing"
    if not fix:
        return Finding("view", WARN, f"the view {fault}", _FIX)
    store.refresh_view(thorough=True)
    return Finding("view", PASS, f"the view {fault}; it has been rebuilt", fixed=True)


def _problems(bad: Finding, found: list[str], trouble: str, fine: str) -> Finding:
    if not found:
        return Finding(bad.name, PASS, fine)
    return bad._replace(message=f"{trouble}: {text.listing(found)}", details=found[:_MOST_DETAILS])


def _mail(name: str, field: str, counts: dict[str, int], what: str) -> Finding:
    rows = [{"agent": agent, field: count} for agent, count in counts.items() if count]
    if not rows:
        return Finding(name, PASS, f"nobody has {what}")
    who = text.listing([f"{row['agent']} ({row[field]})" for row in rows])
    return Finding(name, INFO, f"{what}: {who}", "each of them runs `ensemble inbox`", rows)


def _claims(state: State, here: Worktree, now: str) -> Finding:
    claims, clone = state.claims.all(), identity.clone_token(here)
    if clashes := [f"{claim.holder}'s {claim.path}" for claim in _clashing(claims)]:
        return _problems(
            Finding("claims", FAIL, "", "run `ensemble doctor --full`"),
            clashes,
            "these overlap",
            "",
        )
    gone = {
        token for token in {claim.worktree for claim in claims} if finished.is_gone(here, token)
    }
    live = [claim for claim in claims if not state.has_lapsed(claim, now, clone)]
    return _problems(
        Finding("claims", WARN, "", "if the holder has left, run `ensemble retire NAME`"),
        [f"{claim.holder}'s {claim.path}" for claim in live if claim.worktree in gone],
        "made in a worktree that is gone",
        f"{text.count(len(live), 'claim')}, none in conflict",
    )


def _clashing(claims: list[Claim]) -> list[Claim]:
    """Of two claims that overlap, one is anchored at or above the other."""
    anchored: dict[str, list[Claim]] = {}
    for claim in claims:
        anchored.setdefault(patterns.anchor(claim.path), []).append(claim)
    pairs = (
        (claim, other)
        for anchor, group in anchored.items()
        for above in patterns.anchors_above(anchor)
        for other in anchored.get(above, ())
        for claim in group
    )
    return list(dict.fromkeys(c for a, b in pairs if a.conflicts_with(b) for c in (a, b)))


def _locks(store: Store, fix: bool) -> Finding:
    common = store.common
    paths = [f"{common}/{name}" for name in (store.ref, refs.VERIFIED)]
    candidates = [path + ".lock" for path in paths]
    candidates += [f"{common}/reftable/tables.list.lock"] * gitfiles.uses_reftable(common)
    dead, live = list[str](), list[str]()
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(EnsembleError):
            stack.enter_context(store.locked())
        for lock in candidates:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                if leftovers.is_dead(lock, common):
                    dead.append(lock)
                else:
                    owners = leftovers.possible_owners(lock, common)
                    live.append(lock + "".join(f" (process {pid})" for pid in owners))
        for folder in {os.path.dirname(path) for path in paths}:
            dead += leftovers.staged_refs(folder)
        if fix and dead:
            for path in dead:
                os.unlink(path)
            return Finding("locks", PASS, f"removed {text.listing(dead)}", fixed=True)
    if live:
        hint = "let that process finish; the lock is removed once nothing can own it"
        return _problems(Finding("locks", WARN, "", hint), live, "in use", "")
    left = Finding("locks", WARN, "", _FIX)
    return _problems(left, dead, "left by a process that was killed", "no lock is left over")


def _pi_folders(worktree: Worktree, look_deeper: bool) -> list[str]:
    found = {".pi-ensemble"} if os.path.isdir(f"{worktree.top}/.pi-ensemble") else set()
    if look_deeper:
        # `--directory` stops at an untracked or ignored folder, so this stays quick.
        listed = git.run(
            worktree.top, "ls-files", "-z", "--cached", "--others", "--directory", check=False
        )
        marked = (path.partition(".pi-ensemble/") for path in listed.fields)
        found |= {above + ".pi-ensemble" for above, folder, _ in marked if folder}
    return [f"{worktree.top}/{folder}" for folder in sorted(found)]
