"""The report's file, its timeline and its map."""

import re

from views.teams import morning

from ensemble_git.views import lanes, report, situation, territory


def timeline(ledger):
    events = list(ledger.events())
    return lanes.draw(situation.read(ledger, None, events), events, ledger.state().claims.all())


def tiles(ledger, outlook=None):
    claims = ledger.claims(touches=True).rows
    strains = list(territory.strains(claims, ledger.queue(), list(ledger.events()), outlook))
    found = territory.tiles(territory.tracked_files(ledger.here), claims, strains)
    return {t.path: ([f"{h.name} {h.stake}" for h in t.holders], t.level) for t in found}


def test_claims_are_bars_and_handoffs_are_arrows(unstarted, clock):
    drawn = timeline(morning(unstarted, clock)[0])
    assert [lane.name for lane in drawn.lanes] == ["sam", "@any", "alice", "bob", "carol"]
    bars = {bar.span.paths: bar for bar in drawn.lanes[3].bars}
    assert {paths: bar.span.kind for paths, bar in bars.items()} == {
        ("src/cart/", "tests/unit/"): "exclusive",
        ("src/api/",): "shared",
        ("src/auth/login.py",): "queued",
    }
    assert [(arrow.source, arrow.kind, arrow.target) for arrow in drawn.arrows] == [
        ("sam", "handoff", "bob"),
        ("bob", "answer", "sam"),
        ("alice", "handoff", "bob"),
        ("sam", "handoff", "@any"),
        ("@any", "handoff", "carol"),
        ("sam", "handoff", "alice"),
        ("alice", "refusal", "sam"),
        ("carol", "question", "sam"),
    ]
    work, (asked, answered) = bars["src/cart/", "tests/unit/"], drawn.arrows[:2]
    assert (work.left, round(work.left + work.width, 6)) == (asked.left, round(answered.left, 6))
    assert bars["src/api/",].track != bars["src/auth/login.py",].track


def test_a_bar_ends_when_its_lease_did_and_follows_a_transfer(alice, bob, clock):
    ledger = alice.ledger(clock=clock)
    lease = ledger.claim("src/", ttl="10m").claims[0]
    ledger.claim("docs/", reason="explain")
    clock.advance(3600)
    for _ in ("before the lapse is recorded", "after"):
        lane = next(lane for lane in timeline(ledger).lanes if lane.name == "alice")
        assert {bar.span.paths: bar.span.end for bar in lane.bars}["src/",] == lease.expires
        ledger.tick()
    ledger.transfer("docs/", to="bob")
    drawn = timeline(ledger)
    held = {lane.name: bar.span for lane in drawn.lanes for bar in lane.bars if bar.span.reason}
    assert held["alice"].end == held["bob"].start == ledger.now()
    assert [(arrow.source, arrow.target) for arrow in drawn.arrows] == [("alice", "bob")]


def test_the_map_has_holders_and_contention(unstarted, clock):
    ledger = morning(unstarted, clock)[0]
    found = tiles(ledger, ledger.conflicts())
    assert found["src/"] == ([], territory.CONFLICTING)
    assert found["src/auth/"] == (["alice holds it all"], territory.CONTESTED)
    assert found["src/api/"] == (["bob shares it all"], 0)
    assert found["src/cart/"] == ([], 0)
    assert found["resources"] == (["carol holds 1 path"], 0)


def test_the_map_follows_a_claim_into_the_directories_below_it(alice, bob):
    alice.ledger().claim("SRC/")
    bob.ledger().claim("docs/**/*.md", "new/idea.py")
    bob.ledger().claim("src/app.py", queue=True)
    bob.ledger().release("src/app.py")
    found = {path.lower(): rest for path, rest in tiles(alice.ledger()).items()}
    assert found == {
        "": ([], 0),
        "docs/": (["bob holds 1 path"], 0),
        "new/": (["bob holds 1 path"], 0),
        "src/": (["alice holds it all"], territory.CONTESTED_EARLIER),
        "src/auth/": (["alice holds it all"], 0),
    }


def test_the_period_and_the_output(project, clock, tmp_path):
    clock.advance(-3 * 86_400)
    project.ledger(clock=clock).claim("old.py", ttl="1m")
    project.ledger().note("today")
    default = project.json("report")
    assert default["path"] == str(project.git_dir / "ensemble/report.html")
    week = project.json("report", "--since", "7d", "--output", tmp_path / "new/week.html")
    assert week["events"] == default["events"] + 1
    assert (tmp_path / "new/week.html").stat().st_size == week["bytes"]
    page = project.ensemble("report", "--since", "2999-01-01", "-o", "-").stdout
    assert "None in this period" in page and page.rstrip().endswith("</html>")
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import", page)
    assert str(project.path) not in page
    assert "not a time" in project.ensemble("report", "--since", "soon", code=4).stderr
    assert "Is a directory" in project.ensemble("report", "-o", "src", code=4).stderr


def test_open_hands_the_file_to_the_browser(project, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "$1" > "$0.opened"\n')
    browser.chmod(0o755)
    project.ensemble("report", "--open", "-o", "a b.html", env={"BROWSER": str(browser)})
    assert (tmp_path / "browser.opened").read_text() == (project.path / "a b.html").as_uri() + "\n"


def test_the_size_is_bounded_and_what_is_left_out_is_said(project, monkeypatch):
    monkeypatch.setattr(report, "_MOST_EVENTS", 100)
    with (ledger := project.ledger("alice")).batch():
        for name in ("a.py", "b.py"):
            ledger.claim(*(f"dir{number}/{name}" for number in range(550)))
        for _ in range(60):
            ledger.send("bob", "<word> " * 1000)
            ledger.note("<word> " * 1000)
    made = report.build(ledger)
    assert (made.events, made.is_cut) == (100, True) and len(made.html) < 800_000
    for words in ("20 more requests", "30 more notes", "100 more claims", "the latest 100 events"):
        assert words in made.html
