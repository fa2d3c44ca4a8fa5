"""Claims beside real merges: finished claims, the sweep, and the warning of unmerged work."""

import shutil
import subprocess
import time

import pytest
from workbench import Project

from ensemble_git.errors import Conflict, Unresolved
from ensemble_git.project import identity
from ensemble_git.store import disk

FILE = "src/auth/login.py"
WAYS = ["fast-forward", "merge", "rebase", "squash"]


def lines(**changed):
    return "".join(f"{changed.get(f'line{n}', n)}\n" for n in range(20))


@pytest.fixture
def project(project):
    project.commit({FILE: lines()})
    return project


def work(checkout):
    checkout.ledger().claim("src/auth/")
    checkout.commit({FILE: lines(line1="first try")})
    checkout.commit({FILE: lines(line1="alice"), "src/auth/token.py": "new\n"})


def land(checkout, way, branch="alice-work"):
    """Except for a fast-forward, the receiving branch has changed the same file meanwhile."""
    if way == "fast-forward":
        checkout.git("merge", "--quiet", "--ff-only", branch)
        return
    checkout.commit({FILE: lines(line18="meanwhile")})
    if way == "merge":
        checkout.git("merge", "--quiet", "--no-edit", branch)
    elif way == "rebase":
        checkout.git("cherry-pick", f"HEAD..{branch}")
    else:
        checkout.git("merge", "--quiet", "--squash", branch)
        checkout.git("commit", "--quiet", "--message", "Squashed")


def stands(checkout):
    try:
        checkout.ledger().claim(FILE)
    except Conflict:
        return checkout.ledger().release_merged().claims == ()
    return False


@pytest.mark.parametrize("way", WAYS)
def test_a_landed_claim_gives_way(project, alice, bob, holders, notices, way):
    work(alice)
    assert stands(bob)
    land(project, way)
    project.commit({FILE: lines(line1="edited again since")})
    alice.write({"docs/guide.md": "other work\n"})
    bob.ledger().claim(FILE)
    assert holders() == [(FILE, "bob")]
    assert notices("alice") == ["Your claim on src/auth/ lapsed because its work has landed."]


def test_it_gives_way_after_its_branch_was_deleted(project, alice, bob):
    work(alice)
    land(project, "squash")
    alice.git("switch", "--quiet", "--create", "next", "main")
    alice.git("branch", "-D", "alice-work")
    assert not stands(bob)


MORE = {
    "edit": lambda alice: alice.write({FILE: "more\n"}),
    "untracked file": lambda alice: alice.write({"src/auth/deep/new.py": "more\n"}),
    "commit": lambda alice: alice.commit({FILE: lines(line1="alice", line9="more")}),
    "undoing commit": lambda alice: alice.commit({FILE: lines()}),
    "detached commit": lambda alice: (alice.git("switch", "-d"), alice.commit({FILE: "more\n"})),
    "new claim": lambda alice: alice.ledger().claim("src/auth/"),
}


@pytest.mark.parametrize("more", MORE)
def test_it_stands_while_more_is_in_progress(project, alice, bob, more):
    work(alice)
    land(project, "squash")
    MORE[more](alice)
    assert stands(bob)


def test_pulling_the_work_of_others_finishes_nothing(project, alice, bob):
    alice.ledger().claim("src/auth/")
    assert stands(bob)
    project.commit({FILE: lines(line5="landed by somebody else")})
    alice.git("merge", "--quiet", "main")
    alice.commit({"docs/guide.md": "not under the claim\n"})
    land(project, "fast-forward")
    assert stands(bob)


def test_work_from_before_the_claim_finishes_nothing(project, alice, bob):
    alice.commit({FILE: "earlier\n"})
    land(project, "fast-forward")
    alice.ledger().claim("src/auth/")
    alice.commit({"README.md": "other\n"})
    assert stands(bob)


def test_work_that_was_thrown_away_has_not_landed(alice, bob):
    work(alice)
    alice.git("reset", "--quiet", "--hard", "main")
    alice.commit({"README.md": "other\n"})
    assert stands(bob)


def test_committing_on_the_base_branch_finishes_nothing(project, bob):
    work(project)
    assert stands(bob)


@pytest.mark.parametrize("occasion", ["refusal", "tick", "write in the next minute"])
def test_a_waiter_gets_a_landed_claim(project, alice, bob, holders, clock, occasion):
    work(alice)
    bob.ledger().claim(FILE, queue=True)
    land(project, "squash")
    if occasion == "refusal":
        with pytest.raises(Conflict, match="bob"):
            project.ledger().claim(FILE)
    elif occasion == "tick":
        project.ledger().tick()
    else:
        clock.advance(120)
        project.ledger(clock=clock).note("anything")
    assert holders() == [(FILE, "bob")]


def test_wait_returns_when_the_work_in_its_way_lands(project, alice, bob):
    work(alice)
    process = bob.start("claim", FILE, "--wait", "60")
    bob.until_waiting()
    land(project, "squash")
    assert process.communicate()[0] == f"claimed {FILE}\n"


@pytest.mark.parametrize("removal", ["git", "rm"])
def test_a_claim_outlives_its_worktree_only_with_unmerged_work(
    project, alice, bob, removal, notices
):
    work(alice)
    alice.ledger().claim("docs/", "resource:db")
    if removal == "git":
        project.git("worktree", "remove", str(alice.path))
    else:
        shutil.rmtree(alice.path)
    bob.ledger().claim("docs/", "resource:db")
    assert "worktree is gone" in notices("alice")[0]
    assert stands(bob)
    land(project, "squash")
    assert not stands(bob)


def test_a_moved_worktree_keeps_its_claims(project, alice, bob):
    work(alice)
    land(project, "squash")
    alice.write({FILE: "in progress\n"})
    alice.path.rename(alice.path.with_name("moved"))
    assert stands(bob)


def test_a_worktree_that_was_moved_far_keeps_the_claims_that_it_makes_there(alice, bob, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    moved = Project(alice.path.rename(tmp_path / "elsewhere/alice"))
    moved.ledger().claim(FILE)
    assert stands(bob)
    shutil.rmtree(moved.path)
    assert not stands(bob)


@pytest.mark.parametrize("is_detached", [False, True])
def test_work_that_is_kept_under_another_name_keeps_the_claim(project, alice, bob, is_detached):
    if is_detached:
        alice.git("switch", "--quiet", "--detach")
    work(alice)
    alice.git("branch", *["--move"] * (not is_detached), "kept")
    project.git("worktree", "remove", str(alice.path))
    bob.commit({FILE: lines(line9="bob")})
    assert stands(bob)
    project.git("branch", "-D", "kept")
    assert not stands(bob)


def test_work_on_somebody_elses_branch_keeps_no_claim(project, alice, bob):
    alice.ledger().claim(FILE)
    project.worktree("carol").commit({FILE: lines(line9="carol")})
    for name in ("alice", "carol"):
        project.git("worktree", "remove", name)
    assert not stands(bob)


def test_a_locked_worktree_is_not_gone(project, alice, bob):
    alice.ledger().claim(FILE)
    project.git("worktree", "lock", str(alice.path))
    shutil.rmtree(alice.path)
    assert stands(bob)


def test_the_sweep_is_for_every_holder(project, alice, bob, holders):
    work(alice)
    bob.ledger().claim("docs/", "no-commits-yet")
    bob.commit({"docs/guide.md": "bob\n"})
    land(project, "rebase")
    assert project.ensemble("release", "--merged").stdout == "released alice's src/auth/\n"
    project.git("switch", "--quiet", "--create", "staging")
    project.git("merge", "--quiet", "--no-edit", "bob-work")
    project.git("worktree", "remove", str(bob.path))
    assert project.json("release", "--merged")["claims"] == []
    assert project.json("release", "--merged", "--into", "staging")["path"] == "docs/"
    assert holders() == [("no-commits-yet", "bob")]
    project.ensemble("release", "--merged", "--into", "nowhere", code=5)


def clone(project, *options):
    path = project.path.parent / "clone"
    project.git("clone", "--quiet", *options, project.path.as_uri(), str(path))
    other = Project(path)
    other.git("fetch", "--quiet", "origin", "ensemble:ensemble")
    # Set up, and not shared: what this clone does must not reach the project's ledger.
    identity.make_tokens(other.ledger().here, disk.replace, is_shared=False)
    return other


@pytest.mark.parametrize("way", WAYS)
def test_another_clones_claim_is_judged_only_by_the_sweep(project, alice, way):
    work(alice)
    alice.ledger().claim("docs/")
    land(project, way)
    other = clone(project)
    with pytest.raises(Conflict):
        other.ledger().claim(FILE)
    assert [claim.path for claim in other.ledger().release_merged().claims] == ["src/auth/"]


@pytest.mark.parametrize("occasion", ["queue", "half term"])
def test_the_holders_own_clone_ends_a_claim_for_the_others(
    project, alice, tmp_path, clock, holders, occasion
):
    origin = project.add_origin()
    project.git("push", "--quiet", "origin", "main")
    project.ledger().share("origin")
    work(alice)
    alice.ledger().claim("docs/")
    land(project, "squash")
    origin.git("clone", "--quiet", ".", tmp_path / "other")
    other = Project(tmp_path / "other")
    other.ensemble("init", "--no-hooks")
    if occasion == "queue":
        assert other.ledger("carol").claim(FILE, queue=True).waiter
    clock.advance(120 if occasion == "queue" else 13 * 3600)
    alice.ledger(clock=clock).note("at other work")
    assert holders() == [("docs/", "alice")] + [(FILE, "carol")] * (occasion == "queue")


def test_a_shallow_clone_sweeps_nothing_that_it_cannot_see(project, alice):
    work(alice)
    project.commit({"README.md": "moved on\n"})
    assert stands(clone(project, "--depth=1", "--no-single-branch"))


def test_the_base_branch(project, alice):
    work(alice)
    project.git("branch", "--move", "main", "trunk")
    land(project, "merge")
    with pytest.raises(Unresolved, match="no base branch"):
        project.ledger().release_merged()
    assert clone(project).ledger().release_merged().claims  # origin's default
    project.ledger().set_setting("base_branch", "trunk")
    assert project.ledger().release_merged().claims


@pytest.mark.parametrize("way", WAYS)
def test_claim_warns_of_released_work_until_one_has_it(alice, bob, way):
    work(alice)
    alice.ledger().release_all()
    bob.ledger().claim(FILE, "docs/")
    assert bob.warnings == [
        f"branch alice-work has changes to {FILE} that you lack; your edits may conflict"
    ]
    land(bob, way)
    assert bob.ledger().unmerged_elsewhere("src/") == []
    bob.commit({FILE: lines(line1="the same line again")})
    assert bob.ledger().unmerged_elsewhere("SRC/**/*.py") == []


def test_landed_work_is_reported_for_the_base_branch_alone(project, alice, bob):
    work(alice)
    land(project, "squash")
    warning = bob.ensemble("claim", FILE).stderr
    assert warning.count("\n") == 1 and "branch main has changes" in warning
    project.commit({FILE: lines(line1="edited again since")})
    bob.git("merge", "--quiet", "main")
    assert bob.ledger().unmerged_elsewhere(FILE) == []


def test_deletions_binary_files_and_pushed_branches_are_reported(project, alice):
    (alice.path / "logo.png").write_bytes(b"\x89\0\xff")
    alice.git("add", "logo.png")
    alice.git("rm", "--quiet", "docs/guide.md")
    alice.git("commit", "--quiet", "--message", "Swap")
    found = clone(project).ledger().unmerged_elsewhere("**")
    assert found == [("origin/alice-work", ("docs/guide.md", "logo.png"), False, False)]


def test_what_is_not_worth_a_warning(project, alice, bob):
    long_ago = {"GIT_COMMITTER_DATE": f"{int(time.time()) - 40 * 86_400} +0000"}
    alice.write({FILE: "abandoned\n"})
    alice.git("commit", "--quiet", "--all", "--message", "Old", env=long_ago)
    project.git("switch", "--quiet", "--orphan", "pages")
    project.commit({"README.md": "unrelated\n"})
    bob.git("update-ref", "refs/remotes/origin/bob-work", bob.commit({FILE: "pushed\n"}))
    bob.git("reset", "--quiet", "--hard", "main")
    bob.commit({FILE: "amended\n"})
    assert bob.ledger().unmerged_elsewhere("**") == []


def test_neither_a_warning_nor_a_refusal_starts_a_process(project, alice, bob, monkeypatch):
    work(alice)
    alice.ledger().release_all()
    alice.ledger().claim("docs/")
    project.git("pack-refs", "--all")
    monkeypatch.delattr(subprocess, "Popen")
    bob.ledger().claim(FILE)
    assert bob.warnings
    with pytest.raises(Conflict):
        bob.ledger().claim("docs/")
