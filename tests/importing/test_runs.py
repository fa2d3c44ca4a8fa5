import json
import random
import sys

import pytest
from workbench import Project

from ensemble_git.errors import InvalidInput, LedgerUnavailable
from ensemble_git.importer import run


def test_an_interrupted_import_goes_on_where_it_stopped(project, folder, bring, monkeypatch):
    monkeypatch.setattr(run, "CHUNK", 4)
    for number in range(9):
        folder.note("pi", f"note {number % 2}")

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        project.ledger().import_folder(folder.path, progress=interrupt)
    result = bring()

    assert (result.present, result.added) == (4, {"note": 6})
    assert len(project.ledger().board().rows) == 9


def test_two_imports_at_once_add_each_event_once(project, folder):
    for number in range(300):
        folder.note("pi", f"note {number}")

    racers = [project.start("import", ".pi-ensemble", "--json") for _ in range(3)]

    assert sum(json.loads(racer.communicate()[0])["imported"] for racer in racers) == 301
    assert project.ledger().state().board.count() == 300


@pytest.mark.parametrize("seed", range(4))
def test_a_growing_folder_ends_as_its_files_say(project, folder, bring, seed):
    chance, inboxes = random.Random(seed), {name: {} for name in ("a", "b", "c")}
    for number in range(80):
        agent, other = chance.sample(sorted(inboxes), 2)
        path, roll = f"file{chance.randrange(4)}.py", chance.random()
        if roll < 0.4:
            inboxes[other][folder.send(agent, other, f"text {number}")] = "unread"
        elif roll < 0.65:
            folder.read(agent, clear=roll < 0.5)
            inboxes[agent] = {} if roll < 0.5 else dict.fromkeys(inboxes[agent], "read")
        elif roll < 0.8:
            folder.claim(agent, path)
        elif roll < 0.9 and str(folder.root / path) in folder.claims:
            folder.release(agent, path)
        elif roll > 0.95 and inboxes[agent]:
            folder.retire(agent)
            inboxes[agent] = {}
        if number % 20 == 19:
            assert bring().problems == []

    for agent, inbox in inboxes.items():
        ledger = project.ledger(agent)
        unread = [message for message, state in inbox.items() if state == "unread"]
        assert [m.id for m in ledger.inbox().messages] == list(inbox)
        assert [m.id for m in ledger.inbox(unread_only=True).messages] == unread
    held = {str(folder.root / claim.path): claim.holder for claim in ledger.claims().rows}
    assert held == {path: claim["agent"] for path, claim in folder.claims.items()}


def test_bad_lines_are_reported_by_number_and_the_rest_comes_in(project, folder, bring):
    good = {"ts": folder.tick(), "action": "send", "from": "a", "to": "b", "type": "note"}
    changes = [
        {"ts": "yesterday"},
        {"ts": "0001-01-01T00:00:00Z"},
        {"action": ["send"]},
        {"action": "dance"},
        {"from": "../a"},
        {"to": None},
        {"type": "shout"},
        {"body": {"a": 1}},
        {"messageId": "clm_12345678"},
        {"action": "done", "messageId": "msg_unknown1"},
    ]
    lines = ['{"ts": "torn', "[]", "[" * 100_000, "\0\0"]
    lines += [json.dumps(good | {"body": "x"} | change) for change in changes]
    folder.append("audit.jsonl", "\n".join(lines) + "\n\n")
    folder.note("pi", "still here")

    result = bring()

    assert [where for where, _ in result.problems] == [f"audit.jsonl:{n}" for n in range(2, 16)]
    assert result.added == {"join": 1, "note": 1}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("audit.jsonl", '{"action": "status"}\n'.encode("utf-16"), "UTF-8"),
        ("blackboard.md", "## — é".encode("cp1252"), "is not UTF-8"),
        ("config.yaml", b"version: 2\n", "protocol version 2"),
    ],
)
def test_a_file_that_cannot_be_read_stops_it_before_any_write(
    project, folder, name, content, cause
):
    (folder.path / name).write_bytes(content)

    with pytest.raises(InvalidInput, match=cause):
        project.ledger().import_folder(folder.path)
    assert len(project.log()) == 1


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_files_as_an_editor_saves_them(project, folder, bring, line_end):
    folder.note("pi", "café\nsecond line")
    folder.send("pi", "bob", "über")
    folder.claim("bob", "src")
    folder.claims[str(folder.root / "src")]["agent"] = "Bob"
    folder.save_claims()
    for path, content in folder.contents().items():
        path.write_text(content.decode() + "\n\n", "utf-8-sig", newline=line_end)

    result = bring()

    assert (result.added, result.problems) == ({"join": 1, "note": 1, "send": 1, "claim": 1}, [])


@pytest.mark.skipif(sys.platform == "darwin", reason="paths are always UTF-8 there")
def test_a_locale_that_cannot_spell_a_path_is_named(project, folder):
    folder.claim("pi", "é.py")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    assert "LC_ALL=C.UTF-8" in project.ensemble("import", ".", env=ascii_only, code=4).stderr


def test_a_shallow_clone_is_refused(project, folder, bring, tmp_path):
    bring()
    project.git("clone", "-q", "--depth=1", "-b", "ensemble", project.path.as_uri(), "../shallow")

    Project(tmp_path / "shallow").git("remote", "remove", "origin")
    with pytest.raises(LedgerUnavailable, match="lacks the ledger's past"):
        Project(tmp_path / "shallow").ledger().import_folder(folder.path)


def test_the_command(project, folder):
    folder.note("pi", "Use UTC")
    folder.append("audit.jsonl", "torn\n" * 3)

    assert project.json("import", "..", "--dry-run", cwd="src")["imported"] == 2
    done = project.ensemble("import", ".pi-ensemble", "--limit", "1")

    assert done.stdout == (
        f"imported 2 events from {folder.path}\n"
        "  join: 1, note: 1\n"
        "not carried over as it was:\n"
        "  audit.jsonl:3: skipped: the line is not a JSON object\n"
    )
    assert "2 more problems not shown" in done.stderr
    assert "not a pi-ensemble folder" in project.ensemble("import", "src", code=4).stderr


def test_a_shared_ledger_imports_once_and_only_within_reach(project, folder, bring, tmp_path):
    origin = project.add_origin()
    project.ensemble("init", "--remote", "origin")
    folder.claim("pi", "docs")
    bring()
    assert "pi claims docs/" in origin.log()

    folder.claim("pi", "src")
    origin.path.rename(tmp_path / "away.git")

    assert "cannot be decided without it" in project.ensemble("import", ".", code=7).stderr
    assert len(project.ledger().claims().rows) == 1
