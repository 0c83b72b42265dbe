"""certs.yml on a cluster whose certificates are re-signed with other dates. The tests share it."""

import base64
import json
import re
import ssl

import pytest
import yaml
from cryptography import x509

from tests import pki
from tests.lab import kube

pytestmark = pytest.mark.filterwarnings("ignore:Parsed a serial number")

DATA = "/var/lib/rancher/k3s"
TLS = f"{DATA}/server/tls"
SERVERS, AGENTS = ["server-1", "server-2"], ["agent-1"]
RENEW = ("-e", "node_certs_renew=true")
LEAVES = {
    "client-admin": "client-ca",
    "client-controller": "client-ca",
    "client-kube-apiserver": "client-ca",
    "serving-kube-apiserver": "server-ca",
    "etcd/client": "etcd/server-ca",
    "etcd/server-client": "etcd/server-ca",
    "etcd/peer-server-client": "etcd/peer-ca",
}


class Cluster:
    def __init__(self, lab):
        self.lab, self.hosts = lab, lab.hosts
        self.inventory = lab.inventory(SERVERS, AGENTS, {"k3s_timeout": 150})

    def play(self, playbook, *args, succeeds=True):
        done = self.lab.playbook(playbook, self.inventory, *args)
        output = done.stdout + done.stderr
        print(output)
        assert (done.returncode == 0) == succeeds, output
        assert "PRIVATE KEY" not in output
        return output

    def certs(self, *args, **options):
        return self.play("playbooks/certs.yml", *args, **options)

    def read(self, host, path):
        return self.hosts[host].run(f"cat {path}").stdout.encode()

    def redated(self, text, ca, days):
        return pki.redate(text, self.read(SERVERS[0], f"{TLS}/{ca}.key"), pki.from_now(days=days, hours=1))

    def redate(self, host, path, ca, days):
        self.hosts[host].put(path, self.redated(self.read(host, path), ca, days), 0o600)

    def redate_listener(self, days):
        """In the Secret and in every server's cache, as time would."""
        secret = json.loads(self.kubectl("-n", "kube-system", "get", "secret", "k3s-serving", "-o", "json"))
        leaf = self.redated(base64.b64decode(secret["data"]["tls.crt"]), "server-ca", days)
        secret["data"]["tls.crt"] = base64.b64encode(leaf).decode()
        self.kubectl("replace", "-f", "-", input=json.dumps(secret))
        for name in SERVERS:
            self.hosts[name].put(f"{TLS}/dynamic-cert.json", json.dumps(secret), 0o600)

    def kubectl(self, *args, **options):
        return self.lab.run([*kube.kubectl(), *args], check=True, timeout=60, **options).stdout

    def processes(self):
        show = "systemctl show --value --property=InvocationID k3s k3s-agent"
        return {name: host.run(show).stdout for name, host in self.hosts.items()}

    def restarted_since(self, before):
        return sorted(name for name, process in self.processes().items() if process != before[name])

    def assert_healthy(self):
        nodes = json.loads(self.kubectl("get", "nodes", "-o", "json"))["items"]
        conditions = [each for node in nodes for each in node["status"]["conditions"] if each["type"] == "Ready"]
        assert [each["status"] for each in conditions] == ["True"] * len(self.hosts)


def days_left(text):
    return (x509.load_pem_x509_certificate(text).not_valid_after_utc - pki.from_now()).days


def changes(output):
    return sum(map(int, re.findall(r" changed=(\d+)", output)))


@pytest.fixture(scope="module")
def cluster(module_lab_up):
    made = Cluster(module_lab_up(*SERVERS, *AGENTS))
    waive = json.dumps({"k3s_waive": ["server-count"]})
    made.site = ("site.yml", "-e", waive)
    made.play(*made.site)
    return made


def test_only_the_nodes_that_are_due_are_reported_and_renewed(cluster, tmp_path):
    cluster.redate("server-2", f"{TLS}/client-admin.crt", "client-ca", -3)
    cluster.redate("agent-1", f"{DATA}/agent/serving-kubelet.crt", "server-ca", 2)
    before, metrics = cluster.processes(), tmp_path / "k3s.prom"

    output = cluster.certs("-e", f"node_certs_fail_below=30d node_certs_textfile={metrics}", succeeds=False)
    rows = re.findall(r"^(\S+) +(?:server|agent) +\d{4}-\d\d-\d\d +(-?\d+) +\S+ +(.*)", output, re.MULTILINE)
    assert rows[:2] == [("server-2", "-3", "expired"), ("agent-1", "2", "expiring")]
    assert [row[1:] for row in rows[2:]] == [("364", "ok")] * (len(SERVERS) - 1)
    assert re.findall(r"^(\S+) +: ok.* failed=1", output, re.MULTILINE) == ["agent-1", "server-2"]
    assert f'node="server-2",path="{TLS}/client-admin.crt",kind="leaf"}} 0' in metrics.read_text()

    cluster.hosts["agent-1"].put("/etc/rancher/k3s/config.yaml.d/by-hand.yaml", "debug: true\n")
    assert "agent-1: Its configuration changed since k3s started" in cluster.certs(*RENEW, succeeds=False)
    cluster.hosts["agent-1"].run("rm /etc/rancher/k3s/config.yaml.d/by-hand.yaml")
    assert cluster.certs(*RENEW, "--check", "--limit", "agent-1").count("would be renewed") == 1
    assert cluster.restarted_since(before) == []

    cluster.certs(*RENEW, "-e", "node_certs_fail_below=30d")
    assert cluster.restarted_since(before) == ["agent-1", "server-2"]
    assert days_left(cluster.read("server-2", f"{TLS}/client-admin.crt")) == 364
    assert days_left(cluster.read("agent-1", f"{DATA}/agent/serving-kubelet.crt")) == 364
    cluster.assert_healthy()

    after = cluster.processes()
    assert changes(cluster.certs(*RENEW)) == 0
    assert cluster.restarted_since(after) == []


@pytest.mark.long
def test_a_cluster_that_has_expired_everywhere_comes_back(cluster):
    cluster.redate_listener(-1)
    for name in SERVERS:
        for leaf, ca in LEAVES.items():
            cluster.redate(name, f"{TLS}/{leaf}.crt", ca, -1)
        # Outside k3s's own window, so a plain restart would leave it.
        cluster.redate(name, f"{TLS}/client-scheduler.crt", "client-ca", 150)
    cluster.redate("agent-1", f"{DATA}/agent/client-kubelet.crt", "client-ca", -1)
    config = yaml.safe_load(cluster.lab.kubeconfig.read_text())
    user = config["users"][0]["user"]
    expired = cluster.redated(base64.b64decode(user["client-certificate-data"]), "client-ca", -1)
    user["client-certificate-data"] = base64.b64encode(expired).decode()
    cluster.lab.kubeconfig.write_text(yaml.safe_dump(config))
    assert cluster.lab.run([*kube.kubectl(), "get", "nodes"], timeout=60).returncode

    cluster.certs(*RENEW, "-e", "node_certs_renew_before=200d")

    cluster.assert_healthy()
    for name in SERVERS:
        assert days_left(cluster.read(name, f"{TLS}/client-scheduler.crt")) == 364
        with cluster.lab.inside():
            assert days_left(ssl.get_server_certificate((cluster.hosts[name].address, 6443)).encode()) == 364
    shared = cluster.kubectl("-n", "kube-system", "get", "secret", "k3s-serving", "-o", r"jsonpath={.data.tls\.crt}")
    assert days_left(base64.b64decode(shared)) == 364

    cluster.redate("agent-1", f"{DATA}/agent/serving-kubelet.crt", "server-ca", 10)
    output = cluster.play(*cluster.site)
    assert changes(output) == 0
    assert "serving-kubelet.crt on agent-1 expires on" in " ".join(output.split())
