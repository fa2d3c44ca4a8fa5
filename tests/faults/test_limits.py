"""Input past a limit is refused by name, with nothing written, by a process with little memory."""

import resource
import subprocess

import pytest

MEMORY = 512 * 1024**2
BODY = "x" * (64 * 1024)
LINE = "y" * 1024
PATHS = [f"file{number}" for number in range(1000)]

OVER_BODY = "is over the limit of 65,536 bytes"
OVER_LINE = "is over the limit of 1,024 bytes"
OVER_PATHS = "1,001 paths are over the limit of 1,000"
PAST = {
    "note": (["note", BODY + "x"], "note " + OVER_BODY),
    "bytes, not letters": (["note", "é" * (32 * 1024 + 1)], "note " + OVER_BODY),
    "words together": (["send", "bob", *[BODY[:9999]] * 7], "message " + OVER_BODY),
    "answer": (["done", "ID", BODY + "x"], OVER_BODY),
    "reason to retire": (["retire", "bob", "--reason", BODY + "x"], OVER_BODY),
    "reason to claim": (["claim", "src", "--reason", LINE + "y"], "reason " + OVER_LINE),
    "path": (["claim", LINE + "y"], "path " + OVER_LINE),
    "glob": (["claim", "**/a" * 20_000], "path is over the limit"),
    "resource": (["claim", "resource:" + LINE], "path " + OVER_LINE),
    "paths": (["claim", "src", *PATHS], OVER_PATHS),
    "paths handed over": (
        ["send", "bob", "x", *(f"--claim={p}" for p in ["a", *PATHS])],
        OVER_PATHS,
    ),
    "recipients": (["send", ",".join(["bob", *PATHS]), "x"], "1,000"),
    "name": (["join", "n" * 65], "1-64 letters"),
    "recipient's name": (["send", "n" * 65, "x"], "1-64 letters"),
    "acting name": (["note", "x", "--agent", BODY], "1-64 letters"),
    "reference": (["ping", "review", f"path:HEAD:{LINE}", "--to", "bob"], "reference " + OVER_LINE),
    "lease": (["claim", "src", "--ttl", "3651d"], "ten years"),
    "deadline": (["send", "bob", "x", "--due", "9" * 20 + "w"], "ten years"),
    "configuration": (
        ["config", "set", "unguarded", *(p + LINE[:70] for p in PATHS)],
        "configuration " + OVER_BODY,
    ),
    "unguarded path": (["config", "set", "unguarded", LINE + "y"], "path " + OVER_LINE),
}
ENDLESS = {
    "note -": "text on stdin " + OVER_BODY,
    "send bob -": "text on stdin " + OVER_BODY,
    "done ID -": "text on stdin " + OVER_BODY,
    "config edit -": "text on stdin " + OVER_BODY,
    "crew spawn scout --task -": "text on stdin " + OVER_BODY,
    "remote admit": "not what git gives",
    "hooks run pre-push origin url": "not what git gives",
    "hooks run reference-transaction prepared": "not what git gives",
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))


@pytest.fixture
def refusal(project):
    """Runs a command that has to be refused, and gives what it said. `ID` is an open request."""
    request = project.ledger("bob").send("sam", "work").id

    def stored():
        return project.git("for-each-ref"), project.git("count-objects")

    def refused(arguments, stdin=subprocess.DEVNULL):
        before = stored()
        words = [request if word == "ID" else word for word in arguments]
        with project.start(*words, stdin=stdin, preexec_fn=capped) as process:
            try:
                output, said = process.communicate(timeout=300)
            finally:
                process.kill()
        assert (process.returncode, output) in ((2, ""), (4, "")), said
        assert said.startswith("error: ") and "\nhint: " in said and len(said) < 500
        assert stored() == before
        return said

    return refused


@pytest.mark.parametrize("case", PAST)
def test_input_past_a_limit(refusal, case):
    arguments, limit = PAST[case]
    assert limit in refusal(arguments)


@pytest.mark.parametrize("command", ENDLESS)
def test_a_line_that_never_ends(refusal, command):
    with open("/dev/zero") as zeros:
        assert ENDLESS[command] in refusal(command.split(), zeros)


def test_endless_blank_lines_are_not_trimmed_to_fit(refusal):
    with subprocess.Popen(["sh", "-c", "echo text; exec yes ''"], stdout=subprocess.PIPE) as writer:
        assert OVER_BODY in refusal(["note", "-"], writer.stdout)


def test_yaml_aliases_are_not_expanded(refusal, tmp_path):
    levels = [f"&a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 40)]
    (tmp_path / "config.yaml").write_text(f"unguarded: [&a0 x, {', '.join(levels)}]")
    with open(tmp_path / "config.yaml") as source:
        assert "no nested values" in refusal(["config", "edit", "-"], source)


def test_yaml_aliases_do_not_swell_the_ledger(project):
    source = f"unguarded: [&a {LINE}{', *a' * 2000}]"
    assert project.ledger().configure(source).unguarded == (LINE,)


def test_input_at_the_limit_is_taken(project):
    assert project.json("note", "-", stdin=f"\ufeff{BODY}\r\n")["body"] == BODY
    ledger = project.ledger("n" * 64)
    claimed = ledger.claim(LINE, *PATHS[1:], reason=LINE, ttl="3650d")
    assert len(claimed.claims) == 1000
    assert len(ledger.send(["bob", "ann"] * 500, "x").copies) == 2
