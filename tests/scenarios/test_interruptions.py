"""One server and one agent, whose runs meet a full disk, a kill and a lost connection. The tests go in order."""

import subprocess

import pytest

from tests.scenarios.driver import Site, changes, flat
from tests.scenarios.faults import interrupt

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def site(module_lab_up):
    return Site(module_lab_up("server-1", "agent-1"), ["server-1"], ["agent-1"])


def fill(host, folder):
    """Put the folder's files on a small disk, and fill that."""
    host.run(f"mkdir -p {folder} && cp -a {folder} /root/kept && mount -t tmpfs -o size=256k tmpfs {folder}")
    host.run(f"cp -a /root/kept/. {folder} && rm -r /root/kept && ! cat /dev/zero > {folder}/filler")


def make_room(host, folder):
    host.run(f"rm {folder}/filler && mount -o remount,size=1g {folder}")


def test_a_disk_too_full_for_the_release_is_named(site):
    fill(site.lab.hosts["server-1"], "/usr/local/bin")
    output = flat(site.run(fails=True))
    make_room(site.lab.hosts["server-1"], "/usr/local/bin")
    assert "space" in output
    assert "Traceback" not in output


def test_a_killed_install_is_finished(site):
    interrupt(site, 5)
    site.assert_all_ready()
    site.assert_settled()


def test_a_disk_too_full_for_the_configuration_loses_nothing(site):
    host, before = site.lab.hosts["server-1"], site.pids()
    site.variables["k3s_server_config"] = {"tls-san": ["full.test"]}
    fill(host, "/etc/rancher/k3s")
    assert "No space left" in flat(site.run(fails=True))
    assert site.pids() == before
    make_room(host, "/etc/rancher/k3s")
    assert list(changes(site.run())) == ["server-1"]
    assert site.pids()["server-1"] != before["server-1"]


def test_a_restart_that_lost_ssh_is_still_owed(site):
    host, before = site.lab.hosts["agent-1"], site.pids()
    site.variables["k3s_agent_config"] = {"kubelet-arg": ["max-pods=77"]}
    argv = ["ansible-playbook", "--inventory", site.inventory(), "site.yml"]
    options = {"env": {"PYTHONUNBUFFERED": 1}, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with site.lab.popen(argv, **options) as run:
        next(line for line in run.stdout if line.startswith("changed: [agent-1]"))
        host.run("systemctl stop ssh; pkill sshd")
        output = run.stdout.read()
    host.run("systemctl start ssh")
    assert run.returncode
    assert "FAILED: Unreachable" in output
    site.run()
    assert site.pids()["agent-1"] != before["agent-1"]
    site.assert_settled()


def test_a_wiped_only_server_is_sent_to_restore(site):
    site.lab.hosts["server-1"].wipe()
    for limit in ("all", "server-1"):
        output = site.run("--limit", limit, fails=True)
        assert "Restore a backup with playbooks/restore.yml" in flat(output)
        assert changes(output) == {}
