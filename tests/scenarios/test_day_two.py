"""The fault suite: three servers and two agents are upgraded, broken and mended, in order. No write may be lost."""

import json
import re
import subprocess

import pytest
import yaml

from tests.lab.base import wait_for
from tests.left_out import left_out
from tests.scenarios.driver import CONFIG, Site, changes, flat, older_release, variables_of
from tests.scenarios.faults import interrupt, powered
from tests.scenarios.witness import nothing_lost, witnessed

SERVERS, AGENTS = ["server-1", "server-2", "server-3"], ["agent-1", "agent-2"]
REMOVE = "playbooks/remove_node.yml"
LABELS = {"app": "held"}
WORKLOAD = [
    {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": "held"},
        "spec": {
            "selector": {"matchLabels": LABELS},
            "template": {
                "metadata": {"labels": LABELS},
                "spec": {
                    "nodeSelector": {"kubernetes.io/hostname": "agent-1"},
                    "terminationGracePeriodSeconds": 0,
                    "containers": [{"name": "c", "image": "registry.test/c"}],
                },
            },
        },
    },
    {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "held"},
        "spec": {"maxUnavailable": 0, "selector": {"matchLabels": LABELS}},
    },
]

# By a minor, an argument that the kubelet before it takes, and the name that is gone.
GONE_IN = {
    22: ("feature-gates=ServiceTopology=true", "ServiceTopology"),
    34: ("register-schedulable=true", "register-schedulable"),
}


@pytest.fixture(scope="module")
def site(module_lab_up):
    lab = module_lab_up(*SERVERS, *AGENTS)
    bare = {"disable": ["coredns", "local-storage", "metrics-server", "servicelb", "traefik"]}
    made = Site(lab, list(SERVERS), list(AGENTS), {**variables_of(older_release()), "k3s_server_config": bare})
    made.run()
    return made


def configure(site, **keys):
    site.variables["k3s_server_config"] = {**site.variables["k3s_server_config"], **keys}


def restarted(site, before):
    return [name for name, pid in site.pids(*before).items() if pid != before[name]]


def status(site):
    return site.run(playbook="playbooks/status.yml")


def members(site):
    line = re.search(r"^etcd members: (.*)", status(site), re.M)[1]
    return sorted(re.findall(r"(\S+)-[0-9a-f]{8} \(", line))


def cordoned(site):
    return [name for name, node in site.get("nodes").items() if node["spec"].get("unschedulable")]


def test_an_upgrade_to_a_release_that_lacks_an_argument_is_refused(site, release):
    minor = int(release.version.split(".")[1])
    if minor not in GONE_IN:
        pytest.skip("GONE_IN has no argument for this minor.")
    argument, name = GONE_IN[minor]
    site.host_vars["agent-1"] = {"k3s_host_config": {"kubelet-arg": [argument]}}
    site.run()
    site.assert_all_ready()
    before = site.pids()
    output = site.run(fails=True, **variables_of(release))
    assert re.search(rf"agent-1.*'{name}', which Kubernetes 1\.\d+ removed", flat(output))
    assert (changes(output), site.pids()) == ({}, before)
    for host in site.lab.hosts.values():
        assert older_release().version in host.run("k3s --version").stdout
    # The way out is to drop the argument in the run that upgrades, as the next test does.
    del site.host_vars["agent-1"]


def test_an_upgrade_is_finished_though_it_is_killed(site, release):
    site.kubectl("cordon", "agent-2")
    site.variables.update(variables_of(release), k3s_agent_batch=1)
    with nothing_lost(site) as seen:
        interrupt(site, 12)
    assert {outage.server for outage in seen.outages if outage.port_closed} == set(SERVERS)
    assert wait_for(
        lambda: (
            {node["status"]["nodeInfo"]["kubeletVersion"] for node in site.get("nodes").values()} == {release.version}
        ),
        30,
    )
    assert cordoned(site) == ["agent-2"]
    site.lab.hosts["server-1"].run("ls /var/lib/rancher/k3s/server/keelson-snapshots/before-v1*.etcd")
    site.kubectl("uncordon", "agent-2")
    output = site.run(fails=True, **variables_of(older_release()))
    assert "k3s cannot go back" in flat(output)
    assert changes(output) == {}


def test_a_bad_configuration_is_rolled_back_and_the_roll_stops(site):
    before = site.pids()
    bad = {**site.variables["k3s_server_config"], "kube-apiserver-arg": ["no-such-flag=1"]}
    with nothing_lost(site):
        output = flat(site.run(fails=True, k3s_server_config=bad, k3s_waive=["rejected-argument"]))
    assert "The last good configuration was put back, and the node is ready again" in output
    assert re.search(r"From its log:.*no-such-flag", output)
    assert restarted(site, before) == ["server-1"]
    # Crashes that were still counted would cut short the wait for a server that is slow to start.
    assert site.lab.hosts["server-1"].run("systemctl show -P NRestarts k3s").stdout == "0\n"
    assert not any("no-such-flag" in site.lab.hosts[name].run(f"cat {CONFIG}").stdout for name in SERVERS)


def test_a_wiped_first_server_rejoins_the_survivors(site):
    with nothing_lost(site, SERVERS[1:]):
        site.lab.hosts["server-1"].wipe()
        assert re.search(r"server-1 +server +v\S+ +removed its old Node, joined", site.run())
    assert "cluster-init" not in yaml.safe_load(site.lab.hosts["server-1"].run(f"cat {CONFIG}").stdout)
    site.assert_all_ready()
    assert members(site) == SERVERS


@pytest.mark.long
def test_two_runs_at_once_restart_one_server_at_a_time(site):
    configure(site, **{"tls-san": ["twice.test"]})
    before, inventory = site.pids(*SERVERS), site.inventory()
    with nothing_lost(site):
        argv = ["ansible-playbook", "--inventory", inventory, "site.yml", "--limit"]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        runs = [site.lab.popen([*argv, name], **quiet) for name in SERVERS]
        outputs = [run.communicate(timeout=600)[0] for run in runs]
        assert [run.returncode for run in runs] == [0, 0, 0], outputs
    assert "another run, which is restarting" in "".join(outputs)
    assert restarted(site, before) == SERVERS


@pytest.mark.long
def test_a_killed_token_rotation_is_finished(site, release):
    if release.is_before("v1.25.15"):
        left_out("k3s cannot change its token")
    site.variables["k3s_token"] = "the-token-after-the-kill"
    with witnessed(site):
        interrupt(site, 6, "playbooks/rotate_token.yml")
    assert all("the-token-after-the-kill" in site.lab.hosts[name].run(f"cat {CONFIG}").stdout for name in SERVERS)
    site.assert_settled()


@pytest.mark.long
def test_status_shows_drift_and_a_killed_roll_is_finished(site):
    configure(site, **{"tls-san": ["rolled.test"]})
    before = site.pids()
    output = status(site)
    assert re.search(r"^server-2 +server +v\S+ +yes +voter +36\d +no +restart \(tls-san\)", output, re.M)
    assert re.search(r"^agent-1 +agent +v\S+ +yes +- +v\S+ +20.* +36\d +no +do nothing", output, re.M)
    assert changes(output) == {}
    with nothing_lost(site):
        interrupt(site, 6)
    assert restarted(site, before) == SERVERS
    site.assert_settled()


@pytest.mark.long
def test_a_cluster_with_all_servers_stopped_starts_again(site):
    with nothing_lost(site, always_two=False):
        for name in SERVERS:
            site.lab.hosts[name].run("systemctl stop k3s")
        assert len(re.findall(r"server-\d +server +v\S+ +started", site.run())) == 3
    site.assert_all_ready()


@pytest.mark.long
def test_a_reimaged_agent_rejoins_only_on_request(site):
    site.lab.hosts["agent-2"].wipe()
    assert "-e k3s_rejoin=agent-2" in flat(site.run(fails=True))
    with nothing_lost(site):
        site.run(k3s_rejoin="agent-2")
    site.assert_all_ready()


@pytest.mark.long
def test_a_drain_keeps_to_the_disruption_budget(site):
    site.kubectl("create", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": WORKLOAD}))
    assert wait_for(lambda: [pod for pod in site.get("pods").values() if pod["spec"].get("nodeName")], 60, pause=1)
    [pod] = site.get("pods")
    # A pending pod may always be evicted, and a real kubelet cannot start one here, so it is kept from saying so.
    site.lab.hosts["agent-1"].run("systemctl kill --kill-who=main --signal=STOP k3s-agent")
    running = json.dumps({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})
    site.patch(f"/api/v1/namespaces/default/pods/{pod}/status", running)
    try:
        output = flat(site.run(playbook=REMOVE, fails=True, k3s_remove="agent-1", k3s_timeout=5))
    finally:
        site.lab.hosts["agent-1"].run("systemctl kill --kill-who=main --signal=CONT k3s-agent")
    assert f"default/{pod} is held by its disruption budget" in output
    assert cordoned(site) == []
    site.kubectl("delete", "poddisruptionbudget", "held")


@pytest.mark.long
def test_a_reboot_rolls(site):
    pods = set(site.get("pods"))
    with witnessed(site), powered(site.lab) as booted:
        site.run(playbook="playbooks/reboot.yml")
    assert booted == SERVERS + AGENTS
    assert pods and not pods & set(site.get("pods"))
    assert cordoned(site) == []
    site.assert_all_ready()


def test_a_live_agent_is_removed(site):
    site.run(playbook=REMOVE, k3s_remove="agent-2")
    assert "agent-2" not in site.get("nodes")
    assert "agent-2.node-password.k3s" not in site.get("secrets", "-n", "kube-system")
    site.lab.hosts["agent-2"].run("! test -e /usr/local/bin/k3s -o -e /etc/rancher")


@pytest.mark.long
def test_with_a_server_and_an_agent_unreachable_agents_join_and_servers_may_not_restart(site):
    before = site.pids("server-1", "server-2")
    with nothing_lost(site, SERVERS[:2]):
        for name in ("server-3", "agent-1"):
            site.lab.hosts[name].stop(hard=True)
        risky = {**site.variables["k3s_server_config"], "tls-san": ["risky.test"]}
        assert "would cost the cluster its quorum" in flat(site.run(fails=True, k3s_server_config=risky))
        output = site.run(fails=True)
    assert re.search(r"agent-2 +agent +v\S+ +.*joined", output)
    assert re.findall(r"^(\S+) +\w+ +\S+ +FAILED: Unreachable", output, re.M) == ["server-3", "agent-1"]
    assert restarted(site, before) == []


@pytest.mark.long
def test_dead_hosts_are_removed(site):
    assert wait_for(lambda: site.ready() == ["agent-2", "server-1", "server-2"], 90, pause=2)
    with witnessed(site, SERVERS[:2]):
        site.run(playbook=REMOVE, k3s_remove="server-3, agent-1")
    site.servers, site.agents = SERVERS[:2], ["agent-2"]
    assert sorted(site.get("nodes")) == ["agent-2", "server-1", "server-2"]
    assert members(site) == SERVERS[:2]


@pytest.mark.long
def test_a_live_server_is_removed(site):
    with witnessed(site, SERVERS[:1]):
        site.run(playbook=REMOVE, k3s_remove="server-2")
    site.servers = SERVERS[:1]
    assert members(site) == ["server-1"]
    site.lab.hosts["server-2"].run("! test -e /usr/local/bin/k3s")
