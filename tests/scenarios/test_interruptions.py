"""One server and one agent, whose runs meet a full disk, a kill and a lost connection. The tests go in order."""

import subprocess
import time

import pytest

from tests.lab.base import wait_for
from tests.scenarios.driver import Site, changes, flat
from tests.scenarios.faults import interrupt


@pytest.fixture(scope="module")
def site(module_lab_up):
    return Site(module_lab_up("server-1", "agent-1"), ["server-1"], ["agent-1"])


def fill(host, folder):
    """Put the folder's files on a small disk, and fill that."""
    host.run(f"mkdir -p {folder} && cp -a {folder} /root/kept && mount -t tmpfs -o size=256k tmpfs {folder}")
    host.run(f"cp -a /root/kept/. {folder} && rm -r /root/kept && ! cat /dev/zero > {folder}/filler")


def make_room(host, folder):
    host.run(f"rm {folder}/filler && mount -o remount,size=1g {folder}")


@pytest.mark.long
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


@pytest.mark.long
def test_a_disk_too_full_for_the_configuration_loses_nothing(site):
    host, before = site.lab.hosts["server-1"], site.pids()
    site.variables["k3s_server_config"] = {"tls-san": ["full.test"]}
    fill(host, "/etc/rancher/k3s")
    assert "No space left" in flat(site.run(fails=True))
    assert site.pids() == before
    make_room(host, "/etc/rancher/k3s")
    assert list(changes(site.run())) == ["server-1"]
    assert site.pids()["server-1"] != before["server-1"]


@pytest.mark.long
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


@pytest.mark.long
@pytest.mark.parametrize(("fault", "pods"), [("partition", 88), ("power cut", 99)])
def test_a_host_that_goes_silent_in_a_call_fails_the_run_in_time(site, fault, pods):
    host, before = site.lab.hosts["agent-1"], site.pids()
    site.variables["k3s_agent_config"] = {"kubelet-arg": [f"max-pods={pods}"]}
    # The run finds a shared connection that is not its own, and has no keepalive.
    site.lab.run(["ssh", "-F", site.lab.ssh_config, "-O", "exit", host.address])
    shared = ["ssh", "-F", site.lab.ssh_config, "-o", "ControlMaster=yes", "-o", "ControlPersist=10m", host.address]
    site.lab.run([*shared, "true"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    site.lab.hosts["server-1"].block(6443)  # so that the run is still waiting for the agent when that goes
    argv = ["ansible-playbook", "--inventory", site.inventory(k3s_timeout=15), "site.yml", "--limit", host.name]
    with site.lab.popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        try:
            assert wait_for(lambda: site.pids(host.name)[host.name] not in ("0", before[host.name]), 60)
            time.sleep(2)
            host.cut_off() if fault == "partition" else host.stop(hard=True)
            output = flat(run.communicate(timeout=90)[0])  # TCP alone would take two hours
        finally:
            run.kill()
            for each in site.lab.hosts.values():
                each.reconnect()
            host.start()
    assert run.returncode
    assert "FAILED: Unreachable: The host went silent, and gave no answer for 15 seconds." in output
    site.run()
    site.assert_all_ready()


@pytest.mark.long
def test_a_wiped_only_server_is_sent_to_restore(site):
    site.lab.hosts["server-1"].wipe()
    for limit in ("all", "server-1"):
        output = site.run("--limit", limit, fails=True)
        assert "restore a backup with keelson.k3s.restore" in flat(output)
        assert changes(output) == {}
