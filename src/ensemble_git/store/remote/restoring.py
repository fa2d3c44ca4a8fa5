"""Bringing a remote's branch and this clone's together, by fast-forwards alone."""

import time

from ensemble_git.store import disk, repair, verification
from ensemble_git.store.remote import transport
from ensemble_git.store.remote.link import Crowded, Link
from ensemble_git.store.repair import Recorder
from ensemble_git.store.verification import Damage

_ATTEMPTS = 12
PUSHED, JOINED, REPAIRED = "pushed", "joined", "repaired"


def reconcile(
    link: Link, record: Recorder, may_repair: bool = True, known: Damage | None = None
) -> list[str]:
    """Make the remote's tip a valid successor of ours, and follow it. Returns what that took.

    `known` is a fault that only a full replay sees. The caller holds the remote's lock.
    """
    done: list[str] = []
    futile, last = 0, None
    with link.noting():
        for _ in range(_ATTEMPTS):
            theirs, damage = link.look(bulk=True)
            if known and REPAIRED not in done and not damage:
                _, damage = verification.replay_all(link.store.objects, theirs, lambda *_: None)
            if damage is None:
                link.follow(theirs)
                return done
            if damage.kind == verification.REPLACED:
                damage = verification.inspect(link.store.objects, theirs, b"") or damage
            if damage.kind == verification.HAND_MADE and not may_repair:
                if not link.store.branch_tip().commit:
                    link.follow(damage.last_valid)
                raise link.explain(damage)
            if not damage.last_valid:
                raise link.explain(damage)
            head, deed = _remedy(link, damage, record)
            answer = link.transport.push(head, theirs, bulk=True)
            futile, last = futile + 1 if last == theirs else 1, theirs
            if answer.outcome == transport.ACCEPTED:
                done.append(deed)
            elif futile > 1 and answer.outcome == transport.REFUSED:
                raise link.transport.refused(answer.reason)
            elif futile > 2:
                raise link.transport.unreachable(answer.reason)
            else:
                time.sleep(0.05)
    raise Crowded(f"other clones kept writing to {link.name} first", "try again")


def _remedy(link: Link, damage: Damage, record: Recorder) -> tuple[bytes, str]:
    """The commit to push."""
    if damage.kind in (verification.DELETED, verification.REWOUND):
        return damage.last_valid, PUSHED
    store, is_join = link.store, damage.kind == verification.REPLACED
    build = repair.joining if is_join else repair.skipping
    with (
        store.locked(),
        build(store, damage, record) as transaction,
        disk.explained(store.common),
        disk.Staging() as staging,
    ):
        store.save_objects(staging)
    return transaction.tip.commit, JOINED if is_join else REPAIRED
