"""One frame of `ensemble top`. Users' text only ever goes into a `Text`, which reads no markup."""

import re
import time
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from rich.text import Text

from ensemble_git.rules import text, times
from ensemble_git.rules.records import EXCLUSIVE, Claim
from ensemble_git.views import columns, concerns
from ensemble_git.views.concerns import Concern
from ensemble_git.views.situation import Happening, Member, Situation, age

_WIDE, _TALL = 140, 30
# The terminal's own colours, which suit its background. Red and yellow are kept for trouble.
_TINTS = ("cyan", "green", "magenta", "blue", "bright_cyan", "bright_green", "bright_magenta")
_KINDS = {"mail": "blue", "queued": "yellow", "lapsing": "yellow"}
_STATES = {
    "late": ("▲", "bold red"),
    "waiting": ("◆", "yellow"),
    "working": ("●", "green"),
    "asked": ("○", ""),
    "idle": ("·", "dim"),
}
SECTIONS = ("Needs you", "Agents", "Claims", "Recent")


class Focus(NamedTuple):
    """The number of the section that fills the screen, if any, and its first row."""

    section: int = 0
    top: int = 0


class _Section(NamedTuple):
    number: int
    summary: Text
    total: int
    rows: Callable[[range], list[list[Text]]]
    empty: Text
    main: int
    weight: int
    heading: Sequence[str] = ()
    spare: int = -1

    @property
    def want(self) -> int:
        return 1 + (self.total + bool(self.heading) if self.total else 1)


class Dashboard:
    def __init__(self, situation: Situation) -> None:
        self._situation, self._now, self._tints = situation, situation.now, situation.tints
        self._sections = [self._needs(), self._agents(), self._claims(), self._recent()]

    def frame(self, width: int, height: int, focus: Focus, keys: str, status: str) -> list[Text]:
        """At most `height` lines, each exactly `width` wide."""
        margin = [Text()] * (height >= _TALL and not focus.section)
        room, (needs, agents, claims, recent) = height - 2 - 2 * len(margin), self._sections
        if focus.section:
            body = _draw(self._sections[focus.section - 1], width, room, focus.top)
        elif width < _WIDE:
            body = _stack(self._sections, width, room)
        else:
            body = [*_draw(needs, width, min(needs.want, room // 3)), Text()]
            room, half = room - len(body), width * 11 // 20
            crowded = agents.want + claims.want >= room
            left = _stack([agents] if crowded else [agents, claims], half, room)
            right = _stack([claims, recent] if crowded else [recent], width - half - 2, room)
            pairs = zip_longest(left, right, fillvalue=Text())
            body += [Text.assemble(columns.fit(one, half), "  ", two) for one, two in pairs]
        body = margin + body
        body += [Text()] * (height - 2 - len(body) if keys else 0)
        title = Text.assemble((self._situation.project, "bold"), (" · ensemble", "dim"))
        lines = [
            columns.spread(title, Text(" · ".join(self._situation.totals)), width),
            *body,
            columns.spread(Text(f" {keys}", "dim"), Text(status, "dim"), width),
        ]
        return [columns.fit(line, width) for line in lines[:height]]

    def scrolled(self, focus: Focus, by: int, height: int) -> Focus:
        if not focus.section:
            return focus
        hidden = self._sections[focus.section - 1].want - (height - 2)
        return focus._replace(top=max(0, min(focus.top + by, hidden)))

    def _needs(self) -> _Section:
        found, tally = self._situation.concerns, self._situation.tally

        def rows(shown: range) -> list[list[Text]]:
            chosen = found if shown.start else concerns.foremost(found, len(shown))
            return [self._concern(concern) for concern in chosen[_cut(shown)]]

        summary = Text(" · ").join(
            Text(f"{count} {kind}", _KINDS.get(kind, "red")) for kind, count in tally.items()
        )
        return _Section(1, summary, len(found), rows, Text("✓ Nothing", "green"), 1, 7, spare=3)

    def _concern(self, concern: Concern) -> list[Text]:
        return [
            Text(concern.kind, f"bold {_KINDS.get(concern.kind, 'red')}"),
            self._naming(concern.words, concern.agents),
            Text(age(concern.time, self._now), "dim"),
            Text(concern.command, "dim"),
        ]

    def _agents(self) -> _Section:
        members, states = self._situation.members, self._situation.states
        return _Section(
            2,
            Text(" · ".join(f"{count} {state}" for state, count in states.items())),
            len(members),
            lambda shown: [self._member(member) for member in members[_cut(shown)]],
            Text("None yet. An agent appears with its first claim or message.", "dim"),
            main=4,
            weight=8,
            heading=("name", "branch", "active", "unread", "doing"),
        )

    def _member(self, member: Member) -> list[Text]:
        mark, style = _STATES[member.state]
        role = "" if member.role == "agent" else f" ({member.role})"
        return [
            Text.assemble(self._name(member.name), (role, "dim")),
            Text(member.branch),
            Text("never" if member.has_only_received else age(member.active, self._now), "dim"),
            Text(f"{member.unread or '':>6}", "bold"),
            Text.assemble((f"{mark} {member.state:<7}", style), " ", member.doing),
        ]

    def _claims(self) -> _Section:
        claims = sorted(self._situation.claims, key=lambda claim: claim.since, reverse=True)
        return _Section(
            3,
            Text(),
            len(claims),
            lambda shown: [self._claim(claim) for claim in claims[_cut(shown)]],
            Text("None. Take one with: ensemble claim PATH", "dim"),
            main=0,
            weight=4,
        )

    def _claim(self, claim: Claim) -> list[Text]:
        mode = "" if claim.mode == EXCLUSIVE else f" ({claim.mode})"
        return [
            Text(text.one_line(claim.path)),
            Text.assemble(self._name(claim.holder), (mode, "dim")),
            Text(age(claim.since, self._now), "dim"),
            Text(text.excerpt(claim.reason, 120)),
        ]

    def _recent(self) -> _Section:
        recent = self._situation.recent
        return _Section(
            4,
            Text(),
            len(recent),
            lambda shown: [self._happening(happening) for happening in recent[_cut(shown)]],
            Text("Nothing", "dim"),
            main=1,
            weight=4,
        )

    def _happening(self, happening: Happening) -> list[Text]:
        event, words = happening
        at, today = (time.localtime(times.epoch(instant)) for instant in (event.time, self._now))
        when = time.strftime("%H:%M:%S" if at[:3] == today[:3] else "%b %d", at)
        return [Text(when, "dim"), self._naming(words, [event.agent])]

    def _name(self, name: str) -> Text:
        tint = self._tints.get(name)
        return Text(name, "bold" if tint is None else f"bold {_TINTS[tint % len(_TINTS)]}")

    def _naming(self, words: str, names: Sequence[str]) -> Text:
        line = Text(words)
        for name in names:
            if found := re.search(rf"(?<![\w/.-]){re.escape(name)}(?![\w/-])", words):
                line.stylize(self._name(name).style, *found.span())
        return line


def _stack(sections: Sequence[_Section], width: int, room: int) -> list[Text]:
    """With a blank line between sections, if that costs only old events."""
    wants, gaps = [section.want for section in sections], len(sections) - 1
    needed = sum(min(s.want, 4) if s.number == len(SECTIONS) else s.want for s in sections)
    airy = room >= min(26, needed + gaps)
    heights = columns.share(room - gaps * airy, wants, [section.weight for section in sections])
    lines: list[Text] = []
    for section, height in zip(sections, heights, strict=True):
        lines += [Text()] * (airy and bool(lines)) + _draw(section, width, height)
    return lines


def _draw(section: _Section, width: int, height: int, top: int = 0) -> list[Text]:
    heading = [[Text(word, "dim") for word in section.heading]] * bool(section.heading)
    shown = range(section.total)[top : top + max(0, height - 1 - len(heading))]
    title = Text.assemble(
        (f"{section.number} ", "dim"), (SECTIONS[section.number - 1], "bold"), " "
    )
    title += Text.assemble(" ", section.summary, " ") if section.summary else Text()
    part = (
        f" {top + 1}–{shown.stop} of {section.total}"
        if top
        else f" {len(shown)} of {section.total}"
    )
    is_cut = len(shown) < section.total and (section.number < len(SECTIONS) or top > 0)
    ending = Text(part * is_cut, "dim")
    title.truncate(max(1, width - ending.cell_len - 1), overflow="ellipsis")
    rule = columns.spread(title, ending, width, "─")
    if not shown:
        return [rule, *[Text(" ") + section.empty] * (not section.total)][:height]
    return [rule, *columns.lines(heading + section.rows(shown), width, section.main, section.spare)]


def _cut(shown: range) -> slice:
    return slice(shown.start, shown.stop)
