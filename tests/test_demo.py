import json
from pathlib import Path

from workbench import Project


def test_the_story_is_true_whatever_the_users_settings(tmp_path):
    home = Path.home()
    (home / ".gitconfig").write_text("[commit]\ngpgsign = true\n[gpg]\nprogram = false\n")
    (home / ".config/git").mkdir(parents=True)
    (home / ".config/git/ignore").write_text("*.py\n")
    hostile = {
        "ENSEMBLE_AGENT": "mallory",
        "ENSEMBLE_ROOT": "/nowhere",
        "CLAUDECODE": "1",
        "GIT_DIR": "/nowhere",
        "GIT_DEFAULT_HASH": "sha256",
    }
    done = Project(tmp_path).ensemble("demo", "--dir", "a b", "--json", env=hostile)

    told = json.loads(done.stdout)
    assert told["directory"] == str(tmp_path.resolve() / "a b")
    checks = [step for step in told["steps"] if step["command"] == "ensemble check --staged"]
    assert [step["exit"] for step in checks] == [1, 0]
    project = Project(told["root"])
    assert "alice claims src/auth/: rework token refresh" in project.log()
    assert project.log()[-1] in told["steps"][-1]["output"]
    assert project.ledger().claims().rows[0].holder == "carol"
    assert len(Project(told["worktrees"]["bob"]).ledger().inbox().messages) == 1


def test_a_directory_in_use_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    here = Project(tmp_path)

    assert "is not empty" in here.ensemble("demo", "--dir", ".", code=4).stderr
    assert "hint:" in here.ensemble("demo", "--dir", "mine.txt", code=4).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
