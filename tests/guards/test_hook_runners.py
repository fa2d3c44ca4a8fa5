"""husky, lefthook and the pre-commit framework, installed from their registries."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from workbench import Project

pytestmark = pytest.mark.tools
TOP = Path(__file__).parents[2]
LOGIN = "src/auth/login.py"
# Read before any test cleans it: the installers need the machine's way to their registries.
OUTSIDE = dict(os.environ)


@pytest.fixture(scope="module")
def node_modules(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("npm")
    # lefthook's install script would put hooks into whichever repository npm is run from.
    command = ["npm", "install", "--prefix", ".", "--ignore-scripts", "husky@9", "lefthook@2"]
    subprocess.run(command, cwd=prefix, env=OUTSIDE, check=True, capture_output=True, timeout=300)
    return prefix / "node_modules"


@pytest.fixture
def tools(node_modules, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{node_modules}/.bin")


def finding(checkout):
    return next(found for found in checkout.ledger().doctor() if found.name == "git-hooks")


def add_the_lines(project):
    for hook in project.ledger().install_hooks():
        if hook.line:
            with open(hook.path, "a") as file:
                file.write(hook.line + "\n")


def said(project, *command, env=None):
    done = project.run("git", *command, env=env, code=1)
    return done.stdout + done.stderr


def assert_both_guard(project, bob, edit):
    project.write({"README.md": "new\n"})
    assert "lint failed" in said(project, "commit", "-am", "A", env={"FAIL": "1"})
    project.git("commit", "-am", "A")
    project.git("rm", LOGIN)
    assert "claimed by alice" in said(project, "commit", "-m", "A")
    project.git("reset", "--hard")
    edit(bob, 1)
    assert "claimed by alice" in said(project, "merge", "--no-edit", "bob-work")
    project.git("merge", "--abort")
    project.git("push", "origin", "main")
    assert "claimed by alice" in said(project, "push", "origin", "bob-work")
    assert "would publish the ledger" in said(project, "push", "origin", "ensemble")


def test_husky(tools, project, origin, bob, edit):
    project.commit({".husky/pre-commit": '[ -z "$FAIL" ] || { echo lint failed; exit 1; }\n'})
    project.run("husky")
    assert "as the last step of .husky/pre-commit:" in project.ensemble("init").stdout
    assert project.git("status", "--short") == "" and finding(project).status == "warn"
    add_the_lines(project)
    project.run("husky")
    assert finding(project).status == "info"
    project.git("add", ".husky")
    assert_both_guard(project, bob, edit)
    # A new worktree has the scripts, but not what husky generates.
    assert "npx husky" in finding(project.worktree("carol")).message


def test_lefthook(tools, project, origin, bob, edit):
    lint = """{commands: {lint: {run: '[ -z "$FAIL" ] || { echo lint failed; exit 1; }'}}}"""
    project.commit({"lefthook.yml": f"pre-commit: {lint}\npre-push: {lint}\n"})
    project.run("lefthook", "install")
    assert finding(project).status == "warn"
    add_the_lines(project)
    assert finding(project).status == "pass"
    assert_both_guard(project, bob, edit)
    project.run("lefthook", "install")
    assert finding(project).status == "pass"


def test_doctor_notices_when_lefthook_takes_our_place(tools, project):
    project.ledger().install_hooks()
    project.write({"lefthook.yml": "pre-commit: {commands: {lint: {run: 'true'}}}\n"})
    project.run("lefthook", "install")
    assert finding(project).status == "warn" and "lefthook" in finding(project).message
    assert len(project.ledger().uninstall_hooks()) == 4


def test_the_hooks_that_we_ship_for_pre_commit(project, origin, bob, edit, tmp_path):
    copy = Project.create(tmp_path / "ensemble-git", files=None)
    for name in ("src", "hooks"):
        shutil.copytree(TOP / name, copy.path / name, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(TOP / name, copy.path)
    copy.git("add", ".")
    revision = copy.commit({"README.md": "A copy\n"})
    lint = """sh -c '[ -z "$FAIL" ] || { echo lint failed; exit 1; }'"""
    config = f"""\
default_install_hook_types: [pre-commit, pre-merge-commit, pre-push]
repos:
  - repo: {copy.path}
    rev: {revision}
    hooks: [{{id: ensemble-commit}}, {{id: ensemble-push}}]
  - repo: local
    hooks:
      - id: lint
        name: lint
        language: system
        entry: {lint}
"""
    project.commit({".pre-commit-config.yaml": config})
    env = OUTSIDE | {"PRE_COMMIT_HOME": f"{os.environ['HOME']}/.cache/pre-commit"}
    env["PATH"] = os.environ["PATH"]
    project.run("pre-commit", "install", "--install-hooks", env=env)
    assert_both_guard(project, bob, edit)
    assert [hook.state for hook in project.ledger().hooks()] == 2 * ["called"] + 2 * ["missing"]
