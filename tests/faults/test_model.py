"""Any sequence of operations does to a real ledger what it does to a simple model.

MODEL_EXAMPLES=500 makes a long run of it.
"""

import contextlib
import copy
import math
import os
import shutil
from functools import partial
from itertools import count

import pytest
from faults.ledger_model import COVERS, HOUR, LIVE, Model, Refused
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from workbench import Clock, Project

from ensemble_git import errors
from ensemble_git.rules import times

EXAMPLES = int(os.environ.get("MODEL_EXAMPLES", 20))  # read before the environment is cleaned
NAMES = ["ann", "ben", "cat"]
TERMS = {"": 0, "1h": HOUR, "4h": 4 * HOUR, "never": math.inf}
agents = st.sampled_from(NAMES)
paths = st.sampled_from(list(COVERS))
files = st.sampled_from(["a/x.py", "a/y.py", "b/x.py"])
terms = st.sampled_from(list(TERMS))
picks = st.integers(0, 5)
has_requests = precondition(lambda machine: machine.model.requests)


class Machine(RuleBasedStateMachine):
    def __init__(self, template, numbers):
        super().__init__()
        self.project = Project(shutil.copytree(template, f"{template}{next(numbers)}"))
        self.clock = Clock()
        self.ledger = self.project.ledger("boss", clock=self.clock)
        self.ledger.init()
        self.model = Model(self.clock())
        self.texts = (f"text {number}" for number in count())
        self.ids = {}

    def both(self, agent, real, expected):
        """One write. Either both refuse and nothing changes, or it is at most one commit."""
        model, before = copy.deepcopy(self.model), self.ledger.tip()
        try:
            model.before_a_write(agent)
            expected(model)
            model.serve_queue()
        except Refused as refusal:
            with pytest.raises(getattr(errors, str(refusal))) as raised:
                real(self.ledger.acting_as(agent))
            assert raised.value.hint and self.ledger.tip() == before
            return None
        result, self.model = real(self.ledger.acting_as(agent)), model
        assert self.ledger.tip().position - before.position in (0, 1)
        return result

    def request(self, pick):
        """One of the latest."""
        return list(self.model.requests)[-1 - pick % len(self.model.requests)]

    def held(self, agent, path, pick):
        """Mostly a claim that exists, which chance alone would seldom name."""
        keys = list(self.model.claims)
        return keys[pick % len(keys)] if keys and pick else (agent, path)

    @rule(seconds=st.sampled_from([1, 60, HOUR // 2, HOUR, 2 * HOUR, 12 * HOUR]))
    def time_passes(self, seconds):
        self.clock.advance(seconds)
        self.model.now += seconds

    @rule(
        asks=st.lists(
            st.tuples(
                agents,
                st.lists(paths, min_size=1, max_size=2, unique=True),
                st.sampled_from(["exclusive", "shared"]),
                terms,
                st.sampled_from(["queue", "plain", "queue", "force"]),
            ),
            min_size=1,
            max_size=4,
        )
    )
    def claims(self, asks):
        for ask in asks:
            self.claim(*ask)
            self.claims_agree()

    def claim(self, agent, wanted, mode, ttl, how):
        options = {"shared": mode == "shared", "queue": how == "queue", "force": how == "force"}
        self.both(
            agent,
            lambda ledger: ledger.claim(*wanted, ttl=ttl, **options),
            lambda model: model.claim(agent, wanted, mode, TERMS[ttl], how),
        )

    @rule(agent=agents, path=files)
    def touch(self, agent, path):
        if self.model.covers(agent, path):
            assert self.ledger.acting_as(agent).touch(path) == ()
        else:
            self.both(agent, lambda ledger: ledger.touch(path), lambda m: m.touch(agent, path))

    @rule(agent=agents, path=paths, pick=picks, force=st.booleans())
    def release(self, agent, path, pick, force):
        agent, path = self.held(agent, path, pick // 2)
        self.both(
            agent,
            lambda ledger: ledger.release(path, force=force),
            lambda model: model.release(agent, path, force),
        )

    @rule(agent=agents)
    def release_all(self, agent):
        self.both(agent, lambda ledger: ledger.release_all(), lambda m: m.release_all(agent))

    @rule(agent=agents, path=paths, pick=picks, ttl=terms)
    def renew(self, agent, path, pick, ttl):
        agent, path = self.held(agent, path, pick)
        self.both(
            agent,
            lambda ledger: ledger.renew(path, ttl=ttl),
            lambda model: model.renew(agent, path, TERMS[ttl]),
        )

    @rule(agent=agents, path=paths, pick=picks, to=agents)
    def transfer(self, agent, path, pick, to):
        agent, path = self.held(agent, path, pick)
        self.both(
            agent,
            lambda ledger: ledger.transfer(path, to=to),
            lambda model: model.transfer(agent, path, to),
        )

    @rule(agent=agents, path=files)
    def check(self, agent, path):
        others = (c for c in self.model.live_claims() if c.holder != agent)
        blocked = any(c.mode == "exclusive" and path in COVERS[c.path] for c in others)
        assert self.ledger.acting_as(agent).check(path).clear == (not blocked)

    @rule(
        agent=agents,
        to=st.sampled_from([*NAMES, "@any"]),
        kind=st.sampled_from(["handoff", "question", "note"]),
        after=st.none() | picks,
        twice=st.booleans(),
    )
    def send(self, agent, to, kind, after, twice):
        text, kind = next(self.texts), "handoff" if to == "@any" else kind
        can_wait = after is not None and kind != "note" and self.model.requests
        first = self.request(after) if can_wait else ""
        options = {"type": kind, "key": text, "after": self.ids.get(first, "")}
        sent = self.both(
            agent,
            lambda ledger: ledger.send(to, text, **options),
            lambda model: model.send(agent, to, text, kind != "note", first),
        )
        if sent:
            self.ids[text] = sent.id
        if sent and twice:
            again = self.both(agent, lambda ledger: ledger.send(to, text, **options), id)
            assert (again.id, again.repeated) == (sent.id, True)

    @rule(agent=agents, to=agents)
    def ping(self, agent, to):
        text = next(self.texts)
        if sent := self.both(
            agent,
            lambda ledger: ledger.ping("review", "commit:HEAD", to=to),
            lambda model: model.ping(agent, to, text),
        ):
            self.ids[text] = sent.id

    @rule(agent=agents, clear=st.booleans())
    def read(self, agent, clear):
        if shown := self.ledger.acting_as(agent).inbox(limit=0).messages:
            self.both(
                agent,
                lambda ledger: ledger.mark(shown, clear=clear),
                lambda model: model.mark(agent, clear),
            )

    @has_requests
    @rule(pick=picks, action=st.sampled_from(["done", "ack", "nack", "blocked", "cancel"]))
    def respond(self, pick, action):
        text = self.request(pick)
        request = self.model.requests[text]
        agent = request.sender if action == "cancel" else request.to
        if agent != "@any":
            self.both(
                agent,
                lambda ledger: ledger.respond(action, [self.ids[text]], "because"),
                lambda model: model.respond(text, action),
            )

    @has_requests
    @rule(agent=agents, pick=picks)
    def defer(self, agent, pick):
        text = self.request(pick)
        self.both(
            agent,
            lambda ledger: ledger.defer(self.ids[text], "1h"),
            lambda model: model.defer(agent, text, HOUR),
        )

    @rule(agent=agents)
    def take(self, agent):
        self.both(agent, lambda ledger: ledger.take(), lambda model: model.take(agent))

    @rule(agent=agents)
    def note(self, agent):
        text = next(self.texts)
        self.both(agent, lambda ledger: ledger.note(text), lambda model: model.notes.append(text))

    @rule(agent=agents, role=st.sampled_from(["agent", "lead", "human"]))
    def join(self, agent, role):
        assert (
            self.both(agent, lambda ledger: ledger.join(agent, role, bind=False), id).role == role
        )

    @rule(agent=agents, name=agents)
    def retire(self, agent, name):
        if self.ledger.state().agents.get(name):
            self.both(agent, lambda ledger: ledger.retire(name), lambda model: model.retire(name))

    @rule(lease=st.sampled_from(["1h", "4h"]))
    def set_lease(self, lease):
        self.both(
            "boss",
            lambda ledger: ledger.set_setting("lease", lease),
            lambda model: setattr(model, "lease", TERMS[lease]),
        )

    @rule(agent=agents)
    def tick(self, agent):
        self.both(agent, lambda ledger: ledger.tick(), id)

    @rule(agent=agents, path=paths)
    def abandon_a_batch(self, agent, path):
        before = self.ledger.tip()
        with contextlib.suppress(KeyError), self.ledger.acting_as(agent).batch() as ledger:
            ledger.claim(path, force=True)
            ledger.note("never")
            raise KeyError
        assert self.ledger.tip() == before

    @invariant()
    def claims_agree(self):
        real = {
            (c.holder, c.path, c.mode, times.epoch(c.expires) if c.expires else math.inf)
            for c in self.ledger.claims(touches=True).rows
        }
        assert real == {(c.holder, c.path, c.mode, c.expires) for c in self.model.live_claims()}
        queues = [waiter.claims for waiter in self.ledger.queue()], self.model.queue
        real, expected = ([[(c.holder, c.path, c.mode) for c in e] for e in q] for q in queues)
        assert real == expected

    @invariant()
    def mail_agrees(self):
        for name in NAMES:
            shown = self.ledger.acting_as(name).inbox(limit=0).messages
            expected = sorted(self.ids[text] for text in self.model.inbox(name))
            assert sorted(message.id for message in shown if not message.automatic) == expected
        live = [(self.ids[t], r.to, r.status) for t, r in self.model.requests.items()]
        rows = self.ledger.messages(open_only=True, limit=0).rows
        assert [(r.id, r.to, r.status) for r in rows] == [row for row in live if row[2] in LIVE]
        assert [note.body for note in self.ledger.board(limit=0).rows] == self.model.notes

    def teardown(self):
        for text, request in self.model.requests.items():
            assert self.ledger.message(self.ids[text])[0].status == request.status
        assert [found for found in self.ledger.doctor(full=True) if found.status == "fail"] == []
        shutil.rmtree(self.project.path)


def test_the_ledger_agrees_with_the_model(unstarted):
    run_state_machine_as_test(
        partial(Machine, unstarted.path, count()),
        # Shrinking on real repositories takes minutes.
        settings=settings(max_examples=EXAMPLES, stateful_step_count=40, phases=[Phase.generate]),
    )
