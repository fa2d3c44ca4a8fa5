"""What the dashboard and the report both say of the team."""

from views.teams import morning

from ensemble_git.views import concerns, situation


def needs(project, clock):
    return [(c.kind, c.words) for c in situation.latest(project.ledger(clock=clock), None).concerns]


def test_a_morning_as_json_and_nothing_is_written(unstarted, clock):
    morning(unstarted, clock)
    before = unstarted.log()
    shown = unstarted.json("top")
    said = [(row["kind"], row["summary"]) for row in shown["needsYou"]]
    assert said[0] == ("mail", "carol → sam: Should drafts be searchable?")
    assert ("mail", "bob → sam: “Port the cart tests” is done: all 41 pass") in said
    assert [pair for pair in said if pair[0] != "mail"] == [
        ("blocked", "alice gave back “Review the refund flow”: no access to the payment sandbox"),
        ("overdue", "bob has not finished “Limit login attempts” for alice"),
        ("queued", "bob waits for src/auth/login.py, held by alice"),
        ("conflict", "alice and carol will collide in src/app.py"),
    ]
    assert [(row["agent"], row["state"], row["doing"]) for row in shown["agents"]] == [
        ("bob", "late", "Limit login attempts"),
        ("carol", "waiting", "on sam: Index search"),
        ("alice", "working", "rework token refresh"),
        ("sam", "asked", "Should drafts be searchable?"),
    ]
    unstarted.ensemble("top")
    unstarted.ensemble("report")
    assert unstarted.log() == before
    assert unstarted.git("status", "--porcelain") == ""


def test_a_lease_is_about_to_lapse_in_its_second_half_and_last_hour(project, alice, clock):
    alice.ledger(clock=clock).claim("src/", ttl="30m")
    alice.ledger(clock=clock).claim("docs/", ttl="4h")
    assert needs(project, clock) == []
    clock.advance(16 * 60)
    assert needs(project, clock) == [("lapsing", "alice is about to lose src/")]
    clock.advance(2 * 3600)
    assert needs(project, clock) == []
    clock.advance(3600)
    assert needs(project, clock) == [("lapsing", "alice is about to lose docs/")]


def test_a_blocked_request_stays_until_its_sender_has_read_of_it(project, alice, bob, clock):
    sender = alice.ledger(clock=clock)
    bob.ledger(clock=clock).blocked(sender.send("bob", "Deploy").id, reason="no key")
    clock.advance(2 * 3600)
    assert needs(project, clock) == [("blocked", "bob gave back “Deploy”: no key")]
    sender.mark(sender.inbox().messages)
    assert needs(project, clock) == []


def test_a_question_to_a_person_stays_after_reading_until_it_is_taken_up(project, alice, clock):
    asked, sam = alice.ledger().send("sam", "Ship it?", type="question").id, project.ledger()
    sam.mark(sam.inbox().messages)
    assert needs(alice, clock) == [("mail", "alice → sam: Ship it?")]
    sam.ack(asked)
    assert needs(project, clock) == []


def test_a_deadlock_is_named(project, alice, bob, clock):
    alice.ledger().claim("a.py")
    bob.ledger().claim("b.py")
    alice.ledger().claim("b.py", queue=True)
    bob.ledger().claim("a.py", queue=True)
    assert ("deadlock", "bob waits for a.py, held by alice") in needs(project, clock)


def test_a_flood_of_mail_is_counted_and_hides_nothing_else(project, alice, bob):
    with (sender := alice.ledger()).batch():
        sender.claim("src/")
        for number in range(70):
            sender.send("sam", f"Progress {number}", type="note")
    bob.ledger().claim("src/", queue=True)
    team = situation.latest(project.ledger(), None)
    assert team.tally == {"mail": 70, "queued": 1}
    assert [c.kind for c in concerns.foremost(team.concerns, 3)] == ["mail", "mail", "queued"]


def test_a_remote_that_is_out_of_reach_is_said_first(project, clock, tmp_path):
    origin = project.add_origin()
    project.ensemble("init", "--remote", "origin")
    assert needs(project, clock) == []
    origin.path.rename(tmp_path / "gone")
    project.ensemble("sync", code=7)
    assert needs(project, clock) == [("remote", "this copy may be old: it cannot follow origin")]


def test_an_agent_that_only_edits_is_working(project, alice):
    alice.ledger().touch("src/app.py")
    team = situation.latest(project.ledger(), None)
    assert (team.members[0].state, team.members[0].doing) == ("working", "on src/app.py")
    assert team.claims == []
