"""The ledger's side of a member: what it has been asked, and giving that back."""

from collections.abc import Sequence

from ensemble_git.errors import Conflict, InvalidInput
from ensemble_git.ledger import Ledger
from ensemble_git.rules import secrets, text
from ensemble_git.rules.records import Message


def open_to(ledger: Ledger, name: str) -> list[Message]:
    return [request for request in ledger.state().requests.to(name) if request.status != "held"]


def asked_by(ledger: Ledger, name: str) -> list[Message]:
    """The member's own requests, such as questions, that nobody has answered."""
    requests = ledger.state().requests.matching("")
    return [request for request in requests if request.sender.lower() == name.lower()]


def block(ledger: Ledger, name: str, requests: Sequence[Message], reason: str) -> list[str]:
    """End requests in the member's name, and say that the crew did. Gives those that it ended."""
    try:
        secrets.refuse_secrets(reason)
    except InvalidInput:  # a runtime's error may quote a key
        reason = f"{reason.partition(':')[0]}; see `ensemble crew read {name}`"
    ended = []
    for request in requests:
        try:
            said = f"[crew] {text.excerpt(reason, 600)}"
            ledger.acting_as(name).blocked(request.id, reason=said)
        except (Conflict, InvalidInput) as error:  # ended meanwhile, or no free text is allowed
            ledger.warn(error.message)
            continue
        ended.append(request.id)
    return ended
