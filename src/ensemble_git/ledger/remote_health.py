"""The checks that `doctor` makes of the remote, the outbox and the machines' clocks."""

from collections.abc import Iterator
from itertools import islice

from ensemble_git.errors import EnsembleError
from ensemble_git.ledger.findings import FAIL, INFO, PASS, WARN, Finding
from ensemble_git.rules import text, times
from ensemble_git.rules.holding import Hold
from ensemble_git.store import history, refs
from ensemble_git.store.branch import OUTBOX, Store
from ensemble_git.store.remote import outbox, restoring
from ensemble_git.store.remote.link import RemoteDamaged
from ensemble_git.store.remote.transport import Unreachable
from ensemble_git.store.repair import Recorder

_RECENT = 200
_NOTICEABLE = 5
_DEEDS = {
    restoring.PUSHED: "this clone's events are back on it",
    restoring.JOINED: "a merge event joins the two histories",
    restoring.REPAIRED: "a repair event skips what was made by hand",
}


def of_sharing(store: Store, fix: bool, record: Recorder) -> Iterator[Finding]:
    try:
        store.tip()
    except EnsembleError:
        return  # the check of the branch has said why
    if store.remote:
        yield _remote(store, fix, record)
        yield _clocks(store)
    if refs.read(store.common, OUTBOX):
        yield _outbox(store, fix)


def _remote(store: Store, fix: bool, record: Recorder) -> Finding:
    link = store.link()
    message, fixed = f"{link.name} has the same tip", False
    try:
        try:
            link.refresh(bulk=True)
        except RemoteDamaged as error:
            if not fix:
                raise
            with link.exclusive():
                done = restoring.reconcile(link, record)
            message, fixed = "; ".join([error.message, *(_DEEDS[deed] for deed in done)]), True
        link.flush()
    except EnsembleError as error:
        is_passing = isinstance(error, Unreachable) or error.kind == "read_only"
        return Finding("remote", WARN if is_passing else FAIL, error.message, error.hint)
    return Finding("remote", PASS, message, fixed=fixed)


def _outbox(store: Store, fix: bool) -> Finding:
    count = text.count(len(outbox.waiting(store)), "event")
    if store.remote:
        return Finding("outbox", INFO, f"{count} not sent yet", "run `ensemble sync`")
    message = f"{count} left in the outbox, though no remote is set"
    if not fix:
        return Finding("outbox", WARN, message, "run `ensemble doctor --fix`")
    with store.locked():
        outbox.fold(store)
    return Finding("outbox", PASS, f"{message}; moved to the branch", fixed=True)


def _clocks(store: Store) -> Finding:
    """An event cannot be later than now, nor later than a claim that was decided after it.

    Other events prove nothing by being early: they may have waited in an outbox.
    """
    skew, ahead, behind = 0.0, "", ""
    bound, witness = store.clock(), "this machine's"
    for commit in islice(history.lineage(store.objects, store.branch_tip().commit), _RECENT):
        event = commit.event()
        made = times.epoch(event.time)
        if made - bound > skew:
            skew, ahead, behind = made - bound, event.agent, witness
        if made < bound and any(hold.claim.clock for hold in event.steps_of(Hold)):
            is_claim = event.action in ("claim", "claim_update")
            bound, witness = (made, f"{event.agent}'s") if is_claim else (bound, witness)
    allowed = store.state().settings.clock_skew
    if skew < _NOTICEABLE:
        return Finding("clocks", PASS, f"recent events show no skew; leases allow for {allowed}")
    message = f"{ahead}'s clock was at least {times.span(skew)} ahead of {behind}"
    details = {"seconds": round(skew), "agent": ahead}
    if skew <= times.duration(allowed):
        return Finding("clocks", INFO, f"{message}; leases allow for {allowed}", "", details)
    hint = "set that machine's clock right, or raise `clock_skew` with `ensemble config set`"
    return Finding("clocks", WARN, f"{message}, and leases allow for only {allowed}", hint, details)
