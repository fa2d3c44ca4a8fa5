from pathlib import Path

import pytest
from importing.folders import Folder

from ensemble_git.errors import Conflict


def held(project):
    return {claim.path: claim.holder for claim in project.ledger().claims().rows}


def test_old_claims_get_a_whole_lease_from_the_import(project, alice, folder, bring, clock):
    folder.claim("claude", "src/app.py")
    taken = folder.claim("codex", "src/app.py")
    folder.claim("pi", "docs")
    folder.claim("pi", "README.md")
    folder.release("codex", "README.md", force=True)

    assert bring().problems == []

    assert held(project) == {"docs/": "pi", "src/app.py": "codex"}
    claim = project.ledger().claims().rows[1]
    assert (claim.since, claim.previous_holder) == (taken, "claude")
    clock.advance(23 * 3600)
    with pytest.raises(Conflict):
        alice.ledger(clock=clock).claim("docs/guide.md")
    clock.advance(2 * 3600)
    alice.ledger(clock=clock).claim("docs/guide.md")


@pytest.mark.parametrize("place", ["project", "elsewhere"])
def test_paths_follow_a_folder_that_was_moved(project, bring, place):
    moved = Folder(project.path.parent / place / "old-ledger", Path("/gone/shop"))
    moved.claim("pi", "src/auth")
    moved.claim("pi", "/gone/other/a.py")

    (problem,) = bring(moved).problems

    assert "/gone/other/a.py is not held: it is not a path in this repository" in problem.what
    assert held(project) == {"src/auth/": "pi"}


def test_the_old_root_can_be_given(project, folder, bring):
    folder.claim("pi", "/gone/shop/docs")

    bring(old_root="/gone/shop")

    assert held(project) == {"docs/": "pi"}


def test_a_folder_above_several_repositories(project, alice, bring):
    above = Folder(project.path.parent / ".pi-ensemble", project.path.parent)
    for path in ("project/docs", "alice/src/app.py", "other/docs"):
        above.claim("pi", path)
    above.claim("alice", "alice")

    assert len(bring(above).problems) == 1
    assert held(project) == {"docs/": "pi", "src/app.py": "pi", "worktree:alice": "alice"}


def test_of_overlapping_claims_the_first_is_held(project, alice, folder, bring):
    alice.ledger().claim("README.md")
    folder.claim("pi", "README.md")
    folder.claim("pi", "src")
    folder.claim("codex", "src/app.py")
    folder.claim("pi", "docs")
    folder.claim("codex", "docs/guide.md")
    folder.release("pi", "docs")

    problems = [what for _, what in bring().problems]

    assert held(project) == {"README.md": "alice", "docs/guide.md": "codex", "src/": "pi"}
    assert problems == [
        "pi's claim on README.md is not held: alice holds README.md",
        "codex's claim on src/app.py is not held: pi holds src/",
    ]
    folder.release("codex", "docs/guide.md")
    bring()
    assert "docs/guide.md" not in held(project)


def test_the_claims_file_outranks_the_log(project, folder, bring):
    folder.claim("pi", "docs", listed=False)
    folder.claim("codex", "src", logged=False)

    assert "is not in worktrees.json" in bring().problems[0].what
    assert held(project) == {"src/": "codex"}


def test_the_log_stands_in_for_a_broken_claims_file(project, folder, bring):
    folder.claim("pi", "docs")
    (folder.path / "worktrees.json").write_text('{"/half')

    assert bring().problems[0].where == "worktrees.json"
    assert held(project) == {"docs/": "pi"}


def test_a_claim_that_was_released_since_does_not_come_back(project, folder, bring):
    folder.claim("pi", "docs")
    folder.claim("codex", "src", logged=False)
    bring()
    project.ledger().retire("pi", "codex")

    assert bring().added == {}
    assert held(project) == {}
