"""The ledger's side of a member: what it has been asked, and giving that back."""

from collections.abc import Sequence

from ensemble_git.errors import Conflict, InvalidInput, RateLimited
from ensemble_git.ledger import Ledger
from ensemble_git.rules import holding, secrets, text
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
    ended, member = [], ledger.acting_as(name)
    for request in requests:
        try:
            if holding.may_ask(ledger.state(), name, request.sender):
                member.blocked(request.id, reason=f"[crew] {text.excerpt(reason, 600)}")
            else:  # the only ending that needs neither words nor a commit
                member.ping("nack", reply_to=request.id)
        except (Conflict, InvalidInput, RateLimited) as error:  # mostly, it ended meanwhile
            ledger.warn(error.message)
            continue
        ended.append(request.id)
    return ended
