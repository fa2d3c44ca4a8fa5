"""Taking turns at the remote, with times in units of what one push has just taken.

A clone that has won needs no fetch, so in a loop it would win for ever. After a streak it leaves
a gap, and if another clone uses that, it goes to the back.
"""

import random

from ensemble_git.store.contact import Contact

_STREAK, _CROWDED_STREAK = 16, 4
_GAP, _CROWDED_FOR, _AT_THE_BACK, _WIDEST = 5, 100, 30, 6
_LONGEST_PUSH = 2.0  # seconds: a slower one says little about the next


def gap_left(contact: Contact, now: float) -> float:
    return 0 if contact.is_due(contact.yield_until, now) else contact.yield_until - now


def won(contact: Contact, began: float, now: float, took: float) -> None:
    took = min(took, _LONGEST_PUSH)
    contact.streak = contact.streak + 1 if began - contact.pushed < 2 * took else 1
    contact.pushed, contact.yield_until = now, 0
    is_crowded = began - contact.crowded < _CROWDED_FOR * took
    if contact.streak >= (_CROWDED_STREAK if is_crowded else _STREAK):
        contact.streak, contact.yield_until = 0, now + _GAP * took


def lost(contact: Contact, began: float, took: float, races: int) -> float:
    """The seconds to back off. A first miss only shows that the copy was old."""
    took = min(took, _LONGEST_PUSH)
    had_its_turn = abs(began - contact.yield_until) < 2 * took
    contact.streak = contact.yield_until = 0
    if races or had_its_turn:
        contact.crowded = began
    return random.uniform(0, took * (_AT_THE_BACK if had_its_turn else min(2 * races, _WIDEST)))
