import json
import shlex

import pytest
from workbench import exit_codes

from ensemble_git.errors import Conflict, InvalidInput


@pytest.mark.parametrize(
    "pair", [("src/**", "src/app.rs"), ("src/*.py", "src/auth*"), ("src/api", "src/*/x.py")]
)
@pytest.mark.parametrize("order", [1, -1])
def test_overlapping_claims_conflict_in_either_order(agent, pair, order):
    first, second = pair[::order]
    agent("ann").claim(first)
    with pytest.raises(Conflict, match="claimed by ann"):
        agent("ben").claim(second)


def test_claims_that_share_no_path_are_all_held(agent, holders):
    paths = ["docs/*.md", "src/*.py", "lib/a", "lib/ab", "app/[id]/page.tsx", "app/i/page.tsx"]
    for number, path in enumerate(paths):
        agent(f"agent{number}").claim(path)
    assert [path for path, _ in holders()] == sorted(paths)
    assert agent("agent5").check("app/i/page.tsx").clear
    assert not agent("agent5").check("app/[id]/page.tsx").clear


def test_every_spelling_is_one_claim_and_releases_it(project, alice, holders):
    (alice.path / "link").symlink_to("src")
    ledger = alice.ledger()
    spellings = ["src/auth", "./src//auth/", "SRC/Auth/**", "docs/../src/auth", "link/auth"]
    for spelling in [*spellings, alice.path / "src/auth", project.path / "src/auth"]:
        ledger.claim("src/auth/")
        ledger.claim(spelling)
        assert holders() == [("src/auth/", "alice")]
        ledger.release(spelling)
        assert holders() == []


def test_composed_and_decomposed_letters_are_one_path(agent):
    agent("ann").claim("caf\u00e9.py")
    with pytest.raises(Conflict):
        agent("ben").claim("CAFE\u0301.py")


def test_a_claim_takes_all_or_nothing_and_a_refusal_writes_nothing(project, agent, holders):
    agent("ann").claim("src/*.py")
    before = project.log()
    with pytest.raises(Conflict, match=r"claimed by ann .*both cover src/a\.py") as refusal:
        agent("ben").claim("docs/", "src/a*")
    assert refusal.value.details["holder"] == "ann"
    assert holders() == [("src/*.py", "ann")]
    agent("ann").claim("src/*.py")
    assert project.log() == before


def test_the_hint_of_a_refusal_works_from_where_it_was_given(alice, bob):
    alice.ledger().claim("src/auth/")
    refusal = bob.ensemble("claim", "login.py", "--shared", "--json", cwd="src/auth", code=1)
    hinted = shlex.split(json.loads(refusal.stderr)["hint"].split("`")[1])
    bob.run(*hinted, cwd="src/auth")
    (wanted,) = bob.ledger().queue()[0].claims
    assert (wanted.path, wanted.mode) == ("src/auth/login.py", "shared")


@pytest.mark.parametrize(
    "path", ["", " ", "../out", "/etc/passwd", "a\nb", "resource:", "x" * 1025]
)
def test_bad_paths_are_refused(agent, path):
    with pytest.raises(InvalidInput) as refusal:
        agent("ann").claim(path)
    assert refusal.value.hint


def test_too_many_paths_are_refused(agent):
    with pytest.raises(InvalidInput, match="1,000"):
        agent("ann").claim(*map(str, range(1001)))


def test_resources_and_worktrees_are_not_files(alice, bob, holders):
    alice.ledger().claim(".", "resource:port-8080")
    bob.ledger().claim("**")
    with pytest.raises(Conflict):
        bob.ledger().claim("Resource:PORT-8080")
    with pytest.raises(Conflict):
        bob.ledger().claim(alice.path)
    assert dict(holders()) == {
        "**": "bob",
        "resource:port-8080": "alice",
        "worktree:alice": "alice",
    }


def test_a_shared_claim_conflicts_only_with_an_exclusive_one(agent):
    agent("ann").claim("docs/", shared=True, ttl="never")
    agent("ben").claim("docs/guide.md", shared=True)
    for name in ("cat", "ann"):
        with pytest.raises(Conflict):
            agent(name).claim("docs/")
    verdict = agent("cat").check("docs/guide.md")
    assert verdict.clear and len(verdict.warned) == 2
    agent("ben").release_all()
    (alone,) = agent("ann").claim("docs/").claims
    assert (alone.mode, alone.expires) == ("exclusive", "")
    with pytest.raises(Conflict):
        agent("ben").claim("docs/guide.md", shared=True)


def test_lock_files_are_claimed_only_by_name(agent):
    agent("ann").claim("**")
    assert agent("ben").check("web/yarn.lock").clear
    agent("ben").claim("web/yarn.lock")
    assert not agent("ann").check("web/yarn.lock").clear
    with pytest.raises(Conflict, match="ben"):
        agent("ann").claim("web/yarn.lock")


def test_only_force_ends_anothers_claim_and_the_holder_is_told(agent, holders, notices):
    agent("ann").claim("src/", "docs/")
    with pytest.raises(Conflict, match="claimed by ann"):
        agent("ben").release("src")
    (taken,) = agent("ben").claim("src/app.py", force=True).claims
    agent("ben").release("docs", force=True)
    assert taken.previous_holder == "ann"
    assert holders() == [("src/app.py", "ben")]
    assert notices("ann") == [
        "Your claim on src/ was taken away by ben.",
        "Your claim on docs/ was taken away by ben.",
    ]


def test_releasing_part_of_a_claim_says_that_it_stays(project, agent):
    agent("ann").claim("src/")
    assert agent("ann").release("src/app.py").claims == ()
    assert "overlaps ann's src/, which stays" in project.warnings[-1]


def test_a_transfer_is_one_event_that_passes_the_queue(project, agent, holders, notices):
    agent("ann").claim("src/", "src/app.py")
    agent("cat").claim("src/", queue=True)
    agent("ben").claim("src/", queue=True)
    with pytest.raises(Conflict, match="while ann holds"):
        agent("ann").transfer("src/", to="ben")
    before = len(project.log())
    agent("ann").transfer("src/", "src/app.py", to="BEN")
    assert len(project.log()) == before + 1
    assert holders() == [("src/", "ben"), ("src/app.py", "ben")]
    assert [waiter.agent for waiter in agent("ann").queue()] == ["cat"]
    assert notices("ben") == ["ann transferred src/, src/app.py to you."]
    with pytest.raises(Conflict, match="was transferred"):
        agent("ann").transfer("src/", to="cat")
    with pytest.raises(InvalidInput):
        agent("ben").transfer("src/", to="ben")


def test_a_claim_remembers_a_branch_made_after_it(alice):
    alice.ledger().claim("src/")
    alice.git("switch", "--quiet", "--create", "second")
    alice.ledger().note("on with it")
    assert alice.ledger().claims().rows[0].branches == ("alice-work", "second")


def test_why_tells_who_holds_who_waits_and_who_held(project, agent):
    agent("ann").claim("src/", reason="rename things")
    agent("dan").claim("docs/")
    agent("ben").claim("src/app.py", reason="fix start-up", queue=True)
    agent("cat").claim("src/*.py", queue=True)
    agent("ann").release("src/")
    words = project.ensemble("why", "src/app.py").stdout
    assert "cat waits for src/*.py" in words
    assert "ann claims src/: rename things" in words
    assert "ann releases src/ (ben gets src/app.py: fix start-up)" in words
    assert "docs" not in words
    assert project.json("why", "src/app.py")["claims"][0]["agent"] == "ben"


def test_options_of_release_that_do_not_fit_are_refused(project):
    for arguments in ([], ["a", "--all"], ["--all", "--merged"], ["a", "--into", "main"]):
        project.ensemble("release", *arguments, code=2)


def race(project, paths):
    racers = [project.start("claim", path, "--agent", f"a{n}") for n, path in enumerate(paths)]
    return exit_codes(racers)


def test_of_16_processes_that_claim_one_path_one_wins(project, holders):
    codes = race(project, ["src/app.py"] * 16)
    assert sorted(codes) == [0] + [1] * 15
    assert holders() == [("src/app.py", f"a{codes.index(0)}")]


def test_16_processes_that_claim_16_paths_all_hold(project, holders):
    assert race(project, [f"src/{n}.py" for n in range(16)]) == [0] * 16
    assert holders() == sorted((f"src/{n}.py", f"a{n}") for n in range(16))


def test_the_json_list_is_whole_since_it_has_no_place_to_say_what_is_left_out(project):
    project.ledger().claim(*(f"file{n}.py" for n in range(103)))
    assert len(project.json("claims")) == 103
    assert len(project.json("claims", "--limit", "5")) == 5


def test_a_link_is_claimed_with_its_target(project, alice, bob, holders):
    for checkout in (alice, bob):
        (checkout.path / "INDEX.md").symlink_to("README.md")
    alice.ledger().claim("INDEX.md")
    assert holders() == [("INDEX.md", "alice"), ("README.md", "alice")]
    bob.git("add", "INDEX.md")
    bob.ensemble("check", "--staged", code=1)
    alice.ledger().release("README.md")
    bob.ensemble("check", "INDEX.md", code=1)
    bob.ledger().claim("README.md")
    alice.ledger().release("INDEX.md")
    bob.ledger().release("README.md")
    alice.ledger().claim("README.md")
    alice.ledger().release("INDEX.md")
    assert holders() == []
