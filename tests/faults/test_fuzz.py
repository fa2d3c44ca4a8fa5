"""Our parsers answer any input with a value or a clear error."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble_git.errors import EnsembleError
from ensemble_git.rules import pings, times
from ensemble_git.rules import settings as ledger_settings
from ensemble_git.store import commits, verification
from ensemble_git.store.objects import COMMIT

NOW = "2027-01-02T07:25:33.327Z"


def made_of(*pieces):
    anything = st.text(st.characters(exclude_categories=()), max_size=3)
    return st.lists(st.one_of(st.sampled_from(pieces), anything), max_size=8).map("".join)


values = st.recursive(
    st.one_of(
        st.none(),
        st.booleans(),
        st.integers(),
        st.sampled_from(["", "..", "a/b", "@any", "held", "2027-13-45T99:00:00.000Z", NOW, "sam"]),
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


@given(made_of("1", "0", "9999", "h", "m", "w", " ", "ago", "-", "T", ":", "2027-01-02", "Z", "²"))
def test_durations_and_times(typed):
    with contextlib.suppress(EnsembleError):
        assert times.later(NOW, times.duration(typed)) >= NOW
    with contextlib.suppress(EnsembleError):
        assert times.epoch(times.moment(typed, NOW)) < 2**40


@given(
    st.sampled_from(list(pings.VERBS)), made_of("commit:", "path:", "pr:", "issue:", "7", "@", ":")
)
def test_references(verb, typed):
    with contextlib.suppress(EnsembleError):
        assert str(pings.parse(verb, typed)) == typed


@given(
    made_of("guard", "unguarded", ": ", "off", "\n", "- ", "[", "{", "&a ", "*a", "!!x ", "|", "? ")
)
def test_configuration(source):
    with contextlib.suppress(EnsembleError):
        ledger_settings.parse(source)
        changed = ledger_settings.with_setting(source, "guard", "warn")
        assert ledger_settings.parse(changed)["guard"] == "warn"


@given(
    entries=st.permutations(["lease", "refresh", "wake_batch"]),
    forms=st.lists(
        st.sampled_from([" 5m", " '5m' # x", "\n  5m", " |\n  5m", " >-\n  5m\n", " 5m\n\n# x"]),
        min_size=3,
        max_size=3,
    ),
    end=st.sampled_from(["", "\n"]),
    value=st.sampled_from(["1h", None]),
)
def test_setting_one_value_leaves_the_others(entries, forms, end, value):
    source = "\n".join(map("{}:{}".format, entries, forms)) + end
    expected = {"refresh": "5m", "wake_batch": "5m"} | ({"lease": value} if value else {})
    assert ledger_settings.parse(ledger_settings.with_setting(source, "lease", value)) == expected


@given(
    typed=made_of("src", "/", "..", ".", "*", "**", "?", "resource:", ".git", "\\", "é", "a" * 200)
)
def test_paths_and_ids(project, typed):
    ledger = project.ledger()
    for read in (ledger.check, ledger.why, ledger.message, ledger.at):
        with contextlib.suppress(EnsembleError):
            read(typed)
    with contextlib.suppress(EnsembleError):
        (claim,) = ledger.claim(typed).claims
        assert ledger.release(typed).claims == (claim,)


@pytest.fixture
def history(project):
    ledger = project.ledger()
    ledger.claim("src", reason="why")
    ledger.acting_as("bob").claim("src", queue=True)
    sent = ledger.send("bob", "work", due="1h")
    ledger.acting_as("bob").defer(sent.id, "1h")
    ledger.acting_as("bob").done(sent.id, body="finished")
    ledger.renew(ttl="2h")
    ledger.release("src")
    ledger.note("a note")
    ledger.retire("bob")
    objects = ledger.store.objects
    ids = project.git("rev-list", "ensemble").split()
    return objects, [commits.read(objects, bytes.fromhex(oid)) for oid in ids]


def mutate(data, value):
    if isinstance(value, dict) and value and data.draw(st.booleans()):
        name = data.draw(st.sampled_from(sorted(value)))
        rest = {key: item for key, item in value.items() if key != name}
        return rest if data.draw(st.booleans()) else rest | {name: mutate(data, value[name])}
    return data.draw(values)


@settings(max_examples=500)
@given(data=st.data())
def test_events(history, data):
    objects, log = history
    commit = data.draw(st.sampled_from(log))
    lines = commit.message.decode().split("\n")
    place = data.draw(st.integers(0, len(lines) - 2))
    name, _, value = lines[place].partition(": ")
    is_step = value.startswith("{")
    changed = json.dumps(mutate(data, json.loads(value))) if is_step else data.draw(st.text())
    lines[place] = f"{name}: {changed}"
    forged = commit._replace(message="\n".join(lines).encode())
    with contextlib.suppress(EnsembleError):
        if not verification.fault(objects, forged):
            # What passes must be an event that can be written again as it was read.
            event = forged.event()
            again = objects.add(
                COMMIT, commits.build(event, commit.tree, commit.parents), save=False
            )
            assert commits.read(objects, again).event() == event
