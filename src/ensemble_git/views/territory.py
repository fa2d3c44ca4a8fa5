"""The repository's directories, each with who holds it and how contested it is."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ensemble_git import git
from ensemble_git.project.discovery import Worktree
from ensemble_git.project.forecast import Outlook
from ensemble_git.rules import patterns, text
from ensemble_git.rules.events import Event
from ensemble_git.rules.holding import Drop
from ensemble_git.rules.queues import Enqueue
from ensemble_git.rules.records import EXCLUSIVE, TOUCHED, Claim, Waiter

CONTESTED_EARLIER, CONTESTED, CONFLICTING = 1, 2, 3
OTHER = "resources"  # no directory is spelled so: each ends in a slash
_MOST_TILES = 30


class Strain(NamedTuple):
    """One reason why a path is contested."""

    level: int
    words: str
    path: str
    agents: tuple[str, ...]


class Holder(NamedTuple):
    name: str
    whole: bool
    claims: int
    edits: int
    shares: bool

    @property
    def stake(self) -> str:
        if not self.claims:
            return f"edited {text.count(self.edits, 'file')}"
        verb = "shares" if self.shares else "holds"
        return f"{verb} it all" if self.whole else f"{verb} {text.count(self.claims, 'path')}"


class Tile(NamedTuple):
    """A directory, with all below it that has no tile of its own. The top is ""."""

    path: str
    files: int
    holders: list[Holder]
    strains: list[Strain]  # worst first

    @property
    def level(self) -> int:
        return self.strains[0].level if self.strains else 0

    @property
    def reasons(self) -> list[tuple[str, list[Strain]]]:
        return [(words, list(group)) for words, group in groupby(self.strains, lambda s: s.words)]

    @property
    def agents(self) -> set[str]:
        return {h.name for h in self.holders} | {name for s in self.strains for name in s.agents}


def tracked_files(here: Worktree) -> list[str]:
    """At HEAD; none before the first commit."""
    listing = ("ls-tree", "-r", "-z", "--name-only", "--full-tree", "HEAD")
    return git.run(here.directory, *listing, check=False).fields


def strains(
    claims: Sequence[Claim],
    queue: Sequence[Waiter],
    events: Sequence[Event],
    outlook: Outlook | None,
) -> Iterator[Strain]:
    for pair in outlook.pairs if outlook else ():
        agents = (*pair.first.agents, *pair.second.agents)
        yield from (Strain(CONFLICTING, "will conflict", p, agents) for p in pair.conflicts)
        yield from (Strain(CONTESTED, "changed on two branches", p, agents) for p in pair.overlaps)
    for waiter in queue:
        for claim in waiter.claims:
            yield Strain(CONTESTED, f"{waiter.agent} waits", claim.path, (waiter.agent,))
    inside: dict[str, list[str]] = {}
    for claim in claims:
        inside.setdefault(claim.path, []).append(claim.holder)
    for path, names in inside.items():
        if len(set(names)) > 1:
            yield Strain(CONTESTED, "several agents in it", path, tuple(names))
    still_waiting = {waiter.id for waiter in queue}
    for event in events:
        for step in event.steps:
            if isinstance(step, Enqueue) and step.waiter.id not in still_waiting:
                agents = (step.waiter.agent,)
                for claim in step.waiter.claims:
                    yield Strain(CONTESTED_EARLIER, "was queued for", claim.path, agents)
            elif isinstance(step, Drop) and step.why == "forced":
                yield Strain(CONTESTED_EARLIER, "was taken by force", step.path, (step.holder,))


def tiles(files: Sequence[str], claims: Sequence[Claim], found: Sequence[Strain]) -> list[Tile]:
    sizes = Counter(text.one_line(path[: path.rfind("/") + 1]) for path in files)
    chosen = {patterns.fold(path): path for path in _choose(sizes, claims, found)}

    def home(path: str) -> str:
        key = patterns.fold(_directory(path))
        while key and key not in chosen:
            key = _parent(key)
        return key

    def reach(claim: Claim) -> Iterator[tuple[str, bool]]:
        """The tiles that a claim lies in, and whether it covers all of each."""
        start = patterns.fold(_directory(claim.path))
        is_whole = not claim.files_only and start.rstrip("/") == patterns.key(claim.path)
        yield home(claim.path), is_whole and start in chosen
        if is_whole or patterns.is_glob(claim.path):
            for key in chosen:
                below = key.startswith(start) and key not in (start, OTHER)
                if below and patterns.overlap(claim.path, claim.files_only, key, False):
                    yield key, is_whole or claim.path == "**"

    counts, holders = Counter[str](), {key: dict[str, Holder]() for key in chosen}
    for directory, size in sizes.items():
        counts[home(directory)] += size
    for claim in claims:
        is_edit = claim.mode == TOUCHED
        for key, whole in reach(claim):
            old = holders[key].get(claim.holder, Holder(claim.holder, False, 0, 0, True))
            holders[key][old.name] = old._replace(
                whole=old.whole or whole,
                claims=old.claims + (not is_edit),
                edits=old.edits + is_edit,
                shares=old.shares and claim.mode != EXCLUSIVE,
            )
    strained = {key: list[Strain]() for key in chosen}
    for strain in sorted(found, reverse=True):
        strained[home(strain.path)].append(strain)
    made = (
        Tile(
            chosen[key],
            counts[key],
            sorted(holders[key].values(), key=lambda h: (not h.whole, -h.claims, h.name)),
            strained[key],
        )
        for key in sorted(chosen, key=lambda key: (key == OTHER, key))
    )
    return [tile for tile in made if tile.files or tile.holders or tile.strains]


def _choose(sizes: Counter[str], claims: Sequence[Claim], found: Sequence[Strain]) -> list[str]:
    """The directories where most goes on, and then the largest near the top."""
    interest, total = Counter[str](), sum(sizes.values()) + 1
    scores = dict[str, float]()
    for claim in claims:
        interest[_directory(claim.path)] += 1
    for strain in found:
        interest[_directory(strain.path)] += 10**strain.level
    for directory, size in sizes.items():
        while directory:
            scores[directory] = scores.get(directory, 0) + size / total / 4 ** directory.count("/")
            directory = _parent(directory)
    for directory, points in interest.items():
        scores[directory] = scores.get(directory, 0) + points
    best = sorted(scores, key=lambda directory: (-scores[directory], directory))[:_MOST_TILES]
    tops = [d for d in scores if d.count("/") == 1 and d not in best]
    tops.sort(key=lambda directory: -scores[directory])
    return ["", *best, *tops[: _MOST_TILES // 3], *[OTHER] * (OTHER in interest)]


def _directory(path: str) -> str:
    """The directory that a claim names, or that its file or first wildcard lies in."""
    if path.startswith(patterns.NAMESPACES):
        return OTHER
    literal = text.one_line(path).replace("?", "*").partition("*")[0]
    return literal[: literal.rfind("/") + 1]


def _parent(directory: str) -> str:
    return directory[: directory.rfind("/", 0, -1) + 1]
