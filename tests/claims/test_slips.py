"""Paths and hints that would mislead."""

import pytest

from ensemble_git import Ledger
from ensemble_git.errors import Conflict, InvalidInput


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        (["README.md"], "did you mean ../README.md"),
        (["./src/app.py"], "did you mean app.py"),
        (["app.py:120"], "line number"),
        (["app.py,auth/login.py"], "argument of its own"),
        (["app.py auth/login.py"], "argument of its own"),
        (["{app,other}.py"], "braces are literal"),
        (["app.py", "fix the login bug"], "--reason"),
        (["app.py", "new.py", "*.py", "auth/*.py", "My new file.txt", "resource:db"], ""),
    ],
)
def test_a_path_with_an_evident_other_reading_gets_a_warning(project, typed, advice):
    said = []
    ledger = Ledger.open(project.path / "src", warn=said.append)
    ledger.check(*typed)
    assert len(ledger.claim(*typed).claims) == len(typed)
    assert [advice in warning for warning in said] == [True, True] * bool(advice)


@pytest.mark.parametrize("typed", ["src/app.py", "src/auth/*.py"])
def test_a_path_spelled_from_the_top_is_refused_further_down(project, typed):
    ledger = Ledger.open(project.path / "src")
    for operation in (ledger.check, ledger.claim, ledger.why):
        with pytest.raises(InvalidInput) as refusal:
            operation(typed)
        assert refusal.value.message.endswith(f"did you mean {typed[4:]}?")


def test_a_transfer_to_a_mistyped_name_can_be_undone(alice, holders):
    alice.ledger().claim("docs/")
    assert "`ensemble retire bbo`" in alice.ensemble("transfer", "docs/", "--to", "bbo").stderr
    alice.ensemble("retire", "bbo")
    assert holders() == []


def test_a_list_of_paths_is_not_taken_for_one(project):
    for command in ("check", "claim"):
        assert "stdin" in project.ensemble(command, "-", stdin="README.md\n", code=2).stderr
    with pytest.raises(InvalidInput, match="newline"):
        project.ledger().check("README.md\nsrc/app.py")


def test_in_a_question_the_top_means_every_file(alice, bob):
    alice.ledger().claim("src/app.py", "resource:db")
    verdict = bob.ledger().check(".")
    assert (verdict.checked, [hit.path for hit in verdict.blocked]) == (1, ["src/app.py"])
    assert [claim.path for claim in bob.ledger().why(".").held] == ["src/app.py"]
    assert "alice" in bob.ensemble("timeline", "--path", ".").stdout
    assert bob.ledger().check("worktree:bob").clear


def test_a_hint_keeps_the_options_and_offers_only_what_is_allowed(project, alice, bob):
    def hint(**options):
        with pytest.raises(Conflict) as refusal:
            bob.ledger("carol").claim("docs/", **options)
        return refusal.value.hint

    alice.ledger().claim("docs/")
    assert "docs/ --ttl 1h --reason 'a b' --agent carol --queue`, or ask" in hint(
        ttl="1h", reason="a b"
    )
    assert "by adding --queue" in hint(reason="two\nlines")
    project.ledger().set_setting("free_text", "humans")
    assert "send" not in hint()
    said = bob.ensemble("check", "docs/", "--agent", "carol", code=1).stderr
    assert said.endswith("--agent carol --queue`\n")


def test_a_claim_on_ones_own_branch_under_another_name_is_for_the_user(alice, bob):
    alice.ledger().claim("docs/")
    alice.ensemble("join", "alicia")
    assert "ask the user" in alice.ensemble("check", "docs/", code=1).stderr
    assert "ask the user" not in bob.ensemble("check", "docs/", code=1).stderr
