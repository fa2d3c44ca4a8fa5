"""Agents in separate worktrees differ with no set-up, and keep their names."""

import pytest
from workbench import Project


def name(checkout, *arguments, **options):
    return checkout.json("whoami", *arguments, **options)["agent"]


def test_first_match_wins(alice):
    both = {"ENSEMBLE_AGENT": "ours", "PI_ENSEMBLE_AGENT": "theirs"}
    assert alice.ensemble("whoami").stdout == "alice (agent), from the worktree's name\n"
    alice.ensemble("join", "bound")
    assert name(alice) == "bound"
    assert name(alice, env={"PI_ENSEMBLE_AGENT": "theirs"}) == "theirs"
    assert name(alice, env=both) == "ours"
    assert name(alice, "--agent", "flag", env=both) == name(alice, "--from", "flag") == "flag"


def test_the_name_is_the_same_from_a_subdirectory_a_shell_and_a_hook(project, alice):
    hook = project.git_dir / "hooks" / "pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\ncd src && ensemble note from the hook\n")
    hook.chmod(0o755)
    alice.commit({"x": "x"})
    alice.run("sh", "-c", "git ensemble note from a shell", cwd="src/auth")
    assert project.log()[1:] == ["alice notes: from the hook", "alice notes: from a shell"]


def test_the_main_checkout_is_the_persons_unless_a_runtime_is_in_it(project):
    assert project.json("whoami") == {"agent": "sam", "role": "human", "source": "$USER"}
    project.ensemble("join", "samantha", "--role", "human")
    inside = project.json("whoami", env={"CLAUDECODE": "1"})
    assert (inside["agent"], inside["role"]) == ("claude", "agent")


def test_naming_one_worktree_does_not_rename_the_others(project, alice, bob):
    bob.ensemble("note", "hello")
    alice.ensemble("init", "--agent", "carol")
    assert [name(project), name(alice), name(bob)] == ["sam", "carol", "bob"]
    assert "another checkout" in alice.ensemble("join", "BOB").stderr
    assert [name(alice), name(bob)] == ["bob", "bob"]


def test_worktree_names_are_made_valid_and_distinct(project):
    checkouts = [project.worktree(n, f"b{i}") for i, n in enumerate(["fix+login", "app", "x/App"])]
    for checkout in checkouts:
        checkout.ensemble("note", "hello")
    assert [name(checkout) for checkout in checkouts] == ["fix-login", "app", "App-2"]
    project.ensemble("retire", "app")
    assert name(checkouts[2]) == "App-2"


def test_a_new_worktree_inherits_nothing_from_a_removed_one(project, bob):
    bob.ensemble("claim", "src")
    project.ensemble("send", "bob", "for the first bob")
    project.git("worktree", "remove", str(bob.path))
    again = project.worktree("bob", "second")
    assert again.ensemble("inbox").stdout == (
        "# inbox: bob-2\n\n<!-- no mail; 0 requests still open -->\n"
    )
    assert again.json("claims", "--mine") == {}


def test_mail_sent_ahead_waits_for_the_worktree(project):
    project.ensemble("send", "Carol", "welcome")
    assert "welcome" in project.worktree("carol").ensemble("inbox").stdout


def test_a_moved_worktree_keeps_its_name(project, bob):
    bob.ensemble("note", "hello")
    project.git("worktree", "move", str(bob.path), "../elsewhere")
    assert name(Project(bob.path.parent / "elsewhere")) == "bob"


def test_a_root_set_for_the_whole_team_does_not_merge_their_names(project, alice):
    env = {"PI_ENSEMBLE_ROOT": str(project.path)}
    claimed = alice.json("claim", "login.py", cwd="src/auth", env=env)
    assert (claimed["agent"], claimed["path"]) == ("alice", "src/auth/login.py")
    alice.ensemble("send", "sam", "hello")
    alice.ensemble("pending", env=env, code=3)


@pytest.mark.parametrize("bad", ["bad/name", "-x", "é", "a" * 65, "a b", "a\n", " a ", "@all"])
def test_invalid_names_are_refused(project, bad):
    refusal = project.ensemble("note", "x", f"--agent={bad}", code=4).stderr
    assert f"invalid agent name: {bad!r}" in refusal
    project.ensemble("inbox", env={"ENSEMBLE_AGENT": bad}, code=4)


def test_receiving_mail_is_not_activity(project, clock):
    ledger = project.ledger(clock=clock)
    ledger.acting_as("idle").claim("src", ttl="never")
    clock.advance(31 * 86_400)
    ledger.send("idle", "anyone there?")
    ((agent, _, retained, claims),) = ledger.stale()
    assert (agent.name, retained, claims) == ("idle", 1, ("src/",))


def test_a_name_that_has_only_received_mail_was_never_active(project, alice, bob, clock):
    def never():
        rows = map(str.split, project.ensemble("agents").stdout.splitlines())
        return {row[0] for row in rows if "never" in row}

    # A name that is given on a detached head has neither a token nor a branch.
    project.git("checkout", "--detach")
    project.ledger("given", clock=clock).claim("docs/")
    clock.advance(1)
    ledger = alice.ledger(clock=clock)
    ledger.claim("src/")
    ledger.transfer("src/", to="heir")
    sent = {to: ledger.send(to, "hello") for to in ("bob", "bbo", "given", "reader")}
    ledger.cancel(sent["bbo"].id, reason="a slip")
    assert never() == {"bob", "bbo", "heir", "reader"}
    bob.ledger(clock=clock).note("here")
    project.ensemble("inbox", "--since-last-read", "--agent", "reader")
    assert never() == {"bbo", "heir"}
    (heir,) = (row for row in ledger.agents() if row.agent.name == "heir")
    project.ledger("heir", clock=clock).note("within the minute")
    assert never() == {"bbo"}
    project.ensemble("inbox", "--agent", "heir")
    assert not ledger.has_only_received(heir)


def test_retiring_frees_claims_archives_mail_and_lets_the_name_return(project, bob):
    bob.ensemble("claim", "src")
    request = project.json("send", "bob", "do this")["messageId"]
    assert project.json("retire", "bob", "--dry-run") == {"dryRun": True, "targets": ["bob"]}
    project.ensemble("retire", "bob", "nobody", code=4)
    (record,) = project.json("retire", "bob", "--by", "lead", "--reason", "finished")
    assert (record["by"], record["pendingMessages"], record["releasedClaims"]) == (
        "lead",
        1,
        ["src/"],
    )
    assert f"{request} is returned: bob was retired" in project.ensemble("inbox").stdout
    assert "do this" in bob.ensemble("inbox", "--history").stdout
    assert bob.json("claim", "src")["agent"] == "bob"
