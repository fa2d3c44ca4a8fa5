import json
import os
import random
import shutil
from itertools import combinations

import pytest
from workbench import Project


def report(outlook):
    return {(p.first.name, p.second.name): (p.conflicts, p.overlaps) for p in outlook.pairs}


def test_conflicts_are_listed_apart_from_overlaps(project, alice, bob):
    project.commit({"long.txt": "".join(f"{n}\n" for n in range(20))})
    for checkout, line in ((alice, "0"), (bob, "19")):
        checkout.git("merge", "--quiet", "main")
        checkout.ledger().note("here")
        checkout.write({"long.txt": (checkout.path / "long.txt").read_text().replace(line, "x", 1)})
    assert project.ensemble("conflicts").stdout.splitlines()[1:] == [
        "  overlap   long.txt",
        "no conflicts among 2 worktrees and the base branch main",
    ]
    alice.write({"new\nfile": "alice\n", "README.md": "alice\n"})
    bob.write({"new\nfile": "bob\n"})
    project.commit({"README.md": "main\n"})
    assert project.ensemble("conflicts", code=1).stdout == (
        "alice (alice-work) and bob (bob-work)\n"
        "  conflict  new\\u000afile\n"
        "  overlap   long.txt\n"
        "alice (alice-work) and the base branch main\n"
        "  conflict  README.md\n"
        "2 pairs would conflict among 2 worktrees and the base branch main\n"
    )
    bounded = project.ensemble("conflicts", "--json", "--limit", "1", code=1)
    (pair,) = json.loads(bounded.stdout)["pairs"]
    assert [side["agents"] for side in pair["sides"]] == [["alice"], ["bob"]]
    assert "1 more pair not shown" in bounded.stderr


def test_nothing_in_the_repository_changes(project, alice, bob):
    project.git("config", "core.splitIndex", "true")
    alice.commit({"README.md": "alice\n"})
    bob.write({"README.md": "bob\n", "untracked": "new\n"})
    bob.git("add", "README.md")
    project.write({"src/app.py": "edited\n"})
    ledger = project.ledger()
    ledger.state()

    def contents():
        return {p: p.is_file() and p.read_bytes() for p in project.path.parent.rglob("*")}

    before = contents()
    assert report(ledger.conflicts()) == {("alice", "bob"): (("README.md",), ())}
    assert contents() == before


def test_unusual_worktrees(project, alice, bob):
    alice.git("sparse-checkout", "set", "--sparse-index", "docs")
    alice.git("switch", "--quiet", "--detach")
    alice.write({"docs/guide.md": "alice\n", ".gitignore": "*.log\n", "a.log": "alice\n"})
    bob.write({"docs/guide.md": "bob\n", "src/app.py": "bob\n", "a.log": "bob\n"})
    shutil.rmtree(project.worktree("gone").path)
    project.git("worktree", "add", "--quiet", "--no-checkout", "../empty")
    project.worktree("unborn").git("switch", "--quiet", "--orphan", "nothing")
    pages = project.worktree("pages")
    pages.git("switch", "--quiet", "--orphan", "site")
    pages.commit({"docs/guide.md": "site\n"})
    assert report(project.ledger().conflicts()) == {("alice", "bob"): (("docs/guide.md",), ())}
    assert project.warnings == ["pages (site) and the base branch main have no commit in common"]


def test_a_merge_that_is_resolved_but_not_committed(project, alice):
    alice.commit({"README.md": "alice\n"})
    project.commit({"README.md": "main\n"})
    alice.git("merge", "main", code=1)
    alice.write({"README.md": "both\n"})
    assert project.ledger().conflicts().pairs == ()


def test_sides_that_change_different_paths_may_still_conflict(project, alice, bob):
    carol = project.worktree("carol")
    alice.write({"thing": "a file\n"})
    bob.write({"thing/inside": "a directory\n", "docs/new.md": "new\n"})
    carol.git("mv", "docs", "manual")
    assert set(report(project.ledger().conflicts())) == {("alice", "bob"), ("bob", "carol")}


def test_sides_that_merged_each_other_in_different_ways(project, alice, bob):
    tips = [checkout.commit({"README.md": checkout.path.name}) for checkout in (alice, bob)]
    for checkout, other in zip((alice, bob), reversed(tips), strict=True):
        checkout.git("merge", "--quiet", "--no-edit", "--strategy=ours", other)
    assert report(project.ledger().conflicts()) == {("alice", "bob"): (("README.md",), ())}


def test_a_repository_with_no_commits(tmp_path):
    empty = Project.create(tmp_path / "a:b", files={})
    empty.ledger().init()
    assert empty.ledger().conflicts().clear
    empty.commit({"file": "one\n"})
    empty.worktree("other").write({"file": "two\n"})
    empty.write({"file": "three\n"})
    assert not empty.ledger().conflicts().clear


def edit(checkout, chance):
    files = sorted(checkout.path.glob("d*/*.txt"))
    path, new = chance.choice(files), checkout.path / f"d0/new{chance.randrange(3)}.txt"
    kind = chance.choice(["line"] * 5 + ["add", "delete", "rename", "move directory", "mode"])
    new.parent.mkdir(exist_ok=True)
    if kind == "line":
        rows = path.read_text().splitlines()
        rows[chance.randrange(len(rows))] = str(chance.random())
        path.write_text("\n".join(rows) + "\n")
    elif kind == "add":
        new.write_text(f"{chance.random()}\n")
    elif kind == "delete":
        path.unlink()
    elif kind == "rename":
        path.rename(new)
    elif kind == "mode":
        path.chmod(0o755)
    else:
        path.parent.rename(checkout.path / f"d{chance.randrange(10**6)}")


def commit_all(checkout):
    checkout.git("add", "--all")
    checkout.git("commit", "--quiet", "--allow-empty", "--message", "Work")


@pytest.mark.parametrize("seed", range(int(os.environ.get("FORECAST_SEEDS", 6))))
def test_the_forecast_agrees_with_git_merge(tmp_path, seed):
    chance = random.Random(seed)
    names = [f"d{n % 2}/{n}.txt" for n in range(8)]
    files = {name: "".join(f"{name} {row}\n" for row in range(12)) for name in names}
    project = Project.create(tmp_path / "project", files=files)
    project.ledger().init()
    checkouts = {}
    for name in "abc":
        checkouts[name] = checkout = project.worktree(name, branch=name)
        for step in (edit, edit, lambda c, _: commit_all(c), edit):
            step(checkout, chance)
        edit(project, chance)
        commit_all(project)
    outlook = project.ledger().conflicts()
    forecast = {
        (p.first.name, p.second.name): set(p.conflicts) for p in outlook.pairs if not p.clean
    }

    for checkout in checkouts.values():
        commit_all(checkout)
    merged = {}
    for ours, theirs in combinations([*checkouts, "main"], 2):
        checkout = checkouts[ours]
        start = checkout.git("rev-parse", "HEAD")
        if "CONFLICT" in checkout.git("merge", "--no-commit", "--no-ff", theirs, code=None):
            merged[ours, theirs] = set(
                checkout.git("diff", "--name-only", "--diff-filter=U").split()
            )
        checkout.git("reset", "--quiet", "--hard", start)
    assert forecast == merged
