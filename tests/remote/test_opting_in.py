"""`remote set`, `remote off`, `init`, and the clones that they have to work in."""

import pytest

from ensemble_git.errors import Damaged, NoLedger, RemoteError, Unresolved, UsageError


def test_nothing_is_pushed_before_the_user_opts_in(host):
    clone = host.clone("ann")
    clone.ledger().init()
    clone.ledger().note("private")
    assert "remote set" in clone.ensemble("sync", code=2).stderr
    assert clone.json("remote", "status")["remote"] is None
    assert host.tip == ""

    done = clone.ensemble("remote", "set", "origin")
    assert done.stdout == "sharing refs/heads/ensemble through origin\n"
    assert "as public as origin" in done.stderr
    assert host.tip == clone.tip
    status = clone.json("remote", "status")
    assert (status["remote"], status["queued"], status["trouble"]) == ("origin", 0, None)

    clone.ensemble("remote", "off")
    clone.ledger().init()
    clone.ledger().note("private again")
    assert host.log() == clone.log()[:-1]


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--depth=1",),
        ("--depth=1", "--no-single-branch"),
        ("--filter=blob:none",),
        ("--filter=tree:0", "--single-branch"),
        ("--origin=hub",),
    ],
    ids=" ".join,
)
def test_init_adopts_the_ledger_and_leaves_the_clone_as_it_was(host, ann, options):
    ann.ledger().claim("src/")
    clone = host.clone("ben", *options)

    def shape():
        settings = clone.git("config", "--local", "--list").replace("\nensemble.remote=", "\0")
        cut = clone.git_dir / "shallow"
        return settings.partition("\0")[0], cut.exists() and cut.read_text()

    before = shape()
    assert clone.ledger().init() is False
    assert "as public as" in clone.warnings[0]
    clone.ledger("ben").send("ann", "hello")
    assert ann.bodies() == ["hello"]
    ann.ledger().claim("docs/")
    assert clone.holders() == {"docs/": "ann", "src/": "ann"}
    assert clone.failures() == []
    assert shape() == before
    assert not (clone.git_dir / "FETCH_HEAD").exists()


def test_a_partial_clone_gets_the_ledgers_files_in_bulk(web):
    with web.member("ann").ledger().batch() as ledger:
        for number in range(40):
            ledger.note(f"note {number}")
    clone = web.clone("ben", "--filter=blob:none")
    web.requests()
    clone.ledger().init()
    assert clone.failures() == []
    assert len(web.requests()) < 10
    assert "?" not in clone.git("rev-list", "--objects", "--missing=print", "ensemble")


def test_init_starts_alone_when_the_remote_is_out_of_reach(host):
    clone = host.clone("ann")
    clone.cut_off()
    with pytest.raises(RemoteError):
        clone.ledger().init(remote="origin")
    assert clone.ledger().init() is True
    assert clone.ledger().remote == ""
    assert "out of reach" in clone.warnings[0]


def test_a_remote_branch_that_holds_code_is_never_written_to(host):
    host.repository.git("branch", "ensemble", "main")
    code, clone = host.tip, host.clone("ann")
    assert clone.ledger().init() is True
    with pytest.raises(Damaged, match="does not hold a ledger"):
        clone.ledger().share("origin")
    assert (clone.ledger().remote, host.tip) == ("", code)


def test_another_ref_carries_the_ledger_where_branches_are_unwelcome(host):
    first, second = host.clone("ann"), host.clone("ben")
    for clone in first, second:
        clone.git("config", "ensemble.ref", "refs/ensemble/ledger")
    first.ledger().init(remote="origin")
    first.ledger("ann").claim("src/")
    second.ledger().init()
    assert second.holders() == {"src/": "ann"}
    assert host.repository.git("branch", "--format=%(refname)") == "refs/heads/main"


def test_set_takes_only_the_name_of_a_remote_with_one_url(host):
    clone = host.clone("ann")
    clone.ledger().init()
    error = clone.ensemble("remote", "set", "http://user:hunter2@127.0.0.1/x", code=4).stderr
    assert "no remote called" in error
    assert "hunter2" not in error
    for url in host.url, str(host.root / "mirror"):
        clone.git("remote", "set-url", "--add", "--push", "origin", url)
    assert "2 places" in clone.ensemble("remote", "set", "origin", code=4).stderr


def test_a_refused_opt_in_leaves_the_ledger_local(host):
    host.hook("pre-receive", "echo no extra branches; exit 1")
    clone = host.clone("ann")
    with pytest.raises(RemoteError, match="no extra branches"):
        clone.ledger().init(remote="origin")
    assert clone.ledger().remote == ""
    assert clone.ledger().claim("src/").claims


def test_off_keeps_what_was_queued_and_set_sends_it(host, ann, ben):
    ann.cut_off()
    ann.ledger().send("ben", "queued")
    ann.ledger().unshare()
    assert ann.log()[-1] == "ann hands off to ben: queued"
    ann.reconnect()
    ann.ledger().share("origin")
    assert ben.bodies() == ["queued"]


def test_the_projects_hooks_and_push_settings_are_left_out(host, ann):
    for name in "pre-push", "reference-transaction":
        hook = ann.git_dir / "hooks" / name
        hook.write_text(f"#!/bin/sh\ntouch {ann.path}/ran\nexit 1\n")
        hook.chmod(0o755)
    for setting in "push.gpgSign", "push.followTags", "remote.origin.mirror", "fetch.prune":
        ann.git("config", setting, "true")
    ann.git("remote", "set-url", "origin", f"../{host.root.name}/project.git")
    ann.fresh().claim("src/")
    assert host.tip == ann.tip
    assert not (ann.path / "ran").exists()


def test_ci_reads_the_remote_without_opting_in(host):
    runner = host.clone("runner", "--depth=1")
    with pytest.raises(NoLedger):
        runner.ledger().at_remote("origin")
    host.member("ann").ledger().claim("src/")
    pinned = runner.ledger().at_remote("origin")
    assert [claim.holder for claim in pinned.claims().rows] == ["ann"]
    with pytest.raises(UsageError):
        pinned.note("no")
    assert pinned.remote == ""
    assert "ensemble" not in runner.git("branch", "--all")
    runner.cut_off()
    with pytest.raises(RemoteError):
        runner.ledger().at_remote("origin")


@pytest.mark.parametrize("options", [(), ("--single-branch",)], ids=" ".join)
def test_a_ping_names_only_commits_that_the_remote_has(host, ann, options):
    clone = host.clone("ben", *options)
    clone.ledger().init()
    clone.git("switch", "--quiet", "-c", "work")
    clone.commit({"new.py": ""})
    with pytest.raises(Unresolved, match="not on origin"):
        clone.ledger().ping("review", "commit:HEAD", to="ann")
    clone.git("push", "--quiet", "origin", "work")
    assert clone.ledger().ping("review", "commit:HEAD", to="ann").id


def test_hosts_are_asked_not_to_build_the_branch(host, ann):
    ann.ledger().note("hello")
    messages = host.repository.git("log", "-z", "--format=%B", "ensemble").split("\0")
    assert all("[skip ci]" in message for message in filter(None, messages))
    assert '"deploymentEnabled": false' in host.repository.git("show", "ensemble:vercel.json")


def test_the_hint_for_a_host_that_forbids_the_branch_works(host):
    host.hook("pre-receive", "! grep -q refs/heads/ensemble")
    clone = host.clone("ann")
    error = clone.ensemble("init", "--remote", "origin", code=7).stderr
    clone.run("sh", "-ec", error.split("`")[1])
    clone.ensemble("remote", "set", "origin")
    assert host.repository.git("log", "--format=%s", "refs/ensemble/ledger").endswith("the ledger")


def test_a_remote_that_an_included_file_names_is_the_arbiter(ann, ben):
    included = ben.path.parent / "team settings"
    ben.git("config", "--file", included, "ensemble.remote", "origin")
    ben.git("config", "--remove-section", "ensemble")
    ben.git("config", f"includeIf.gitdir:{ben.path}/.path", included)
    ann.ledger().claim("src/")

    assert "claimed by ann" in ben.ensemble("claim", "src/app.py", code=1).stderr
    hint = ben.ensemble("remote", "off", code=4).stderr
    ben.run("sh", "-c", hint.split("`")[1])
    assert ben.json("remote", "status")["remote"] is None
