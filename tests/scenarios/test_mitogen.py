"""A server and an agent, run with Mitogen's strategy in place of Ansible's."""

import json
import subprocess

import pytest

from tests.lab.base import wait_for
from tests.scenarios.driver import MITOGEN, Site, flat

TOKEN = "hunter2-the-token-of-this-cluster"
# It stands before the real one in the PATH, and holds up the survey's question for longer than a host may be silent.
SLOW_SYSTEMCTL = '#!/bin/sh\n[ -e /run/asked ] || { touch /run/asked; sleep 18; }\nexec /usr/bin/systemctl "$@"\n'


@pytest.fixture(scope="module")
def site(module_lab_up):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in MITOGEN.items():
            patch.setenv(name, value)
        yield Site(module_lab_up("server-1", "agent-1"), ["server-1"], ["agent-1"], {"k3s_token": TOKEN})


@pytest.fixture
def slow_agent(site):
    host = site.lab.hosts["agent-1"]
    host.put("/usr/local/sbin/systemctl", SLOW_SYSTEMCTL, 0o755)
    yield host
    host.run("rm -f /usr/local/sbin/systemctl /run/asked")
    host.reconnect()


def test_a_cluster_is_installed_and_then_left_alone(site):
    output = site.run("-vvv")
    assert "created the cluster" in output
    assert "AnsiballZ" not in output and "ESTABLISH SSH CONNECTION" not in output
    assert TOKEN not in output
    site.assert_all_ready()
    site.assert_settled()


def test_a_backup_reaches_the_controller(site, tmp_path):
    site.run(playbook="playbooks/backup.yml", k3s_backup_to=tmp_path)
    assert len(list(tmp_path.glob("k3s-*.tar.gz"))) == 1


def test_a_closed_api_is_reached_through_ssh(site, tmp_path):
    play = {"hosts": "server", "become": True, "gather_facts": False, "roles": ["keelson.k3s.mic_identity"]}
    (tmp_path / "play.yml").write_text(json.dumps([play]))
    site.lab.hosts["server-1"].block(6443)
    try:
        output = site.run(playbook=tmp_path / "play.yml", mic_identity_deploy=False, fails=True)
    finally:
        site.lab.hosts["server-1"].reconnect()
    assert "the cluster has no MIC: its CRDs are missing" in flat(output)  # which only the API can have told


@pytest.mark.long
def test_a_slow_host_is_not_taken_for_a_silent_one(site, slow_agent):
    assert "went silent" not in flat(site.run(k3s_timeout=15))
    slow_agent.run("test -e /run/asked")


@pytest.mark.long
def test_a_host_that_goes_silent_in_a_call_fails_the_run_in_time(site, slow_agent):
    argv = ["ansible-playbook", "--inventory", site.inventory(k3s_timeout=15), "site.yml"]
    with site.lab.popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        try:
            assert wait_for(lambda: not slow_agent.run("test -e /run/asked", check=False).returncode, 60)
            slow_agent.cut_off()
            output = flat(run.communicate(timeout=90)[0])
        finally:
            run.kill()
    assert run.returncode
    assert "The host went silent, and gave no answer for 15 seconds." in output
