"""One cluster's first days, in order: its secrets, its growth, and the ways in which a join goes wrong."""

import base64
import re
import time

import pytest
import yaml

from tests.lab import kube
from tests.scenarios.driver import CONFIG, Site, changes, flat

S3 = {"etcd-s3-access-key": "AKIA7QWERTYACCESS", "etcd-s3-secret-key": "s3-hunter2-secret"}
AGENT_TOKEN = "a:b::c,\"d' #{e} $f %g \\h é🔑\ttail-of-it"


@pytest.fixture(scope="module")
def site(module_lab_up, release):
    lab = module_lab_up("server-1", "server-2", "server-3", "agent-1")
    second = {name: {"k3s_host_config": {"node-ip": host.second_address}} for name, host in lab.hosts.items()}
    config = {"k3s_server_config": {**S3, "agent-token": AGENT_TOKEN}, "k3s_waive": ["s3"]}
    if release.is_before("v1.23.2"):  # such a release may admit no server while the agents have a token of their own
        del config["k3s_server_config"]["agent-token"]
    return Site(lab, ["server-1"], [], config, second)


def assert_secrets_kept(site, output, *more):
    user = yaml.safe_load(site.lab.kubeconfig.read_text())["users"][0]["user"]
    token = site.lab.hosts["server-1"].run("cat /var/lib/rancher/k3s/server/token").stdout.strip().rpartition(":")[2]
    key = base64.b64decode(user["client-key-data"]).decode().splitlines()[1]
    secrets = [token, key, user["client-key-data"][40:100], "tail-of-it", *S3.values(), *more]
    assert len(token) >= 32
    assert "EXEC ssh" in output  # it really is -vvv over SSH
    assert [secret for secret in secrets if secret in output] == []
    for host in site.lab.hosts.values():
        search = "grep -rlsF -f - /etc /home /tmp /var/tmp /var/lib/rancher /var/log /run /proc/[0-9]*/cmdline"
        found = host.run(f"setpriv --reuid 65534 --regid 65534 --clear-groups {search}", False, "\n".join(secrets))
        assert (found.stdout, found.stderr) == ("", "")


def test_a_datastore_that_is_down_is_named_and_its_password_is_not(site):
    endpoint = f"postgres://k3s:pg-hunter2@{site.lab.hosts['server-2'].address}:5432/k3s"
    output = site.run("-vvv", "--diff", fails=True, k3s_server_config={"datastore-endpoint": endpoint}, k3s_timeout=6)
    assert "pg-hunter2" not in output
    assert "Waited 6 seconds" in flat(output)
    assert "From its log" in flat(output)


def test_reset_needs_confirmation(site):
    host = site.lab.hosts["server-1"]
    assert "k3s_reset_confirm=true" in site.run(playbook="playbooks/reset.yml", fails=True)
    host.run(f"test -f {CONFIG}")
    site.run("-e", "k3s_reset_confirm=yes", playbook="playbooks/reset.yml")
    host.run("! test -e /etc/rancher -o -e /usr/local/bin/k3s && ! systemctl is-active k3s")


def test_one_server_on_a_second_interface(site):
    output = site.run("-vvv", "--diff")
    assert_secrets_kept(site, output)
    assert re.search(r"server-1 +server +v\S+ +created the cluster", output)
    host = site.lab.hosts["server-1"]
    assert yaml.safe_load(host.run(f"cat {CONFIG}").stdout)["flannel-iface"] == "eth1"
    host.run("test -f /var/lib/rancher/k3s/server/db/state.db")
    assert site.lab.run([*kube.kubectl(), "get", "nodes"], check=True).stdout.count(" Ready ") == 1


def test_a_wrong_token_is_refused_before_any_change(site):
    site.agents.append("agent-1")
    output = site.run(fails=True, k3s_token="not-the-token")
    assert "The token given is not this cluster's" in flat(output)
    assert "not-the-token" not in output
    assert changes(output) == {}


def test_a_wrong_token_is_named_when_only_the_server_can_tell(site):
    alone = Site(site.lab, [], ["agent-1"], {"k3s_api_endpoint": site.lab.hosts["server-1"].second_address})
    assert "refuses this node's token" in flat(alone.run(fails=True, k3s_token="not-the-token"))


def test_a_blocked_port_is_named_within_the_time_limit(site):
    site.lab.hosts["server-1"].block(6443)
    began = time.monotonic()
    try:
        output = flat(site.run(fails=True, k3s_timeout=6))
    finally:
        site.lab.hosts["server-1"].reconnect()
    assert re.search(r"Waited 6 seconds for the server to join \(TCP: cannot connect to \S+:6443", output)
    assert time.monotonic() - began < 120  # k3s itself would try for ever


def test_the_agent_joins_once_the_port_is_open(site):
    site.run("--limit", "agent-1")
    site.assert_all_ready()


@pytest.mark.long
def test_one_server_grows_to_three(site):
    site.lab.run([*kube.kubectl(), "create", "configmap", "from-sqlite"], check=True)
    site.servers += ["server-2", "server-3"]
    assert "Must move from SQLite to etcd" in flat(site.run("--limit", "server-2", fails=True))
    output = site.run("-vvv", "--diff")
    assert_secrets_kept(site, output)
    assert "from-sqlite" in site.get("configmaps", server="server-3")
    site.assert_all_ready()
    for name in site.servers:
        config = yaml.safe_load(site.lab.hosts[name].run(f"cat {CONFIG}").stdout)
        assert "server" in config
        assert "cluster-init" not in config
    site.assert_settled()


@pytest.mark.long
def test_a_change_rolls_only_the_nodes_that_it_affects(site):
    before = site.pids()
    site.variables["k3s_agent_config"] = {"kubelet_arg": "max-pods=99"}
    assert list(changes(site.run())) == ["agent-1"]
    assert [name for name, pid in site.pids().items() if pid != before[name]] == ["agent-1"]


def test_a_fixed_value_cannot_change(site):
    config = {**site.variables["k3s_server_config"], "cluster-cidr": "10.99.0.0/16"}
    output = flat(site.run(fails=True, k3s_server_config=config))
    assert "cluster-cidr would change from 10.42.0.0/16 to 10.99.0.0/16" in output


@pytest.mark.long
def test_a_limited_reset_may_not_cost_the_quorum(site):
    args = ("-e", "k3s_reset_confirm=true", "--limit", "server-1,server-2")
    assert "without etcd quorum" in flat(site.run(*args, playbook="playbooks/reset.yml", fails=True))
