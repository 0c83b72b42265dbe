"""One cluster with real pods behind ufw, from its install to its reset. The tests go in order.

It has an agent and one server, or with KEELSON_FAULTS=all three. k3s's packaged components are on, but for any whose
images the release lacks.
"""

import contextlib
import functools
import http.client
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import LabError, packages, pods, registry
from tests.lab.base import wait_for
from tests.lab.database import Database
from tests.lab.workload import RESTRICTED, Workload, failures
from tests.left_out import left_out
from tests.scenarios.driver import Site, older_release, switch_on_ufw, variables_of
from tests.scenarios.faults import EVERYTHING
from tests.scenarios.witness import nothing_lost, restart, witnessed

SERVERS = ["server-1", "server-2", "server-3"] if EVERYTHING else ["server-1"]
AGENTS = ["agent-1"]
NODES = SERVERS + AGENTS
# What k3s and its pods leave on a host, each as a command that lists it.
TRACES = {
    "processes": "ps -eo comm= | grep -E 'k3s|containerd|kube|etcd|coredns|httpd|pause|sleep'",
    "mounts": "findmnt --raw --noheadings --output TARGET | grep -E 'k3s|kubelet|netns/'",
    "links": "ls /sys/class/net | grep -vE '^(lo|eth[01])$' | grep -E 'cni|flannel|veth|kube'",
    "routes": "ip route | grep '10\\.4[23]\\.'",
    "rules": "for t in ip{,6}tables-{nft,legacy}; do $t-save; done | grep -iE 'kube|cni|flannel|10\\.4[23]\\.'",
    "logs": "ls -d /var/log/pods /var/log/containers",
    "state": "ls -d /run/{k3s,flannel,containerd} /var/lib/{kubelet,cni,rancher/k3s}",
    "cgroups": "find /sys/fs/cgroup -maxdepth 2 -name 'kubepods*'",
}


@pytest.fixture(scope="module")
def site(module_lab_up, release):
    if reason := pods.unavailable():
        pytest.skip(reason)
    lab = module_lab_up(*NODES)

    def prepare(host):
        packages.install(host, "ufw")
        switch_on_ufw(host)
        pods.prepare(host)

    with ThreadPoolExecutor() as pool:
        list(pool.map(prepare, lab.hosts.values()))
    config = {"cluster-init": True} if len(SERVERS) == 1 else {}
    if lacking := pods.lacking(older_release(), release):
        config["disable"] = lacking
    return Site(lab, SERVERS, AGENTS, {**variables_of(pods.runnable(older_release())), "k3s_server_config": config})


@pytest.fixture(scope="module")
def workload(site):
    return Workload(site.lab, NODES)


@pytest.fixture(scope="module")
def database(site):
    """The database, on the node that an upgrade drains last. Without a provisioner there is none."""
    return Database(site.lab, AGENTS[0]) if has(site, "local-storage") else None


@pytest.fixture(scope="module")
def witness(site, workload, database):
    return functools.partial(witnessed, site, workload=workload, database=database)


def has(site, component):
    return component not in site.variables["k3s_server_config"].get("disable", [])


def traefiks_revisions(site, above=None):
    """Wait until the jobs of Traefik's charts have deployed them, at revisions above these. Return the revisions."""
    found = {}

    def deployed():
        jobs = site.get("jobs", "--namespace=kube-system")
        records = site.get("secrets", "--namespace=kube-system", "--selector=owner=helm,status=deployed").values()
        found.update(
            {each["metadata"]["labels"]["name"]: int(each["metadata"]["labels"]["version"]) for each in records}
        )
        return all(
            jobs.get(f"helm-install-{chart}", {}).get("status", {}).get("succeeded")
            and found.get(chart, 0) > (above or {}).get(chart, 0)
            for chart in ("traefik-crd", "traefik")
        )

    assert wait_for(deployed, 180, pause=2), (found, site.kubectl("get", "jobs,pods", "--namespace=kube-system"))
    return found


def route(workload):
    """Return the ID of the workload's IngressRoute, which an uninstall of Traefik's CRDs would delete."""
    return workload.kubectl("get", "ingressroutes.traefik.io", "web", "--output=jsonpath={.metadata.uid}")


def containers(workload):
    listed = json.loads(workload.kubectl("get", "pods", "--selector=app=web", "--output=json"))["items"]
    return {each["containerID"] for pod in listed for each in pod["status"]["containerStatuses"]}


def pod(name, image, command, **security):
    container = {"name": name, "image": image, "command": command, "securityContext": security or RESTRICTED}
    spec = {"restartPolicy": "Never", "nodeName": AGENTS[0], "containers": [container]}
    return json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


def traces(host):
    return {kind: found for kind, command in TRACES.items() if (found := host.run(command, check=False).stdout)}


def test_pods_reach_each_other_a_service_and_dns_through_ufw(site, workload):
    site.run()
    workload.deploy()
    workload.assert_serves()
    assert len(set(workload.replicas().values())) > 1
    [coredns] = site.get("pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")
    assert "CoreDNS-1." in site.kubectl("logs", "--namespace=kube-system", coredns)


def test_traefiks_jobs_install_it_and_its_crds(site, workload):
    if not has(site, "traefik"):
        left_out("the release has no image of Traefik")
    traefiks_revisions(site)
    site.kubectl("rollout", "status", "--namespace=kube-system", "deployment/traefik")
    spec = {"routes": [{"kind": "Rule", "match": "Host(`web.test`)", "services": [{"name": "web", "port": 80}]}]}
    item = {"apiVersion": "traefik.io/v1alpha1", "kind": "IngressRoute", "metadata": {"name": "web"}, "spec": spec}
    workload.kubectl("create", "--filename=-", input=json.dumps(item))
    assert route(workload)


def test_servicelb_offers_traefik_on_every_node(site):
    if not (has(site, "traefik") and has(site, "servicelb")):
        left_out("the release has no image of Traefik or of ServiceLB")
    addresses = sorted(host.address for host in site.lab.hosts.values())
    listed = ("get", "service/traefik", "--namespace=kube-system", "--output=jsonpath={..ingress[*].ip}")
    assert wait_for(lambda: sorted(site.kubectl(*listed).split()) == addresses, 60, pause=2)
    for address in addresses:
        with site.lab.inside(), contextlib.closing(http.client.HTTPConnection(address, timeout=10)) as connection:
            connection.request("GET", "/unrouted")
            assert connection.getresponse().status == 404


def test_the_witness_fails_on_a_lost_volume(site, database, witness):
    if not database:
        left_out("the release has no image of the local-path provisioner")
    host, folder = site.lab.hosts[database.node], database.deploy()
    assert database.acknowledged[0] in host.run(f"cat {folder}/rows").stdout.split()
    # As after a chart's reinstall: the claim is made anew, and all pods run and serve.
    with (
        pytest.raises(AssertionError, match=rf"has lost \d+ of \d+ rows, such as {database.acknowledged[0]}\."),
        witness(),
    ):
        database.remove()
        assert database.deploy() != folder
    assert wait_for(lambda: host.run(f"test -e {folder}", check=False).returncode, 60)
    database.acknowledged = sorted(database.rows())


def test_the_witness_fails_on_a_lost_write(site):
    with pytest.raises(AssertionError, match=r"server-1 has lost 1 of \d+ writes"), nothing_lost(site) as seen:
        site.kubectl("delete", *seen.writer.acknowledged[0])


def test_the_witness_fails_on_a_blocked_pod_network(site, workload):
    host = site.lab.hosts[AGENTS[0]]
    try:
        broken = pytest.raises(LabError, match=f"{host.name} got no page by address from")
        with broken, witnessed(site, workload=workload, patience=4) as seen:
            host.block(8472)
            since = time.time()
            assert wait_for(lambda: all(failed for failed, _ in failures(workload.requests(since)).values()), 30, 1)
    finally:
        host.reconnect()
    assert all(failed for failed, _ in failures(seen.requests).values())
    workload.assert_serves()


@pytest.mark.long
def test_the_witness_fails_on_a_server_that_cannot_start_again(site):
    host, drop_in = site.lab.hosts[SERVERS[-1]], "/etc/rancher/k3s/config.yaml.d"
    host.put(f"{drop_in}/broken.yaml", "cluster-cidr: nowhere\n")
    with pytest.raises(AssertionError, match=r"(?s)cannot start again.*invalid cluster-cidr"):
        restart(site, host.name, seconds=5)
    host.run(f"rm -r {drop_in}")
    restart(site, host.name)


def test_a_rolling_change_adds_a_mirror_and_leaves_containers_running(site, workload, witness):
    before, running = site.pids(), containers(workload)
    with registry.serving(site.lab) as mirror:
        mirror.push("corp/shop", "1", {"greeting": b"only in the mirror\n"})
        login = {"username": registry.USER, "password": registry.PASSWORD}
        site.variables["k3s_registries"] = {
            "mirrors": {"images.test": {"endpoint": [f"https://{mirror.host}"]}},
            "configs": {mirror.host: {"auth": login, "tls": {"ca_file": mirror.ca}}},
        }
        with witness():
            assert registry.PASSWORD not in site.run("--diff", k3s_agent_batch=1)
            nodes = site.get("nodes")
            assert not set(site.pids().items()) & set(before.items())
        assert containers(workload) == running
        workload.kubectl("create", "-f", "-", input=pod("shop", "images.test/corp/shop:1", ["cat", "/greeting"]))
        workload.kubectl("wait", "pod/shop", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=90s")
    assert workload.kubectl("logs", "shop") == "only in the mirror\n"
    assert re.search(r'GET /v2/corp/shop/blobs/\S+ \S+" 200 .*containerd', mirror.log.read_text())
    workload.kubectl("delete", "pod/shop")
    # As the run ended, each Node was Ready. And none was taken for Ready by the word of the kubelet before.
    for name, node in site.get("nodes").items():
        at_the_end, later = (
            next(each for each in seen["status"]["conditions"] if each["type"] == "Ready")
            for seen in (nodes[name], node)
        )
        assert at_the_end["status"] == "True"
        if name in AGENTS:
            assert later["lastTransitionTime"] == at_the_end["lastTransitionTime"]


def test_an_upgrade_drains_within_the_budget_and_runs_traefiks_jobs_again(site, workload, witness, release):
    old = set(workload.replicas())
    if has(site, "traefik"):
        revisions, first_route = traefiks_revisions(site), route(workload)
    site.variables.update(variables_of(pods.runnable(release)))
    with witness() as seen:
        site.run(k3s_agent_batch=1)
        if has(site, "traefik"):
            traefiks_revisions(site, above=revisions)
            assert route(workload) == first_route
    assert not old & set(workload.replicas())
    nodes = site.get("nodes").values()
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in nodes} == {release.version}
    assert not any(node["spec"].get("unschedulable") for node in nodes)
    # The service never stopped: no ten seconds went by without a page.
    served = [request.time for request in seen.requests if request.way == "address" and request.answer != "failed"]
    assert max(later - earlier for earlier, later in zip(served, served[1:])) < 10


@pytest.mark.long
def test_hardening_reaches_the_kubelet_and_pods_are_made_again(site, workload, witness):
    site.variables["k3s_hardening"] = True
    with witness():
        site.run(k3s_agent_batch="100%")
        site.kubectl("delete", "pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns", "--wait=false")
        workload.kubectl("delete", "pod", min(workload.replicas()), "--wait=false")
    for name in NODES:
        kubelet = json.loads(site.kubectl("get", f"--raw=/api/v1/nodes/{name}/proxy/configz"))["kubeletconfig"]
        assert (kubelet["protectKernelDefaults"], kubelet["streamingConnectionIdleTimeout"]) == (True, "5m0s")
    with pytest.raises(LabError, match=r"privileged \(container"):
        workload.kubectl("create", "-f", "-", input=pod("mighty", "images.test/corp/shop:1", [], privileged=True))


def test_a_restore_brings_back_the_data_and_the_workload(site, workload, witness):
    """The datastore alone is restored, so the database must keep the rows that came after the backup too."""
    folder = site.lab.folder / "backups"
    with witness(always_two=False) as seen:
        before = len(seen.writer.acknowledged)
        site.run(playbook="playbooks/backup.yml", k3s_backup_to=folder)
        after = len(seen.writer.acknowledged)
        workload.kubectl("delete", "deployment/web")
        assert seen.writer.writes_again()
        undone = seen.writer.acknowledged[after + 1]
        site.run(
            playbook="playbooks/restore.yml",
            k3s_restore_from=folder,
            k3s_restore_confirm=True,
            k3s_restore_volumes=False,
        )
        assert undone in seen.writer.lost(SERVERS[0])
        del seen.writer.acknowledged[before:]


def test_a_reset_leaves_no_container_mount_link_or_rule(site):
    hosts = site.lab.hosts.values()
    assert [set(traces(host)) for host in hosts] == [set(TRACES)] * len(NODES)
    own_rule = "FORWARD -s 192.0.2.0/24 -j ACCEPT"
    for host in hosts:
        host.run(f"iptables -A {own_rule}")
    site.run(playbook="playbooks/reset.yml", k3s_reset_confirm=True)
    assert [traces(host) for host in hosts] == [{}] * len(NODES)
    for host in hosts:
        assert host.run(f"iptables -C {own_rule} && ufw status").stdout.split()[:2] == ["Status:", "active"]
