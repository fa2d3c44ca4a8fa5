"""A morning's work by a team of any size, with every kind of trouble in it."""

import random

TASKS = ("Limit login attempts", "Review the refund flow", "Port the cart tests", "Index search")
AREAS = ("src/auth", "src/cart", "src/search", "src/api", "docs", "tests/unit", "web/pages")


def morning(project, clock, size=3):
    """Returns the agents' ledgers. The first three have worktrees, and the trouble."""
    project.commit({f"{area}/part{n}.py": "pass\n" for area in AREAS for n in range(len(area))})
    trees = [project.worktree(name) for name in ("alice", "bob", "carol")]
    clock.advance(-3 * 3600)
    sam = project.ledger(clock=clock)
    sam.init()
    team = [tree.ledger(clock=clock) for tree in trees]
    team += [sam.acting_as(f"worker-{n}") for n in range(4, size + 1)]
    alice, bob, carol, *others = team
    dice = random.Random(1)

    def later(minutes):
        with sam.batch():
            for _ in range(minutes):
                if others:
                    _routine(dice, others)
                clock.advance(60)

    alice.claim("src/auth/", reason="rework token refresh")
    bob.note("Use UTC everywhere")
    carol.claim("docs/", reason="describe the limit", ttl="4h")
    later(15)
    first = sam.send("bob", TASKS[2]).id
    bob.ack(first)
    bob.claim("tests/unit/", "src/cart/", reason="port the tests")
    later(45)
    bob.done(first, body="all 41 pass")
    bob.release_all()
    later(15)
    second = alice.send("bob", TASKS[0], due="1h").id
    bob.ack(second)
    bob.claim("src/api/", shared=True)
    later(20)
    bob.claim("src/auth/login.py", queue=True)
    third = sam.send("@any", TASKS[3]).id
    later(15)
    carol.take(third)
    carol.claim("resource:test-db", ttl="80m")
    later(25)
    fourth = sam.send("alice", TASKS[1]).id
    later(15)
    alice.blocked(fourth, reason="no access to the payment sandbox")
    later(10)
    clock.advance(1)
    carol.send("sam", "Should drafts be searchable?", type="question", about=third)
    later(19)
    alice.note("Tokens now last 15 minutes")
    trees[0].write({"src/app.py": "print('alice')\n"})
    trees[2].write({"src/app.py": "print('carol')\n"})
    clock.advance(59)
    return team


def _routine(dice, workers):
    worker, other = dice.sample(workers, 2)
    name, roll = worker.whoami().name, dice.random()
    asked = worker.state().requests.to(name)
    if asked and roll < 0.7:
        worker.respond("done" if asked[0].status == "acked" else "ack", [asked[0].id])
    elif roll < 0.15:
        worker.release_all()
    elif roll < 0.75:
        area = dice.choice(("web/pages", "src/search", "lib"))
        worker.claim(f"{area}/{name}_{dice.randrange(9)}.py", reason=dice.choice(TASKS).lower())
    else:
        worker.send(other.whoami().name, dice.choice(TASKS))
