"""The ledger packs its own objects, and only its own."""

import contextlib
import os
import subprocess
import threading

import pytest

from ensemble_git.store import database, refs, upkeep


def counts(project):
    rows = (line.split(": ") for line in project.git("count-objects", "-v").splitlines())
    return {name: int(value) for name, value in rows}


@pytest.fixture(autouse=True)
def pack_often(monkeypatch):
    monkeypatch.setattr(upkeep, "INTERVAL", 8)


def test_objects_and_packs_stay_few_and_the_projects_stay_put(project):
    project.git("repack", "-qd")
    project.commit({"loose.txt": "loose"})
    dangling = project.git("hash-object", "-w", "--stdin", stdin="unreachable")
    objects = project.git_dir / "objects"
    theirs = [*objects.glob("pack/pack-*"), objects / dangling[:2] / dangling[2:]]
    head = project.git("rev-parse", "HEAD")
    theirs.append(objects / head[:2] / head[2:])
    ledger = project.ledger()
    for number in range(130):
        ledger.send("bob", f"message {number}")
    assert counts(project)["count"] < 100
    assert 2 <= counts(project)["packs"] <= 8
    assert all(path.exists() for path in theirs)
    project.git("fsck", "--strict")


def test_packs_in_a_multi_pack_index_are_kept(project):
    ledger = project.ledger()
    for number in range(90):
        ledger.note(f"note {number}")
        if number == 30:
            project.git("multi-pack-index", "write")
    project.git("multi-pack-index", "verify")


def test_writing_beside_gc(project):
    stop, failures = threading.Event(), []

    def collect():
        while not stop.is_set():
            done = subprocess.run(["git", "gc", "-q"], cwd=project.path, capture_output=True)
            failures.extend([done.stderr] * done.returncode)

    collector = threading.Thread(target=collect)
    collector.start()
    try:
        ledger = project.ledger()
        for number in range(200):
            ledger.note(f"note {number}")
    finally:
        stop.set()
        collector.join()
    assert failures == []
    assert len(project.log()) == 201
    project.git("fsck", "--strict")


def test_small_packs_stay_few_and_are_packed_with_the_loose_objects(project, monkeypatch):
    monkeypatch.setattr(upkeep, "INTERVAL", 80)
    ledger, seen, most = project.ledger(), [], 0
    for number in range(25):
        # For 14 of them, another process is busy packing.
        busy = ledger.store.hold("packing-lock", 0) if 10 <= number < 24 else contextlib.ExitStack()
        with busy, ledger.batch():
            for part in range(5):
                ledger.note(f"note {number}.{part}")
        seen.append(len(list(project.git_dir.glob("objects/pack/ensemble-small-*.idx"))))
        most = max(most, counts(project)["packs"])
    assert 10 <= most <= 14 and counts(project)["packs"] <= 4
    assert seen[:10] == [*range(1, 9), 0, 1] and (max(seen), seen[-1]) == (12, 0)
    assert counts(project)["garbage"] == 0
    for index in project.git_dir.glob("objects/pack/*.idx"):
        project.git("verify-pack", index)
    assert len(project.log()) == 126 and project.json("doctor", "--full")["ok"]


def test_a_process_that_lives_long_lets_go_of_merged_packs(project, monkeypatch):
    monkeypatch.setattr(database, "_REOPEN_AFTER", 0)
    reader, writer = project.ledger(), project.ledger()
    before = len(os.listdir("/dev/fd"))
    for number in range(200):
        writer.note(f"note {number}")
        reader.audit(limit=12)
    assert len(os.listdir("/dev/fd")) - before <= 2 * counts(project)["packs"] + 4


@pytest.mark.parametrize("notes", [1, 6, 150], ids=["loose", "small pack", "pack"])
def test_a_repack_just_before_the_ref_moves_takes_nothing(project, monkeypatch, notes):
    ledger, finish = project.ledger(), refs.Move.finish

    def repack_first(*arguments, **options):
        project.git("repack", "-adq")
        return finish(*arguments, **options)

    monkeypatch.setattr(refs.Move, "finish", repack_first)
    with ledger.batch():
        for number in range(notes):
            ledger.note(f"note {number}")
    project.git("fsck", "--strict")
    assert len(project.log()) == 1 + notes and not list(project.git_dir.rglob("*.keep"))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_killed_writers_pack_is_freed_and_one_that_the_user_keeps_is_not(project):
    ledger = project.ledger()

    def write(count):
        with ledger.batch():
            for number in range(count):
                ledger.note(f"note {number}")

    write(6)
    (index,) = project.git_dir.glob("objects/pack/*.idx")
    index.with_suffix(".keep").write_text("mine")
    if not (child := os.fork()):
        refs.Move.finish = lambda *_: os._exit(0)
        write(6)
    os.waitpid(child, 0)
    assert len(list(project.git_dir.rglob("*.keep"))) == 2
    write(8)
    assert list(project.git_dir.rglob("*.keep")) == [index.with_suffix(".keep")] and index.exists()
    assert counts(project)["packs"] == 2
