"""Each shape of cluster that is not plain SQLite or plain etcd comes up, and is then left alone."""

import contextlib
import ipaddress
import subprocess

import pytest

from tests.lab import kube
from tests.left_out import left_out
from tests.scenarios.driver import Site, flat

pytestmark = pytest.mark.long
ETCD_ONLY = {"disable-apiserver": True, "disable-controller-manager": True, "disable-scheduler": True}


@contextlib.contextmanager
def external_etcd(lab):
    url = f"http://{lab.address}:12379"
    argv = [kube.binaries("1.34.3") / "etcd", f"--data-dir={lab.folder}/etcd"]
    argv += [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
    with lab.popen(argv, stderr=subprocess.DEVNULL) as process:
        try:
            yield url
        finally:
            process.kill()


def families(addresses):
    return [ipaddress.ip_network(address).version for address in addresses]


def test_two_servers_on_an_external_datastore_with_an_odd_token(lab_up):
    lab = lab_up("server-1", "server-2", "agent-1")
    token = "a:b::c,\"d' #e $f %g \\h é"
    with external_etcd(lab) as url:
        variables = {"k3s_server_config": {"datastore-endpoint": url, "secrets-encryption": True}, "k3s_token": token}
        site = Site(lab, ["server-1", "server-2"], ["agent-1"], variables)
        site.run()
        site.assert_all_ready()
        site.assert_settled()
        assert lab.hosts["server-2"].run("cat /var/lib/rancher/k3s/server/token").stdout.strip().endswith(token)
        for host in lab.hosts.values():
            host.wipe()
        assert "the datastore already holds a cluster" in flat(site.run(fails=True, k3s_token="another"))


def test_etcd_only_and_agentless_servers_with_their_own_cni(lab_up, release):
    lab = lab_up("etcd-1", "server-1", "server-2", "agent-1")
    old = release.is_before("v1.24")  # there, the kubelet of a server with only etcd may keep it from joining
    only_etcd = {**ETCD_ONLY, "disable-agent": old}
    own = {"etcd-1": {"k3s_host_config": only_etcd}, "server-2": {"k3s_host_config": {"disable-agent": True}}}
    variables = {"k3s_server_config": {"flannel-backend": "none", "disable-network-policy": True}}
    site = Site(lab, ["server-1", "server-2", "etcd-1"], ["agent-1"], variables, own)
    site.run()
    assert sorted(site.get("nodes")) == ["agent-1", *([] if old else ["etcd-1"]), "server-1"]
    assert site.ready() == []
    site.assert_settled()


def test_dual_stack(lab_up):
    lab = lab_up("server-1", "agent-1")
    config = {"cluster-cidr": "10.42.0.0/16, fd00:42::/56", "service-cidr": "10.43.0.0/16, fd00:43::/112"}
    # Before v1.23 neither flannel nor the network policy controller has IPv6.
    config |= {"flannel-backend": "none", "disable-network-policy": True}
    own = {name: {"k3s_host_config": {"node-ip": [host.address, host.address6]}} for name, host in lab.hosts.items()}
    site = Site(lab, ["server-1"], ["agent-1"], {"k3s_server_config": config}, own)
    site.run()
    assert [families(node["spec"]["podCIDRs"]) for node in site.get("nodes").values()] == [[4, 6], [4, 6]]
    site.assert_settled()


def test_ipv6_only(lab_up, release):
    lab = lab_up("server-1", "agent-1")
    config = {"cluster-cidr": "fd00:42::/56", "service-cidr": "fd00:43::/112"}
    own = {name: {"k3s_host_config": {"node-ip": host.address6}} for name, host in lab.hosts.items()}
    site = Site(lab, ["server-1"], ["agent-1"], {"k3s_server_config": config}, own)
    if release.is_before("v1.23"):
        assert "IPv" in site.run(fails=True)
        left_out("k3s cannot run on IPv6 alone")
    site.run()
    assert [families(node["spec"]["podCIDRs"]) for node in site.get("nodes").values()] == [[6], [6]]
    site.assert_all_ready()
    site.assert_settled()
