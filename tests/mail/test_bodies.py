"""How a body is given, and what it may not hold."""

import pytest

from ensemble_git import errors


def test_bodies_from_words_and_stdin(alice):
    for arguments, stdin in (
        (["several", "words"], ""),
        (["- a list item"], ""),
        (["--force is broken"], ""),
        (["--", "--json"], ""),
        (["-"], "\ufefftwo\r\nlines\r\n"),
    ):
        assert alice.ensemble("note", *arguments, stdin=stdin).stdout == "noted\n"
    assert [note.body for note in alice.ledger().board().rows] == [
        *("several words", "- a list item", "--force is broken", "--json", "two\nlines")
    ]


def test_the_body_limit(alice):
    alice.ensemble("note", "-", stdin="é" * 32_768)
    assert "65,536 bytes" in alice.ensemble("note", "-", stdin="é" * 32_769, code=4).stderr
    assert "65,536 bytes" in alice.run("sh", "-c", "yes | ensemble note -", code=4).stderr
    assert "UTF-8" in alice.run("sh", "-c", r"printf '\377' | ensemble note -", code=4).stderr
    alice.ensemble("note", " ", code=4)


# Assembled here, so that no scanner takes this file for a leak.
SECRETS = [
    "-----BEGIN OPENSSH " + "PRIVATE KEY-----",
    "ghp" + "_" + "a1B2" * 9,
    "AKIA" + "Q7" * 8,
    "sk-" + "ant-api03-" + "x9_-" * 12,
    "xoxb" + "-1234567890-abcdefghij",
    "glpat" + "-" + "z" * 20,
    "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0." + "s" * 30,
    "https://deploy:" + "hunter2hunter2" + "@example.invalid/x",
]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_credential_is_refused_unwritten_and_unechoed(project, secret):
    ledger = project.ledger()
    request = ledger.send("sam", "x").id
    before = project.git("count-objects")
    for write in (
        ledger.note,
        lambda text: ledger.send("bob", text),
        lambda text: ledger.claim("src", reason=text),
        lambda text: ledger.done(request, body=text),
        lambda text: ledger.retire("sam", reason=text),
        lambda text: ledger.configure("# " + text.replace("\n", " ")),
    ):
        with pytest.raises(errors.InvalidInput, match="looks like") as refusal:
            write(f"use\n{secret} please")
        assert secret[-12:] not in refusal.value.message + refusal.value.hint
    assert project.git("count-objects") == before
    assert secret in ledger.note(secret, allow_secret=True).body


@pytest.mark.parametrize(
    "harmless",
    [
        "merged in 9ab41f7c27e9d370f3b185d1c0e241c07aa3f9c2",
        "run 123e4567-e89b-12d3-a456-426614174000",
        "see task-management-for-the-very-long-branch-name-of-ours",
        "postgres://postgres:postgres@localhost/test",
        "https://ci:${DEPLOY_TOKEN_NAME}@example.invalid",
        "-----BEGIN PUBLIC KEY-----",
    ],
)
def test_hashes_uuids_and_placeholders_pass(project, harmless):
    assert project.ledger().note(harmless).body == harmless
