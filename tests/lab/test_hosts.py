"""The lab's hosts behave as the other tests assume."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab import Lab, LabError
from tests.lab.base import CHECKOUT, SHARED, run

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def lab(module_lab_up):
    return module_lab_up("one", "two")


def answers(lab, address):
    with lab.inside(), socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
        probe.settimeout(0.5)
        return probe.connect_ex((address, 22)) == 0


def test_hosts_differ_and_boot_cleanly(lab):
    seen = [
        host.run("hostname; cat /etc/machine-id; systemctl is-system-running --wait") for host in lab.hosts.values()
    ]
    one, two = (done.stdout.split() for done in seen)
    assert (one[0], two[0]) == ("one", "two")
    assert one[1] != two[1]


def test_every_address_answers(lab):
    host = lab.hosts["one"]
    assert all(answers(lab, address) for address in (host.address, host.address6, host.second_address))
    assert not answers(lab, lab.unused_address)


def test_the_controller_has_no_route_out(lab):
    routes = json.loads(lab.run(["ip", "-json", "route", "show", "table", "all"], check=True).stdout)
    assert {route["dev"] for route in routes if route["dst"] != "fe80::/64" and route["dev"][0] != "h"} == {
        "lo",
        "br0",
        "br1",
    }
    assert not [route for route in routes if "gateway" in route or route["dst"] == "default"]


def test_inside_moves_the_thread_back(lab):
    before = os.readlink("/proc/thread-self/ns/net")
    with lab.inside():
        assert os.readlink("/proc/thread-self/ns/net") != before
    assert os.readlink("/proc/thread-self/ns/net") == before


def test_ansible_logs_in_as_a_user_with_sudo(lab):
    inventory = lab.inventory(["one"], vars={"k3s_airgap_dir": None, "k3s_version": None})
    command = ["ansible", "-i", inventory, "server", "-m", "command", "-a", "id -un"]
    assert lab.run(command, check=True).stdout.split()[-1] == "lab"
    assert lab.run([*command, "--become"], check=True).stdout.split()[-1] == "root"


def test_put_and_run(lab):
    host = lab.hosts["one"]
    host.put("/opt/a b/it's", b"\x00\xff", 0o600)
    assert host.run("stat -c %a /opt/a*/*; od -An -tx1 /opt/a*/*").stdout.split() == ["600", "00", "ff"]
    assert host.run("cat; exit 3", check=False, input="é").stdout == "é"
    assert "Read-only" in host.run(f"touch {SHARED}/x", check=False).stderr
    with pytest.raises(LabError, match="No such file"):
        host.run("cat /missing")
    with pytest.raises(subprocess.TimeoutExpired):
        host.run("sleep 60", timeout=0.2)


def test_a_block_outlasts_a_reboot_but_not_reconnect(lab):
    host = lab.hosts["two"]
    host.block(6443)
    assert answers(lab, host.address)
    host.block(22)
    host.reboot()
    assert not answers(lab, host.address)
    assert not answers(lab, host.address6)
    host.reconnect()
    assert answers(lab, host.address)


def test_cut_off_works_both_ways(lab):
    host = lab.hosts["two"]
    call_out = f"timeout 0.5 bash -c ': </dev/tcp/{lab.hosts['one'].address}/22'"
    host.cut_off()
    assert not answers(lab, host.second_address)
    assert host.run(call_out, check=False).returncode
    host.reconnect()
    assert not host.run(call_out, check=False).returncode


@pytest.mark.parametrize("fault", ["power cut", "partition"])
def test_a_peer_hears_nothing_of_a_fault(lab, fault):
    host = lab.hosts["two"]
    with lab.inside(), socket.create_connection((host.address, 22), 10) as connection:
        assert connection.recv(100).startswith(b"SSH-2.0")
        host.cut_off() if fault == "partition" else host.stop(hard=True)
        connection.settimeout(1)
        with pytest.raises(TimeoutError):
            connection.recv(100)
    host.reconnect()
    host.start()


def test_a_stop_keeps_the_disk_and_a_wipe_does_not(lab):
    host = lab.add("three")
    identity = host.run("touch /etc/mark /var/lib/rancher/mark; logger kept; cat /etc/machine-id").stdout
    host.stop()
    assert not answers(lab, host.address)
    with pytest.raises(LabError, match="three is stopped"):
        host.run("true")
    host.start()
    assert "kept" in host.run("ls /etc/mark /var/lib/rancher/mark && journalctl -t root").stdout
    host.wipe()
    assert host.run("test ! -e /etc/mark -a ! -e /var/lib/rancher/mark && cat /etc/machine-id").stdout != identity


def test_a_second_lab_and_bad_names_are_refused(lab):
    with pytest.raises(LabError, match=r"already up \(one, two"):
        Lab.up(["other"])
    with pytest.raises(LabError, match="two hosts named one"):
        lab.add("one")
    with pytest.raises(LabError, match="not a host name"):
        lab.add("../one")
    assert Lab.attach().hosts["one"].running


def test_down_after_a_crash_removes_that_lab_alone(lab):
    name = f"crash{os.getpid()}"
    options = {"env": {**os.environ, "KEELSON_LAB": name}, "cwd": CHECKOUT}

    def remains():
        places = ("var/lib/keelson-lab/", "run/netns/keelson-", "sys/fs/cgroup/keelson-", "sys/fs/cgroup/*/keelson-")
        return [path for place in places for path in Path("/").glob(f"{place}{name}*")]

    crash = "import os; from tests.lab import Lab; Lab.up(['one']); os.kill(os.getpid(), 9)"
    try:
        assert run([sys.executable, "-c", crash], check=False, **options).returncode == -9
        assert remains()
    finally:
        run([sys.executable, "-m", "tests.lab", "down"], **options)
    assert not remains()
    assert answers(lab, lab.hosts["one"].address)
