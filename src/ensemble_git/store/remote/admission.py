"""The server's side: a push to the ledger's ref has to be a fast-forward made of valid events."""

import os

from ensemble_git.errors import Conflict, Damaged
from ensemble_git.store import verification
from ensemble_git.store.objects import Objects


class _Arriving(Objects):
    """Until its hook has agreed, git keeps a push's objects in a directory of their own."""

    def __init__(self, common: str) -> None:
        super().__init__(common)
        if quarantine := os.environ.get("GIT_QUARANTINE_PATH"):
            self.database().add_directory(quarantine)


def admit(common: str, ref: str, old: bytes, new: bytes) -> None:
    """Raise Conflict unless `ref` may move from `old` to `new`. Empty stands for no commit."""
    try:
        reason = _objection(_Arriving(common), old, new)
    except Damaged as error:
        reason = error.message
    if reason:
        raise Conflict(
            f"{ref} takes only fast-forwards made of ledger events: {reason}",
            "write to the ledger with the `ensemble` command",
        )


def _objection(objects: Objects, old: bytes, new: bytes) -> str:
    if not new:
        return "this push deletes it"
    if old and objects.merge_bases(old, new) != {old}:
        return "this push is not a fast-forward"
    if old:
        # The present tip's state has to stand, so it cannot be the side that a merge joins.
        damage = verification.inspect(objects, new, old, may_join=False)
    else:
        _, damage = verification.replay_all(objects, new, lambda done, total: None)
    if damage:
        culprit = (*damage.commits, new)[0].hex()[:12]
        return f"{culprit} is not one ({damage.reason or 'it passes over events that stand'})"
    return ""
