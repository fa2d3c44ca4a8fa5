"""Living with the hooks that a repository has."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

NAMES = ["pre-commit", "pre-merge-commit", "pre-push", "reference-transaction"]
LOGIN = "src/auth/login.py"


def script(path, body, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(mode)


def files(directory):
    return {
        path.name: (
            path.lstat().st_mode,
            path.readlink() if path.is_symlink() else path.read_bytes(),
        )
        for path in directory.iterdir()
    }


def states(checkout):
    return {hook.name: hook.state for hook in checkout.ledger().hooks()}


def finding(checkout, **options):
    return next(f for f in checkout.ledger().doctor(**options) if f.name == "git-hooks")


def test_init_installs_the_hooks_and_says_so_unless_told_not_to(unstarted):
    assert unstarted.json("init", "--no-hooks")["hooks"] == []
    assert set(states(unstarted).values()) == {"missing"}
    assert finding(unstarted, fix=True).status == "info"
    assert f"git hooks in place: {', '.join(NAMES)}" in unstarted.ensemble("init").stdout
    assert [hook["state"] for hook in unstarted.json("hooks", "status")["hooks"]] == 4 * [
        "installed"
    ]
    assert unstarted.json("hooks") == unstarted.json("hooks", "status")
    assert finding(unstarted).status == "pass"


def test_earlier_hooks_still_run_with_their_input_and_can_fail(project, origin, bob, tmp_path):
    hooks = project.git_dir / "hooks"
    script(hooks / "pre-commit", '. "$(dirname "$0")/lint.sh"')
    script(hooks / "lint.sh", '[ -z "$FAIL" ] || { echo lint failed; exit 3; }')
    script(hooks / "pre-push", f'echo "$1 $(cat)" > {tmp_path}/push; exit 1')
    script(hooks / "reference-transaction", f'echo "$1 $(cat)" >> {tmp_path}/refs')
    project.ledger().install_hooks()
    bob.write({"README.md": "new\n"})
    assert "lint failed" in bob.run("git", "commit", "-am", "A", env={"FAIL": "1"}, code=1).stderr
    tip = bob.commit({"README.md": "new\n"})
    assert "committed" in (tmp_path / "refs").read_text() and tip in (tmp_path / "refs").read_text()
    bob.git("push", "origin", "bob-work", code=1)
    assert (tmp_path / "push").read_text().startswith(f"origin refs/heads/bob-work {tip} ")


def test_what_an_earlier_hook_stages_is_checked(project, held, bob):
    script(project.git_dir / "hooks/pre-commit", f"echo formatted > {LOGIN}; git add {LOGIN}")
    project.ledger().install_hooks()
    assert LOGIN in bob.run("git", "commit", "--allow-empty", "-m", "A", code=1).stderr


def test_uninstalling_restores_the_files_as_they_were(project):
    hooks = project.git_dir / "hooks"
    script(project.path / "tools/lint", "exit 0")
    (hooks / "pre-commit").symlink_to("../../tools/lint")
    script(hooks / "pre-push", "exit 1", mode=0o640)
    (hooks / "pre-merge-commit").symlink_to("nowhere")
    before, lint = files(hooks), files(project.path / "tools")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: project.ledger().install_hooks(), range(4)))
    assert set(states(project).values()) == {"installed"}
    assert len(project.json("hooks", "uninstall")["removed"]) == 4
    assert (files(hooks), files(project.path / "tools")) == (before, lint)


@pytest.mark.parametrize("way", ["tracked", "linked", "global", "by name"])
def test_where_chaining_is_not_safe_the_printed_lines_work(project, origin, bob, tmp_path, way):
    hooks = {"global": tmp_path / "hooks", "by name": project.git_dir / "hooks"}.get(
        way, project.path / ".githooks"
    )
    for name in NAMES:
        script(hooks / name, 'case "$(basename "$0")" in *.*) exit 1 ;; esac')
    with open(hooks / "pre-push", "a") as file:
        file.write(f"cat > {tmp_path}/pushed\n")
    if way == "linked":
        (project.git_dir / "hooks").rename(tmp_path / "samples")
        (project.git_dir / "hooks").symlink_to("../.githooks")
    elif way != "by name":
        scope = ("--global", hooks) if way == "global" else ("--local", ".githooks")
        project.git("config", scope[0], "core.hooksPath", scope[1])
    before = files(hooks)
    found = project.ledger().install_hooks()
    assert files(hooks) == before
    assert [hook.state for hook in found] == 4 * ["manual"] and finding(project).status == "warn"
    for hook in found:
        file = hooks / hook.name
        file.write_text(file.read_text().replace("\n", f"\n{hook.line}\n", 1))
    assert finding(project).status == "pass"
    if way == "tracked":
        assert "is the ledger" in project.run("git", "branch", "-D", "ensemble", code=None).stderr
        assert "would publish" in project.run("git", "push", "--all", code=1).stderr
        project.git("push", "origin", "bob-work")
        assert (tmp_path / "pushed").read_text().startswith("refs/heads/bob-work ")
        project.write({LOGIN: "new\n"})
        assert LOGIN in project.run("git", "commit", "-am", "A", code=1).stderr
        project.git("commit", "-am", "A", env={"PATH": os.environ["PATH"].partition(":")[2]})


def test_doctor_knows_when_git_has_stopped_running_ours(project):
    hooks = project.git_dir / "hooks"
    project.ledger().install_hooks()
    (hooks / "pre-push").chmod(0o644)
    script(hooks / "pre-commit", "exit 0")
    assert "pre-commit, pre-push" in finding(project).message
    assert finding(project, fix=True).fixed and finding(project).status == "pass"

    script(hooks / "pre-commit", "exit 2")
    assert project.ledger().install_hooks()[0].state == "manual"
    assert (hooks / "pre-commit.before-ensemble").read_text().endswith("exit 0\n")

    project.git("config", "core.hooksPath", "/dev/null")
    assert (
        finding(project).status == "warn" and "switches all hooks off" in finding(project).message
    )
    assert len(project.ledger().uninstall_hooks()) == 3


def test_a_hook_from_another_installation_is_replaced(project):
    project.ledger().install_hooks()
    hook = project.git_dir / "hooks/pre-commit"
    current = hook.read_text()
    hook.write_text(current.replace("\nensemble=", "\nensemble=/nowhere"))
    assert states(project)["pre-commit"] == "outdated" and finding(project).status == "warn"
    project.ledger().install_hooks()
    assert hook.read_text() == current


@pytest.mark.parametrize("ours_first", [True, False])
def test_the_pre_commit_framework_and_ours_both_run(project, held, ours_first):
    rule = "{id: no-todo, name: no-todo, language: fail, entry: no-todo failed, files: TODO}"
    project.commit({".pre-commit-config.yaml": f"repos: [{{repo: local, hooks: [{rule}]}}]\n"})
    steps = [project.ledger().install_hooks, lambda: project.run("pre-commit", "install")]
    for step in steps if ours_first else steps[::-1]:
        step()
    assert set(states(project).values()) == {"installed"}
    project.write({LOGIN: "new\n", "TODO": ""})
    project.git("add", ".")
    said = project.run("git", "commit", "-m", "A", code=1).stderr
    assert "claimed by alice" in said and "no-todo failed" in said
    project.ledger().uninstall_hooks()
    project.git("commit", "-m", "A", "--only", LOGIN)
    assert "generated by pre-commit" in (project.git_dir / "hooks/pre-commit").read_text()


def test_a_hooks_path_that_linked_worktrees_cannot_follow_is_reported(project, alice):
    project.git("config", "core.hooksPath", ".git/hooks")
    assert "linked worktrees run no hooks" in project.ensemble("hooks", "install").stdout
    for checkout in (project, alice):
        [check] = [c for c in checkout.json("doctor")["checks"] if c["name"] == "git-hooks"]
        assert (check["status"], "is relative" in check["message"]) == ("warn", True)
    assert not any(hook.runs for hook in alice.ledger().hooks())
    alice.run("sh", "-c", check["hint"].split("`")[1])
    assert all(hook.runs for hook in alice.ledger().hooks())
