"""The reference-transaction hook."""

import subprocess

import pytest
from workbench import Project

VERSION = subprocess.run(["git", "version"], capture_output=True, text=True, check=True).stdout
HAS_REFTABLE = tuple(map(int, VERSION.split()[2].split(".")[:2])) >= (2, 45)


@pytest.fixture(params=["files", "reftable"] if HAS_REFTABLE else ["files"])
def project(request, tmp_path):
    options = [f"--ref-format={request.param}"] * HAS_REFTABLE
    project = Project.create(tmp_path / "project", *options)
    project.ledger().init()
    project.ledger("alice").claim("src/auth/")
    project.ledger().install_hooks()
    return project


def refused(project, *command):
    events = project.log()
    done = project.run("git", *command, code=None)
    assert done.returncode != 0 and "is the ledger" in done.stderr, done.stderr
    assert project.log() == events


def test_the_branch_cannot_be_rewound_replaced_or_deleted(project):
    refused(project, "branch", "--force", "ensemble", "ensemble~")
    refused(project, "update-ref", "refs/heads/ensemble", "main")
    refused(project, "branch", "-D", "ensemble")
    refused(
        project, "update-ref", "-d", "refs/heads/ensemble", project.git("rev-parse", "ensemble")
    )


def test_nothing_can_be_committed_to_it_by_hand(project):
    project.git("switch", "--quiet", "ensemble")
    project.git("rm", "--quiet", "-r", "claims")
    refused(project, "commit", "-m", "Tidy")
    refused(project, "commit", "--no-verify", "--reuse-message=HEAD")


def test_gc_works_and_a_packed_branch_is_protected_too(project):
    assert project.run("git", "gc", "--quiet").stderr == ""
    assert not (project.git_dir / "refs/heads/ensemble").exists()
    refused(project, "branch", "-D", "ensemble")
    project.ledger().note("still writable")
    assert project.run("git", "pack-refs", "--all").stderr == ""


def test_fetching_new_events_is_allowed(project, tmp_path):
    project.git("clone", "--quiet", "--mirror", ".", tmp_path / "copy.git")
    Project(tmp_path / "copy.git").git("remote", "remove", "origin")
    Project(tmp_path / "copy.git").ledger("bob").note("from afar")
    project.git("fetch", tmp_path / "copy.git", "ensemble:ensemble")
    assert "from afar" in project.log()[-1]


def test_python_does_not_start_for_other_refs_or_for_the_ledgers_own_writes(project, tmp_path):
    spy = tmp_path / "spy"
    spy.write_text(f"#!/bin/sh\ntouch {tmp_path}/started\n")
    spy.chmod(0o755)
    for name in ("pre-commit", "pre-merge-commit"):
        (project.git_dir / "hooks" / name).unlink()
    hook = project.git_dir / "hooks/reference-transaction"
    hook.write_text(hook.read_text().replace("\nearlier=", f"\nensemble={spy}\nearlier="))
    project.git("switch", "--quiet", "-c", "ensemble-2")
    project.commit({"a": "a\n"})
    project.git("rebase", "--force-rebase", "main")
    project.git("fetch", ".", "+refs/heads/*:refs/remotes/self/*")
    project.ledger().note("a write")
    assert not (tmp_path / "started").exists()
    project.git("branch", "--force", "ensemble", "ensemble~")
    assert (tmp_path / "started").exists()


def test_commits_and_pushes_are_guarded_in_either_ref_format(project, tmp_path):
    bob = project.worktree("bob")
    bob.write({"src/auth/login.py": "new\n"})
    assert "claimed by alice" in bob.run("git", "commit", "-am", "Edit", code=1).stderr
    bob.git("commit", "--no-verify", "-am", "Edit")
    bob.git("init", "--quiet", "--bare", tmp_path / "far.git")
    assert "claimed by alice" in bob.run("git", "push", tmp_path / "far.git", "HEAD", code=1).stderr


def test_another_ref_is_protected_and_a_branch_of_code_called_ensemble_is_not(unstarted):
    unstarted.git("branch", "ensemble")
    unstarted.ledger().install_hooks()
    unstarted.git("switch", "--quiet", "ensemble")
    unstarted.commit({"a": "a\n"})
    unstarted.git("config", "ensemble.ref", "refs/team/ledger")
    unstarted.ledger().init()
    unstarted.git("reset", "--hard", "HEAD~")
    refused(unstarted, "update-ref", "-d", "refs/team/ledger")


def test_renaming_a_branch_onto_the_ledger_loses_neither(project):
    project.git("switch", "--quiet", "-c", "work")
    work, events = project.commit({"a": "a\n"}), project.log()
    project.git("switch", "--quiet", "main")
    project.run("git", "branch", "-M", "work", "ensemble", code=None)
    project.ledger().doctor(fix=True)
    assert project.log() == events
    assert project.git("for-each-ref", "--points-at", work)


def test_input_that_is_not_gits_is_a_usage_error(unstarted):
    for hook in (("reference-transaction", "prepared"), ("pre-push", "origin")):
        unstarted.ensemble("hooks", "run", *hook, stdin="a b refs/heads/ensemble\n", code=2)


def test_a_write_in_the_middle_of_packing_refs_does_not_fail_it(project):
    earlier = project.git_dir / "hooks/reference-transaction.before-ensemble"
    earlier.write_text('#!/bin/sh\nrm "$0"\nensemble note "just now" </dev/null\n')
    earlier.chmod(0o755)
    project.git("pack-refs", "--all")
    is_packed = (project.git_dir / "packed-refs").exists()  # a reftable runs no hook for this
    assert ("just now" in project.log()[-1]) == is_packed


def test_a_fetch_that_would_prune_it_is_told_how_to_go_on(project, tmp_path):
    upstream = Project.create(tmp_path / "upstream")
    project.git("switch", "--quiet", "--detach")
    project.git("remote", "add", "origin", upstream.path)
    project.git("config", "remote.origin.fetch", "+refs/heads/*:refs/heads/*")
    tip = project.git("rev-parse", "ensemble")
    refused = project.run("git", "fetch", "--prune", code=None)
    project.run("sh", "-c", refused.stderr.partition("hint: ")[2].split("`")[1])
    project.git("fetch", "--prune")
    assert project.git("rev-parse", "ensemble") == tip
    assert project.git("rev-parse", "main") == upstream.git("rev-parse", "main")
