"""`check` of paths, of the index, of the worktree and of a branch."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbench import Project

from ensemble_git.rules import guard, patterns
from ensemble_git.rules.records import Claim

LOGIN = "src/auth/login.py"
pytestmark = pytest.mark.usefixtures("held")


def blocked(verdict):
    return [hit.path for hit in verdict.blocked]


def test_the_command_exits_0_1_or_6_and_writes_no_event(project, alice, bob, tmp_path):
    events = project.log()
    assert alice.ensemble("check", LOGIN).stdout == "clear: 1 path checked\n"
    said = bob.ensemble("check", "auth/login.py", "app.py", cwd="src", code=1).stdout
    assert said.startswith(f"{LOGIN} is claimed by alice (src/auth/, ")
    report = json.loads(bob.ensemble("check", "src/", "--format", "json", code=1).stdout)
    assert (report["ok"], report["conflicts"][0]["agent"]) == (False, "alice")
    assert "could not check" in bob.ensemble("check", "--base", "nothing", code=6).stderr
    Project.create(tmp_path / "other").ensemble("check", "--staged", code=6)
    assert project.log() == events


@pytest.mark.parametrize("words", [[], ["a", "--staged"], ["a", "--branch", "b"], ["--base", ""]])
def test_arguments_that_do_not_fit_are_a_usage_error(bob, words):
    assert "hint:" in bob.ensemble("check", *words, code=2).stderr


def test_paths_directories_and_globs(alice, bob):
    alice.ledger().claim("app/[id]/page.tsx", "resource:port")
    check = bob.ledger().check
    for path in ("SRC/Auth/x.py", "src", "src/*/*.py", "app/[id]/page.tsx", "resource:port"):
        assert not check(path).clear, path
    assert check("src/authors.py", "docs/*.md", "app/i/page.tsx", "src/auth/uv.lock").clear


def test_a_lapsed_claim_blocks_nobody(bob, clock):
    clock.advance(25 * 3600)
    assert bob.ledger(clock=clock).check(LOGIN).clear


def test_every_kind_of_staged_change_counts(bob):
    odd = 'src/auth/é "*\n.py'
    bob.write({odd: "", "src/auth/intended.py": ""})
    bob.git("add", "--", f":(literal){odd}")
    bob.git("add", "--intent-to-add", "src/auth/intended.py")
    bob.git("update-index", "--chmod=+x", LOGIN)
    bob.git("update-index", "--split-index")
    assert blocked(bob.ledger().check_staged()) == [LOGIN, odd]
    assert len(bob.ensemble("check", "--staged", code=1).stdout.splitlines()) == 2


def test_the_first_commit_of_a_repository_is_checked(tmp_path):
    empty = Project.create(tmp_path / "empty", files=None)
    empty.ledger().init()
    empty.ledger("alice").claim("a")
    empty.write({"a": ""})
    assert blocked(empty.ledger().check_worktree()) == ["a"]
    empty.git("add", "a")
    assert blocked(empty.ledger().check_staged()) == ["a"]


def test_a_deletion_passes_only_if_the_holder_made_it(project, alice, bob):
    project.commit({"src/auth/new.py": "alice's branch lacks this\n"})
    bob.git("merge", "main")
    alice.git("rm", LOGIN)
    alice.git("commit", "-m", "Remove")
    bob.git("rm", LOGIN, "src/auth/new.py")
    assert blocked(bob.ledger().check_staged()) == ["src/auth/new.py"]


def test_a_stale_copy_of_the_base_branch_excuses_nothing(project, origin, bob):
    bob.commit({"src/auth/new.py": "new\n"})
    bob.git("push", "origin", "HEAD:main")
    bob.git("rm", "src/auth/new.py")
    assert blocked(bob.ledger().check_staged()) == ["src/auth/new.py"]


def test_undoing_ones_own_edit_passes_after_the_base_has_moved(project, bob, edit):
    edit(bob, 1)
    edit(project, 20)
    bob.git("revert", "--no-commit", "HEAD")
    assert bob.ledger().check_staged().clear


def test_the_worktree_check_sees_edits_deletions_and_untracked_files(alice, bob, edit):
    edit(alice, 1)
    alice.commit({"src/auth/hers.py": "hers\n"})
    edit(bob, 1, commit=False)
    bob.write({"src/auth/hers.py": "hers\n", "src/auth/deep/his.py": "", "src/auth/a.log": ""})
    bob.write({".gitignore": "*.log\n"})
    os.symlink("nowhere", bob.path / "src/auth/link")
    index = bob.path / bob.git("rev-parse", "--git-path", "index")
    before = index.read_bytes(), bob.git("count-objects")
    assert blocked(bob.ledger().check_worktree()) == ["src/auth/deep/his.py", "src/auth/link"]
    assert (index.read_bytes(), bob.git("count-objects")) == before
    (bob.path / LOGIN).unlink()
    assert LOGIN in blocked(bob.ledger().check_worktree())


def test_a_branch_is_checked_from_its_merge_base_and_no_agent_is_inferred(
    project, alice, bob, edit
):
    project.commit({"src/auth/on-main.py": ""})
    edit(bob, 1)
    edit(alice, 2)
    assert blocked(bob.ledger().check_branch("main")) == [LOGIN]
    assert not bob.ledger(env={"ENSEMBLE_AGENT": "alice"}).check_branch("main").clear
    assert not alice.ledger().check_branch("main", "bob-work").clear
    assert bob.ledger("alice").check_branch("main").clear
    assert bob.ledger().check_branch("main", "alice-work").own
    assert bob.ledger().check_branch("main", branches=["bob-work", "alice-work"]).clear
    assert bob.ledger().check_branch("main", branches="alice-work").clear


def test_the_base_branch_confers_no_ownership(project, bob):
    project.ledger("carol").claim("docs/")
    project.git("branch", "stack")
    bob.commit({"docs/guide.md": "new\n"})
    for base in ("main", "stack"):
        assert not bob.ledger().check_branch(base, branches=["main"]).clear
    project.git("merge", "bob-work")
    assert not project.ledger().check_branch("HEAD~").clear


def test_a_branch_that_carries_the_holders_work_passes(alice, bob, edit):
    edit(alice, 1)
    bob.git("cherry-pick", "-x", "alice-work")
    edit(alice, 2)
    assert bob.ledger().check_branch("main").clear


def test_require_claim_fails_what_nobody_claimed(bob):
    bob.ledger().claim("docs/")
    bob.commit({"docs/guide.md": "new\n", "README.md": "new\n", "web/yarn.lock": ""})
    assert bob.ledger().check_branch("main").clear
    done = bob.ensemble("check", "--base", "main", "--require-claim", code=1)
    assert done.stdout == "README.md is not claimed by anybody\n"


def test_a_long_list_is_cut_and_says_so(bob):
    bob.commit({f"src/auth/{n}.py": "" for n in range(300)})
    done = bob.ensemble("check", "--base", "main", code=1)
    assert len(done.stdout.splitlines()) == 50 and "250 more lines not shown" in done.stderr


@pytest.mark.parametrize("filler", [0, 3001])
def test_judging_agrees_with_asking_every_claim(project, filler):
    def paths(*segments):
        return st.lists(st.sampled_from(segments), min_size=1, max_size=3).map("/".join)

    ledger = project.ledger()
    now = ledger.now()

    @settings(max_examples=8 if filler else 150)
    @given(
        st.dictionaries(paths("a", "B", "ab", "*", "a*", "?b", "**"), st.booleans(), max_size=5),
        st.sets(paths("a", "b", "Ab", "*", "uv.lock"), max_size=6),
    )
    def agree(claimed, changed):
        state = ledger.state()
        claims = [
            Claim(f"clm_{n:016}", path, "zoe", now, files_only=claimed[path])
            for n, path in enumerate(claimed)
        ]
        for claim in claims:
            state.claims.put(claim)
        verdict = guard.judge(state, [*changed, *map(str, range(filler))], lambda _: False, now, "")
        assert {hit for hit in verdict.blocked if hit.path in changed} == {
            (path, claim)
            for path in changed
            for claim in claims
            if patterns.covers(claim.path, claim.files_only, patterns.fold(path))
            and not state.settings.is_unguarded(path)
        }

    agree()
