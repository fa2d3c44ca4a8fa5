"""A repository's configuration reads as git reads it."""

import random

import pytest

from ensemble_git import gitconfig

HEADERS = ("[core]", "[Remote]", '[remote "Or.ig in"]', '[a "é]"]', '[a ""]', "[a.B]", "[a] k = v")
KEYS = ("url", "Fetch-2", "2x", "a.b", "# url", "; url", "")
VALUES = ("", "x", "a  b", "a\tb", "x ; y", "x#y", '"q"', "a\\", "é", "a=b", "[x]", "\xa0", "x\r")


def test_whatever_is_taken_for_plain_has_the_values_that_git_finds(unstarted):
    rng, file, plain = random.Random(1), unstarted.path / "sample", 0
    for _ in range(3000):
        lines = [
            rng.choice(HEADERS)
            if rng.random() < (0.2 if number else 0.9)
            else rng.choice(KEYS) + rng.choice(("=", " = ", "\t=", "")) + rng.choice(VALUES)
            for number in range(rng.randrange(2, 5))
        ]
        ends = ("\n", "\r\n", " \n", "\n\n")
        text = "".join(rng.choice(("", "\t", "  ")) + line + rng.choice(ends) for line in lines)
        if found := gitconfig._if_plain(text):
            plain += 1
            file.write_text(text, newline="")
            listed = unstarted.run("git", "config", "--file", file, "--list", "-z").stdout
            assert found == dict(entry.split("\n", 1) for entry in listed.split("\0")[:-1]), text
    assert plain > 40


@pytest.mark.parametrize(
    "lines",
    [
        "[ensemble]\n\tremote = shared\n",
        "[EnSemBle]\r\n\tREMOTE = shared\r\n",
        "[core] [ensemble] remote = shared\n",
        "[Include]\n\tpath = more\n",
        '[includeIf "gitdir:project/"]\n\tpath = more\n',
        '[includeIf "gitdir:other/"]\n\tpath = more\n',
        '[includeIf "onbranch:main"]\n\tpath = more\n',
        "[user]\n\tname = Jos\udce9\n[ensemble]\n\tremote = shared\n",
        '[ensemble "other"]\n\tremote = shared\n',
        '[branch "ensemble"]\n\tremote = shared\n',
        "# [ensemble]\n# remote = shared\n",
        "",
    ],
)
def test_a_setting_is_what_git_says(unstarted, lines):
    common = unstarted.git_dir
    (common / "more").write_text("[ensemble]\n\tremote = included\n")
    with open(common / "config", "a", newline="", errors="surrogateescape") as file:
        file.write(lines)
    expected = unstarted.git("config", "ensemble.remote", code=None)
    assert gitconfig.settings(str(common)).get("ensemble.remote", "") == expected


def test_a_change_to_an_included_file_is_noticed(unstarted):
    common = unstarted.git_dir
    unstarted.git("config", "include.path", "more")
    for name in ("first", "second"):
        unstarted.git("config", "--file", common / "more", "ensemble.remote", name)
        assert gitconfig.settings(str(common))["ensemble.remote"] == name


@pytest.mark.parametrize("lines", ["ensemble]\n", "[ensembl\n", "<<<<<<< HEAD\n"])
def test_a_config_that_git_refuses_is_never_taken_for_one_without_a_remote(project, lines):
    ref = project.git_dir / "refs/heads/ensemble"
    tip = ref.read_text()
    with open(project.git_dir / "config", "a") as file:
        file.write(lines + "\tremote = origin\n")
    project.git("config", "ensemble.remote", code=128)
    for command in ("check", "claim"):
        assert "mend that file" in project.ensemble(command, "src", code=6).stderr
    assert ref.read_text() == tip


@pytest.mark.parametrize("is_there", [False, True])
@pytest.mark.parametrize("key", ["include.path", "includeIf.gitdir:project/.path"])
def test_an_included_file_that_says_nothing_yet_is_watched(project, key, is_there):
    more = project.git_dir / "more"
    if is_there:
        more.touch()
    project.git("config", key, "more")
    ledger = project.ledger()
    ledger.send("bob", "hello")
    project.ensemble("pending", "--agent", "bob")
    project.git("config", "--file", more, "ensemble.ref", "refs/heads/other")
    assert gitconfig.settings(str(project.git_dir))["ensemble.ref"] == "refs/heads/other"
    project.ensemble("pending", "--agent", "bob", code=6)


def test_the_variable_for_another_config_file_is_ignored(project):
    project.git("config", "include.path", "more")
    project.ensemble("note", "hello", env={"GIT_CONFIG": "/dev/null"})
    assert project.log()[-1] == "sam notes: hello"
