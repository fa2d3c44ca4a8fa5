"""SSH, against a real sshd on loopback with keys of the test's own."""

import getpass
import os
import shutil

import pytest
from remote.hosting import Host
from workbench import exit_codes

pytestmark = pytest.mark.tools


class SshHost(Host):
    def command(self):
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.root / "host-key",
            "AuthorizedKeysFile": self.root / "key.pub",
            "PidFile": "none",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
            "PermitUserRC": "no",
            "SetEnv": f"HOME={self.root}",
        }
        sshd = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
        assert sshd, "sshd is not installed"
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        return [sshd, "-D", "-e", "-f", os.devnull, *(f"-o{k}={v}" for k, v in settings.items())]


@pytest.fixture
def ssh(tmp_path, monkeypatch):
    host = SshHost(tmp_path / "host", "ssh")
    for key in "host-key", "key":
        host.repository.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", host.root / key)
    (host.root / "known").write_text("hub " + (host.root / "host-key.pub").read_text())
    monkeypatch.delenv("USER")
    (host.root / "config").write_text(
        f"Host hub\nHostName 127.0.0.1\nPort {host.port}\nUser {getpass.getuser()}\n"
        f"HostKeyAlias hub\nIdentityFile {host.root}/key\nIdentitiesOnly yes\n"
        f"UserKnownHostsFile {host.root}/known\nGlobalKnownHostsFile {os.devnull}\n"
    )
    host.repository.git("config", "--global", "core.sshCommand", f"ssh -F {host.root}/config")
    host.url = f"hub:{host.repository.path}"
    yield host.start()
    host.kill()


def test_the_users_ssh_settings_carry_a_race(ssh):
    clones = [ssh.member(f"agent{number}") for number in range(4)]
    racers = [clone.start("claim", "src/") for clone in clones]
    codes = exit_codes(racers)
    assert sorted(codes) == [0, 1, 1, 1]


def test_an_unknown_host_key_is_an_error_and_not_a_question(ssh):
    ann = ssh.member("ann")
    (ssh.root / "known").write_text("")
    # As a child of a process with a terminal, on which ssh would ask.
    script = "import os, pty; print(os.waitstatus_to_exitcode(pty.spawn(['ensemble', 'sync'])))"
    output = ann.run("python", "-c", script).stdout
    assert "Host key verification failed" in output
    assert output.split()[-1] == "7"
