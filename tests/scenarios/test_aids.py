"""A tainted server and an agent with real pods, where the collection's aids meet trouble. The tests go in order."""

import json
import re
import shlex

import pytest

from tests.lab import kube, pods
from tests.lab.base import wait_for
from tests.scenarios.driver import Site, flat, older_release, variables_of

pytestmark = pytest.mark.long
SERVER, AGENT = "server-1", "agent-1"
DNS = ("pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")


@pytest.fixture(scope="module")
def site(module_lab_up):
    if reason := pods.unavailable():
        pytest.skip(reason)
    lab = module_lab_up(SERVER, AGENT)
    for host in lab.hosts.values():
        pods.prepare(host)
    config = {"disable": pods.WITHOUT_IMAGES, "node-taint": ["dedicated=server:NoSchedule"]}
    made = Site(lab, [SERVER], [AGENT], {**variables_of(pods.runnable(older_release())), "k3s_server_config": config})
    made.run()
    return made


@pytest.fixture(scope="module")
def advised():
    """The arguments of the restore that the failed upgrade named."""
    return []


def dns_answers_the_server(site):
    """Return whether there is one CoreDNS pod, and the server reaches it over the pod network."""
    addresses = [pod["status"].get("podIP") for pod in site.get(*DNS).values()]
    if len(addresses) != 1 or not addresses[0]:
        return False
    return not site.lab.hosts[SERVER].run(f"timeout 2 bash -c '</dev/tcp/{addresses[0]}/53'", check=False).returncode


def dead_webhook(*resources):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": resources, "operations": ["CREATE"]}
    hook = {"name": "dead.example.org", "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    hook["clientConfig"] = {"service": {"namespace": "default", "name": "absent"}}
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    return json.dumps({**kind, "metadata": {"name": "dead"}, "webhooks": [hook]})


def test_a_lost_flannel_link_is_drift_and_is_mended_though_a_webhook_refuses_the_spare(site):
    assert wait_for(lambda: dns_answers_the_server(site), 90, pause=1)
    site.kubectl("apply", "--filename=-", input=dead_webhook("pods", "services"))
    site.lab.hosts[AGENT].run("ip link delete flannel.1")
    assert not dns_answers_the_server(site)
    shown = site.run(playbook="playbooks/status.yml", fails=True, k3s_status_fail_on="drift")
    assert re.search(rf"^{AGENT} .*restart \(lost flannel\.1\)", shown, re.M)
    assert re.search(rf"^{SERVER} .*do nothing", shown, re.M)
    assert re.search(r"The roll has no spare CoreDNS.*dead\.example\.org", flat(site.run()))
    assert wait_for(lambda: dns_answers_the_server(site), 20, pause=1)
    site.assert_settled()
    site.kubectl("apply", "--filename=-", input=dead_webhook("services"))


def test_a_failed_upgrade_names_the_ways_out(site, release, advised):
    older = dict(site.variables)
    site.variables.update(variables_of(pods.runnable(release)))
    bad = {**site.variables["k3s_server_config"], "kube-apiserver-arg": ["no-such-flag=1"]}
    output = site.run(fails=True, k3s_server_config=bad, k3s_waive=["rejected-argument"])
    assert re.search(rf"^{SERVER} +server +{re.escape(release.version)} +FAILED", output, re.M)
    assert re.search(rf"^{AGENT} +agent +{re.escape(older['k3s_version'])} +not started", output, re.M)
    ways = r"run site\.yml again.*?`restore\.yml (-e k3s_restore_from=server-1:(\S+) .*?)`"
    failure, refusal = re.search(ways, flat(output)), re.search(ways, flat(site.run(fails=True, **older)))
    assert failure[2] == refusal[2] and "k3s_rejoin" not in output
    site.lab.hosts[SERVER].run(f"test -s {failure[2]}")
    advised += shlex.split(failure[1])


def test_the_corrected_run_finishes_it_though_a_new_coredns_meets_the_spare(site, release, tmp_path):
    delete = [*map(str, kube.kubectl()), f"--kubeconfig={site.lab.kubeconfig}", "delete", *DNS[:2], "--wait=false"]
    task = {"command": {"argv": [*delete, "--selector=k8s-app=kube-dns,pod-template-hash"]}, "become": False}
    task |= {"delegate_to": "localhost", "when": f"inventory_hostname == '{SERVER}'"}
    (tmp_path / "hook.yml").write_text(json.dumps([task]))
    output = site.run(k3s_after_node=tmp_path / "hook.yml")
    assert "Went on without knowing that the controller manager is at work" in flat(output)
    assert "topology spread" in site.kubectl("get", "events", "--namespace=kube-system")
    assert wait_for(lambda: dns_answers_the_server(site), 30, pause=1)
    assert [name for name in site.get(*DNS) if not name.startswith("coredns-")] == []
    nodes = site.get("nodes").values()
    assert [(node["status"]["nodeInfo"]["kubeletVersion"], node["spec"].get("unschedulable")) for node in nodes] == [
        (release.version, None)
    ] * 2


def test_the_restore_that_it_named_goes_back(site, advised):
    older = pods.runnable(older_release())
    site.run(*advised, playbook="playbooks/restore.yml", k3s_airgap_dir=older.folder)
    for host in site.lab.hosts.values():
        assert older.version in host.run("/usr/local/bin/k3s --version").stdout
    site.assert_all_ready()
