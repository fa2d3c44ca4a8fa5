"""The gate, in checkouts as CI makes them. A bare repository stands in for the host."""

import json
import os
import sys
import time
from itertools import count
from pathlib import Path

import pytest
import yaml
from workbench import Project

from ensemble_git.errors import LedgerUnavailable

TOP = Path(__file__).parents[2]
LOGIN = "src/auth/login.py"


class Host:
    def __init__(self, project, origin, scratch):
        self.project, self.origin, self.scratch, self.numbers = project, origin, scratch, count(1)

    def pull_request(self, author, *, fork=False, name=None):
        """Push the author's branch and its test merge. Returns the checkout and the variables."""
        number, name = next(self.numbers), name or author.git("branch", "--show-current")
        pushed = [f"HEAD:refs/pull/{number}/head", *[f"HEAD:refs/heads/{name}"] * (not fork)]
        author.git("push", "--quiet", "--force", "origin", *pushed)
        ref = f"refs/pull/{number}/merge"
        self.origin.git("update-ref", ref, self.merged("main", f"refs/pull/{number}/head"))
        sides = {"head": "someone/fork" if fork else "team/project", "base": "team/project"}
        event = self.scratch / f"event-{number}.json"
        pull = {side: {"repo": {"full_name": repo}} for side, repo in sides.items()}
        event.write_text(json.dumps({"pull_request": pull}))
        names = {"REF": ref, "HEAD_REF": name, "BASE_REF": "main", "EVENT_PATH": str(event)}
        return self.checkout(ref), {f"GITHUB_{key}": value for key, value in names.items()}

    def merged(self, first, second):
        tree = self.origin.git("merge-tree", "--write-tree", first, second)
        return self.origin.git("commit-tree", "-p", first, "-p", second, "-m", "Merge", tree)

    def checkout(self, ref, *options):
        """Depth 1, one ref, detached."""
        job = Project.create(self.scratch / f"job-{os.urandom(4).hex()}", files=None)
        job.git("remote", "add", "origin", self.origin.path.as_uri())
        job.git("fetch", "--no-tags", "--depth=1", *options, "origin", f"+{ref}:refs/remotes/job/x")
        job.git("checkout", "--quiet", "--detach", "refs/remotes/job/x")
        return job


@pytest.fixture
def host(project, origin, tmp_path):
    project.ledger().share("origin")
    origin.git("config", "uploadpack.allowFilter", "true")
    return Host(project, origin, tmp_path)


def gate(job, env, base="main", **options):
    return job.ledger(env=env).check_branch(base, remote="origin", **options)


def advance(checkout, commits):
    tree, tip = checkout.git("rev-parse", "HEAD^{tree}", "HEAD").split()
    loop = f"t={tip}; for i in $(seq {commits}); do t=$(git commit-tree -p $t -m $i {tree}); done"
    checkout.run("sh", "-c", f"{loop}; git merge --quiet $t")


def test_the_holders_pull_request_passes_and_anothers_fails(host, origin, alice, bob, edit):
    edit(alice, 1)
    edit(bob, 20)
    refs = origin.git("rev-parse", "ensemble")
    job, env = host.pull_request(alice)
    assert job.json("check", "--base", "origin/main", "--remote", "origin", env=env)["ok"]
    job, env = host.pull_request(bob)
    done = job.ensemble("check", "--base", "main", "--remote", "origin", env=env, code=1)
    assert f"{LOGIN} is claimed by alice" in done.stdout
    assert origin.git("rev-parse", "ensemble") == refs
    assert (job.git("branch", "--list", "ensemble"), job.git("status", "--short")) == ("", "")
    assert job.ledger().remote == ""


def test_only_as_much_history_as_is_needed_is_fetched(host, project, bob):
    advance(project, 400)
    bob.git("merge", "--quiet", "main")
    bob.commit({"README.md": "new\n"})
    advance(bob, 40)
    project.commit({LOGIN: "moved on\n"})
    project.git("push", "--quiet")
    bob.git("push", "--quiet", "origin", "HEAD")
    job = host.checkout("refs/heads/bob-work")
    verdict = gate(job, {})
    assert (verdict.clear, verdict.checked) == (True, 1)
    assert int(job.git("rev-list", "--count", "HEAD")) < 400


def test_the_base_may_be_a_commit_a_tag_or_a_parent(host, project, bob):
    bob.commit({"README.md": "new\n"})
    project.git("tag", "--annotate", "-m", "One", "v1")
    project.git("push", "--quiet", "origin", "v1")
    _, env = host.pull_request(bob)
    for base in (project.git("rev-parse", "main"), "v1", "HEAD^"):
        assert gate(host.checkout(env["GITHUB_REF"]), env, base).checked == 1
    for base in ("nothing", "0" * 40):
        with pytest.raises(LedgerUnavailable, match="could not check"):
            gate(host.checkout(env["GITHUB_REF"]), env, base)


def test_a_whole_clone_stays_whole_and_a_shallow_one_is_told_what_it_needs(host, project, bob):
    bob.commit({"README.md": "new\n"})
    job, _ = host.pull_request(bob)
    job.git("fetch", "--quiet", "--depth=1", "origin", "main", "ensemble:ensemble")
    assert "--remote origin" in job.ensemble("check", "--base", "origin/main", code=6).stderr
    assert gate(bob, {}).checked == 1
    assert bob.git("rev-parse", "--is-shallow-repository") == "false"


def test_a_ledger_that_cannot_be_had_is_never_a_pass(host, origin, bob):
    bob.commit({"README.md": "new\n"})
    job, env = host.pull_request(bob)
    command = ("check", "--base", "main", "--remote", "origin", "--format", "github")
    assert gate(job, env).clear
    origin.git("branch", "-D", "ensemble")
    assert job.ensemble(*command, env=env, code=6).stdout.startswith("::error title=ensemble::")
    origin.git("branch", "ensemble", "main")
    job.ensemble(*command, env=env, code=6)
    origin.path.rename(origin.path.with_name("gone"))
    job.ensemble(*command, env=env, code=7)


def test_a_forks_branch_confers_nothing_whatever_it_is_called(host, bob, edit):
    edit(bob, 1)
    job, env = host.pull_request(bob, fork=True, name="alice-work")
    assert not gate(job, env).clear
    assert not gate(job, env, branches=["alice-work"]).clear
    Path(env["GITHUB_EVENT_PATH"]).unlink()
    with pytest.raises(LedgerUnavailable, match="GITHUB_EVENT_PATH"):
        gate(job, env)


def test_a_pull_request_that_squashes_the_holders_work_passes(host, project, alice, bob, edit):
    edit(alice, 1)
    edit(alice, 10)
    edit(project, 25)
    project.git("push", "--quiet")
    bob.git("merge", "--quiet", "main")
    bob.git("merge", "--squash", "alice-work")
    bob.git("commit", "-m", "Release")
    edit(alice, 15)
    alice.git("push", "--quiet", "origin", "HEAD")
    assert gate(*host.pull_request(bob)).clear


def test_work_under_an_earlier_claim_passes_and_a_later_edit_does_not(host, alice, bob, edit):
    edit(alice, 1)
    bob.ledger("carol").claim(LOGIN, queue=True)
    bob.ledger().release("src/auth/", force=True)
    assert gate(*host.pull_request(alice)).clear
    assert not gate(*host.pull_request(alice, fork=True)).clear
    edit(alice, 2, commit=False)
    alice.git("commit", "-qam", "More", env={"GIT_COMMITTER_DATE": f"{int(time.time()) + 5} +0000"})
    assert not gate(*host.pull_request(alice)).clear


def test_released_work_may_be_rebased_but_not_amended(host, project, alice, bob, edit, monkeypatch):
    edit(alice, 1)
    edit(alice, 10)
    alice.git("mv", "docs/guide.md", "src/auth/guide.md")
    alice.commit({"src/auth/logo.png": "\0"})
    alice.ledger().release_all()
    # Another version may be the one to read them.
    recorded = "> unmerged: 0d4844d7cd341eca d8a8b91364add693 dd51bacc26b23972"
    assert recorded in project.git("log", "-1", "ensemble", "--")
    for command in (("top", "--once"), ("search", "merge")):
        assert "0d4844d7" not in project.ensemble(*command).stdout
    bob.ledger().claim("src/")
    edit(project, 12)
    project.git("push", "--quiet")
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 60} +0000")
    alice.git("rebase", "main")
    job, env = host.pull_request(alice)
    assert gate(job, env).clear
    assert gate(host.checkout(env["GITHUB_REF"], "--filter=blob:none"), env).clear
    edit(alice, 20, commit=False)
    alice.write({"src/auth/logo.png": "\0\0"})
    alice.git("commit", "--all", "--amend", "--no-edit")
    blocked = gate(*host.pull_request(alice, name="amended")).blocked
    assert [hit.path for hit in blocked] == [LOGIN, "src/auth/logo.png"]


@pytest.mark.parametrize("ending", ["lease", "force", "retirement"])
def test_work_under_a_lost_claim_fails_once_rebased_and_both_ways_out_work(
    host, project, alice, bob, edit, clock, monkeypatch, ending
):
    edit(alice, 1)
    before = alice.git("rev-parse", "HEAD")
    if ending == "lease":
        clock.advance(25 * 3600)
    elif ending == "retirement":
        project.ledger().retire("alice")
    bob.ledger(clock=clock).claim("src/", force=ending == "force")
    edit(project, 25)
    project.git("push", "--quiet")
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(clock.now) + 60} +0000")
    alice.git("merge", "--no-edit", "main")
    assert gate(*host.pull_request(alice)).clear
    alice.git("reset", "--hard", before)
    alice.git("rebase", "main")
    assert alice.ledger().check_branch("main").clear
    job, env = host.pull_request(alice)
    said = job.ensemble("check", "--base", "main", "--remote", "origin", env=env, code=1).stderr
    assert f"hint: join the queue with `ensemble claim {LOGIN} --queue`" in said
    alice.ensemble("claim", LOGIN, "--queue")
    bob.ledger().release_all()
    verdict = gate(job, env)
    assert verdict.clear and [hit.path for hit in verdict.own] == [LOGIN]


def test_a_checkout_with_no_ledger_is_told_to_name_the_remote(host):
    job = host.checkout("refs/heads/main")
    assert "--remote origin" in job.ensemble("check", "--base", "HEAD", code=6).stderr


def test_a_checkout_of_the_base_itself_gets_a_warning(host):
    command = ("check", "--base", "main", "--remote", "origin", "--format", "github")
    said = host.checkout("refs/heads/main").ensemble(*command).stdout
    assert said.startswith("::warning title=ensemble::HEAD changes nothing")


def test_a_merge_queue_entry_owns_what_its_pull_request_does(host, origin, alice, bob, edit):
    edit(alice, 1)
    edit(bob, 20)
    parent, verdicts = origin.git("rev-parse", "main"), []
    for number, author in enumerate((alice, bob), 1):
        host.pull_request(author)
        ref = f"refs/heads/gh-readonly-queue/main/pr-{number}-{parent}"
        origin.git("update-ref", ref, host.merged(parent, f"refs/pull/{number}/head"))
        verdicts.append(gate(host.checkout(ref), {"GITHUB_REF": ref}, parent))
        parent = origin.git("rev-parse", ref)
    assert [(len(found.own), len(found.blocked)) for found in verdicts] == [(1, 0), (0, 1)]


def test_annotations_and_the_summary_keep_names_as_text(alice, bob, held, tmp_path):
    alice.ledger().claim("docs/", shared=True)
    bob.commit({"src/auth/a,b:%\n::stop-commands::<b>##[x]": "", "docs/guide.md": "new\n"})
    summary = tmp_path / "summary.md"
    summary.write_text("earlier\n")
    env = {"GITHUB_STEP_SUMMARY": str(summary)}
    done = bob.ensemble("check", "--base", "main", "--format", "github", env=env, code=1)
    error, warning, hint, last = done.stdout.splitlines()
    assert error.startswith("::error file=src/auth/a%2Cb%3A%25%0A%3A%3Astop-commands%3A%3A<b>")
    assert warning.startswith(
        "::warning file=docs/guide.md,title=ensemble::docs/guide.md is shared"
    )
    assert hint.startswith("::notice title=ensemble::in your own checkout, join the queue")
    assert last == "1 conflict in 2 paths" and "##[" not in done.stdout
    assert summary.read_text().startswith("earlier\n### Claims: 1 conflict")
    assert "&lt;b&gt;" in summary.read_text() and "IGNORE" not in summary.read_text()


def test_the_actions_script(host, bob, edit, tmp_path):
    edit(bob, 1)
    bob.commit({"README.md": "new\n"})
    job, env = host.pull_request(bob)
    (tmp_path / "ensemble-git").symlink_to(sys.prefix)
    step = yaml.safe_load((TOP / "action.yml").read_text())["runs"]["steps"][-1]
    env |= dict.fromkeys(step["env"], "") | {"BASE": "main", "REMOTE": "origin"}

    def run(code, **inputs):
        given = env | inputs | {"RUNNER_TEMP": str(tmp_path)}
        return job.run("bash", "-eo", "pipefail", "-c", step["run"], env=given, code=code).stdout

    assert f"::error file={LOGIN}" in run(1)
    run(0, BRANCHES="$(false) *\nalice-work", LEDGER_REF="refs/heads/ensemble")
    assert run(1, AGENT="alice", REQUIRE_CLAIM="true").startswith("::error file=README.md")
    run(2, REQUIRE_CLAIM="yes")


@pytest.mark.parametrize("fork", [False, True])
def test_the_gitlab_recipes_script(host, origin, bob, edit, fork):
    edit(bob, 1)
    host.pull_request(bob, fork=fork, name="alice-work")
    job = host.checkout("refs/pull/1/head")
    if fork:
        job.git("remote", "set-url", "origin", job.path / "the-fork")
        job.git("update-ref", "refs/remotes/origin/alice-work", "HEAD")
    variables = {
        "PROJECT_ID": "2" if fork else "1",
        "MERGE_REQUEST_SOURCE_PROJECT_ID": "2" if fork else "1",
        "MERGE_REQUEST_PROJECT_ID": "1",
        "MERGE_REQUEST_PROJECT_URL": origin.path.with_suffix("").as_uri(),
        "MERGE_REQUEST_SOURCE_BRANCH_NAME": "alice-work",
        "MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
    }
    script = yaml.safe_load((TOP / "docs/recipes/gitlab.yml").read_text())["claims"]["script"]
    env = {f"CI_{name}": value for name, value in variables.items()}
    job.run("sh", "-ec", "\n".join(script), env=env, code=int(fork))


@pytest.mark.tools
def test_actionlint_accepts_the_recipe_and_the_action(unstarted):
    recipe = (TOP / "docs/recipes/github.yml").read_text()
    action = (TOP / "action.yml").read_text()
    # actionlint reads a local action's inputs, but checks steps only in a workflow.
    parsed = yaml.safe_load(action)
    inputs = {name: {"type": "string"} for name in parsed["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": parsed["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    local = recipe.replace("OWNER/ensemble-git@main", "./")
    workflows = {"recipe": recipe, "local": local, "steps": json.dumps(steps)}
    unstarted.write({f".github/workflows/{name}.yml": text for name, text in workflows.items()})
    unstarted.write({"action.yml": action})
    unstarted.run("actionlint")
    unstarted.write({".github/workflows/local.yml": local.replace("require-claim", "no-such")})
    unstarted.run("actionlint", code=1)


def test_a_stacked_change_may_catch_up_with_main(host, project, bob, edit):
    bob.commit({"README.md": "part 1\n"})
    bob.git("push", "--quiet", "origin", "HEAD:refs/heads/part-1")
    edit(project, 1)
    project.git("push", "--quiet")
    bob.git("merge", "--no-edit", "main")
    for is_clear in (True, False):
        bob.git("push", "--quiet", "origin", "HEAD")
        job = host.checkout("refs/heads/bob-work")
        env = {"CI_COMMIT_REF_NAME": "bob-work", "CI_DEFAULT_BRANCH": "main"}
        assert gate(job, env, "part-1").clear == is_clear
        edit(bob, 20 + is_clear)
