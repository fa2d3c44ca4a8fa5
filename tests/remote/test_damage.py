"""A remote branch that was moved by hand is reported, not followed, and can be restored."""

import json
import shutil
from pathlib import Path

import pytest

from ensemble_git.errors import Damaged

HOOK = Path(__file__).parents[2] / "hooks" / "pre-receive"


def next_message(clone, old="", new=""):
    """The tip's own message, as the next event's."""
    position = clone.ledger(offline=True).tip().position
    message = clone.git("log", "-1", "--format=%B", "ensemble") + "\n"
    return message.replace(f"Position: {position}", f"Position: {position + 1}").replace(old, new)


def repair(clone, resume, *skipped):
    """A repair that would be valid, if what it skips were not."""
    resume, *skipped = clone.git("rev-parse", resume, *skipped).split()
    step = json.dumps({"resume": resume, "skipped": skipped})
    return clone.git("log", "-1", "--format=%B", "ensemble").replace(
        "Ensemble-", f"Repair: {step}\nEnsemble-"
    )


def pulled(clone):
    """A commit by hand on an old tip, and then `git pull`."""
    edit = clone.forge("100644 blob {}\textra", parent="ensemble~1")
    return clone.git("commit-tree", "ensemble^{tree}", "-p", edit, "-p", "ensemble", stdin="Merge")


FAULTS = {
    "deleted": lambda clone: "",
    "rewound": lambda clone: "ensemble~1",
    "edited": lambda clone: clone.forge("100644 blob {}\textra"),
    "rewound and edited": lambda clone: clone.forge("100644 blob {}\textra", parent="ensemble~1"),
    "repair of nothing": lambda clone: clone.forge("", repair(clone, "ensemble~1", "ensemble")),
    "pulled": pulled,
    "link": lambda clone: clone.forge("120000 blob {}\tboard", next_message(clone)),
    "odd path": lambda clone: clone.forge("100644 blob {}\t..", next_message(clone)),
    "malformed": lambda clone: clone.forge("", next_message(clone, '"src/"', '"../../x"')),
    "repair from nowhere": lambda clone: clone.forge("", repair(clone, "1" * 40)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_it_is_reported_and_restored(host, ann, ben, fault):
    ann.ledger().claim("src/")
    good = ben.fresh().tip()
    ann.plant(FAULTS[fault](ann))
    planted = host.tip

    with pytest.raises(Damaged, match="on origin") as caught:
        ben.ledger().claim("docs/")
    assert "doctor --fix" in caught.value.hint
    assert ben.ledger().tip() == good
    assert "doctor --fix" in ben.warnings[-1]
    ben.ledger().send("ann", "kept")
    assert host.tip == planted
    assert [failure.partition(":")[0] for failure in ben.failures()] == ["remote"]

    assert ben.failures(fix=True) == []
    if planted:
        host.repository.git("merge-base", "--is-ancestor", planted, "ensemble")
    assert ann.bodies() == ["kept"]
    assert ann.holders() == {"src/": "ann"}
    assert ann.failures() == []
    assert not [path for path in ben.git_dir.rglob("*") if path.is_symlink()]
    assert not list(ben.path.parent.rglob("outside"))


def test_clones_that_saw_more_or_less_of_a_rewound_branch_converge(host, ann, ben):
    cat = host.member("cat")
    fork = host.tip
    ann.ledger().claim("src/")
    ben.fresh()
    ann.ledger().send("cat", "written before the rewind")
    ann.plant(fork)
    cat.ledger().claim("src/")

    assert ann.failures(fix=True) == []
    assert ben.holders() == ann.holders() == {"src/": "cat"}
    assert cat.bodies() == ["written before the rewind"]
    assert "gave way" in ann.bodies()[0]


def test_a_fresh_clone_can_restore_it_too(host, ann):
    ann.ledger().claim("src/")
    ann.plant(ann.forge("120000 blob {}\tlink"))
    clone = host.clone("ben")
    with pytest.raises(Damaged):
        clone.ledger().at_remote("origin")
    clone.ledger().init()
    assert "made by hand" in clone.warnings[0]
    assert clone.failures(fix=True) == []
    assert ann.holders() == {"src/": "ann"}


def test_a_local_commit_by_hand_never_reaches_the_remote(host, ann):
    good = host.tip
    ann.git("update-ref", "refs/heads/ensemble", ann.forge("100644 blob {}\textra"))
    with pytest.raises(Damaged):
        ann.ledger().note("no")
    assert ann.failures(fix=True) == []
    assert ann.tip == host.tip == good


def test_the_servers_hook_admits_only_fast_forwards_of_events(host):
    shutil.copy(HOOK, host.repository.path / "hooks")
    ann, ben = host.clone("ann"), host.clone("ben")
    assert "not one" in ann.plant("main", code=1).stderr
    ben.ledger().init()
    ann.ledger().init(remote="origin")
    ben.ledger().share("origin")
    ann.ledger("ann").claim("src/")
    good = host.tip
    for fault, make in FAULTS.items():
        refusal = ann.plant(make(ann), code=1).stderr
        assert "takes only fast-forwards made of ledger events" in refusal, fault
    assert host.tip == good


def test_the_servers_hook_needs_ensemble_only_for_the_ledger(host, ann):
    host.hook("pre-receive", f"ENSEMBLE=/nonexistent exec {HOOK}")
    ann.commit({"new.py": ""})
    ann.git("push", "--quiet", "origin", "main")
    ann.ensemble("note", "hello", code=7)


def test_the_servers_hook_admits_the_repair_of_earlier_damage(host, ann):
    ann.plant(ann.forge("100644 blob {}\textra"))
    shutil.copy(HOOK, host.repository.path / "hooks")
    assert ann.failures(fix=True) == []
