"""k3s's Helm controller and the real Helm, with charts of our own. The tests of `site` share a lab, and go in order.

The lab has no images of Cilium. Its place is taken by a chart of that name, whose pods do what the collection relies
on: they reach the API at the address in the values, write a CNI configuration, and then become ready.
"""

import gzip
import json
import random

import pytest
import yaml

from tests.lab import images, packages, pods, standin, volumes
from tests.lab.base import CHECKOUT, run, wait_for
from tests.lab.release import Release
from tests.left_out import left_out
from tests.scenarios.driver import Site, flat, variables_of

long = pytest.mark.long
# A release with each generation of the Helm controller. K3S_RELEASE stands for them all, if it is a real one.
GENERATIONS = ["v1.34.3+k3s1", "v1.34.8+k3s1", "v1.34.10+k3s1"]
# The last release of the collection that left charts with k3s's own failure policy.
EARLIER = "b00c260"
JOB = {"jobImage": images.HELM}
BRIDGE = {"type": "bridge", "bridge": "cilium_host", "isDefaultGateway": True, "ipMasq": True}
NETWORK = {
    "cniVersion": "0.4.0",
    "name": "lab",
    "plugins": [{**BRIDGE, "ipam": {"type": "host-local", "subnet": "SUBNET"}}],
}
AGENT = f"""
apiVersion: apps/v1
kind: DaemonSet
metadata: {{name: cilium}}
spec:
  selector: {{matchLabels: {{k8s-app: cilium}}}}
  template:
    metadata: {{labels: {{k8s-app: cilium}}}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      tolerations: [{{operator: Exists}}]
      volumes: [{{name: host, hostPath: {{path: /etc/cni}}}}]
      containers:
        - name: agent
          image: {images.BUSYBOX}
          volumeMounts: [{{name: host, mountPath: /cni}}]
          readinessProbe: {{exec: {{command: [sh, -c, "! test -e /cni/broken"]}}, periodSeconds: 1}}
          command:
            - sh
            - -ec
            - |
              echo hello | nc -w 5 {{{{ .Values.k8sServiceHost }}}} {{{{ .Values.k8sServicePort }}}}
              cat /cni/network.json > /cni/net.d/05-cilium.conflist
              exec sleep 99999
"""
GREETING = """
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data: {greeting: {{ required "the shop needs a greeting" .Values.greeting | quote }}}
"""
# The API refuses a port of 0, which Helm learns only after it has begun the revision.
DATABASE = f"""
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: db}}
spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 64Mi}}}}}}
---
{yaml.safe_dump(volumes.deployment("db", ["sleep", "2147483647"]))}
---
apiVersion: v1
kind: Service
metadata: {{name: db}}
spec: {{ports: [{{port: {{{{ .Values.port }}}}}}]}}
"""


def chart(folder, name, version, template):
    files = {"Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: {version}\n", "templates/all.yaml": template}
    files["padding"] = random.Random(0).randbytes(210_000).hex()  # as large as Cilium's chart
    path = folder / f"{name}.tgz"
    path.write_bytes(gzip.compress(images.tar({f"{name}/{file}": text.encode() for file, text in files.items()})))
    return str(path)


class Database:
    """One server with k3s's own components, and a chart whose claim holds a file."""

    def __init__(self, lab_up, release, version, folder):
        if reason := pods.unavailable():
            pytest.skip(reason)
        if not release.is_standin and version != GENERATIONS[0]:
            left_out("a real release has one generation of the Helm controller")
        self.release, lab = release, lab_up("server-1")
        self.host, self.entry = lab.hosts["server-1"], {"name": "db", "chart": chart(folder, "db", "1.0.0", DATABASE)}
        pods.prepare(self.host)
        if "traefik" in pods.lacking(release):
            self.host.put(f"{pods.AGENT}/images/lab-helm.tar", images.helm())
            self.entry["spec"] = JOB
        self.site = Site(lab, ["server-1"], variables={"k3s_server_config": {"disable": pods.lacking(release)}})
        self.use(version).wants(5432)

    def use(self, version):
        chosen = Release(standin.build(version), version, True) if self.release.is_standin else self.release
        self.site.variables.update(variables_of(pods.runnable(chosen)))
        return self

    def wants(self, port):
        self.site.variables["k3s_helm_charts"] = [{**self.entry, "values": {"port": port}}]
        return self.site

    def fill(self):
        assert wait_for(lambda: self.site.get("pvc")["db"]["status"]["phase"] == "Bound", 120, pause=1)
        self.host.put(f"{volumes.folder(self.site.kubectl, 'default/db')}/rows", "acknowledged")
        return self.data()

    def data(self):
        claim = self.site.get("pvc")["db"]["metadata"]
        rows = self.host.run(f"cat {volumes.folder(self.site.kubectl, 'default/db')}/rows").stdout
        return claim["uid"], claim.get("deletionTimestamp"), rows

    def port(self):
        return self.site.get("services")["db"]["spec"]["ports"][0]["port"]

    def revisions(self):
        records = self.site.get("secrets", "--all-namespaces", "--selector=owner=helm,status=deployed").values()
        return {each["metadata"]["labels"]["name"]: int(each["metadata"]["labels"]["version"]) for each in records}


@long
@pytest.mark.parametrize("version", GENERATIONS)
def test_a_failed_upgrade_keeps_the_data_and_a_corrected_run_heals_it(lab_up, release, version, tmp_path):
    database = Database(lab_up, release, version, tmp_path)
    database.site.run()
    data = database.fill()
    output = flat(database.wants(0).run(fails=True))
    assert (database.data(), database.port()) == (data, 5432)
    if "FAILURE_POLICY" in str(database.site.get("jobs", "--namespace=kube-system")["helm-install-db"]):
        assert "Helm could not install db" in output and 'Service "db" is invalid' in output
    else:
        assert "This k3s has no failurePolicy" in output and "No host was changed" in output
        database.site.variables["k3s_waive"] = "helm-reinstall"
    database.wants(5433).run()
    assert (database.data(), database.port()) == (data, 5433)


@long
def test_a_chart_that_cannot_be_installed_fails_the_run_and_is_drift(lab_up, release, tmp_path):
    site = Database(lab_up, release, GENERATIONS[0], tmp_path).site
    site.variables["k3s_helm_charts"][0].update(name="shop", chart=chart(tmp_path, "shop", "1.0.0", GREETING))
    assert "the shop needs a greeting" in flat(site.run(fails=True, k3s_timeout=75))
    output = flat(site.run(playbook="playbooks/status.yml", fails=True, k3s_status_fail_on="drift"))
    assert "shop" in output and "drift" in output


@long
def test_an_earlier_releases_chart_is_safeguarded_without_a_restart_and_outlives_upgrades(lab_up, release, tmp_path):
    database = Database(lab_up, release, GENERATIONS[0], tmp_path)
    site, earlier = database.site, tmp_path / "earlier"
    earlier.mkdir()
    run(
        ["tar", "-x", "-C", earlier],
        input=run(["git", "-C", CHECKOUT, "archive", EARLIER], text=False).stdout,
        text=False,
    )
    done = site.lab.playbook("site.yml", site.inventory(), "-vv", cwd=earlier, env={"ANSIBLE_CONFIG": "ansible.cfg"})
    assert not done.returncode and f"task path: {earlier}/" in done.stdout, done.stdout + done.stderr
    data, pids = database.fill(), site.pids()
    site.run()
    assert (database.data(), site.pids()) == (data, pids)

    site.kubectl("delete", "secrets", "--selector=owner=helm,name=db")
    assert "let Helm try db again" in flat(
        site.run(playbook="playbooks/status.yml", k3s_status_fail_on="drift", fails=True)
    )
    site.run()
    assert (database.data(), database.revisions()["db"]) == (data, 1)
    for version in GENERATIONS[1:] if release.is_standin else []:
        before = database.revisions()
        database.use(version).site.run()
        after = database.revisions()
        assert sorted(name for name in after if after[name] > before[name]) == ["db", "traefik", "traefik-crd"]
        assert database.data() == data
    site.assert_settled()


@long
def test_traefiks_values_are_waited_for_and_a_bad_one_uninstalls_nothing(lab_up, release, tmp_path):
    def configure(replicas, **options):
        spec = {"valuesContent": f"deployment: {{replicas: {replicas}}}"}
        head = {"apiVersion": "helm.cattle.io/v1", "kind": "HelmChartConfig"}
        config = {**head, "metadata": {"name": "traefik", "namespace": "kube-system"}, "spec": spec}
        output = flat(site.run(k3s_helm_charts=[], k3s_manifests=[{"name": "traefik", "content": config}], **options))
        found = site.get("deployments", "--namespace=kube-system")["traefik"]
        return output, (found["metadata"]["uid"], found["spec"]["replicas"])

    if "traefik" in pods.lacking(release):
        left_out("the release has no image of Traefik")
    site = Database(lab_up, release, GENERATIONS[0], tmp_path).site
    _, (uid, replicas) = configure(2)
    output, traefik = configure(-1, fails=True)
    assert "Helm could not install traefik" in output and traefik == (uid, replicas) == (uid, 2)
    assert configure(1)[1] == (uid, 1)


@pytest.fixture(scope="module")
def site(module_lab_up, release, tmp_path_factory):
    if release.is_standin:
        left_out("the pods that take Cilium's place do not start on the stand-in")
    if reason := pods.unavailable():
        pytest.skip(reason)
    folder, plugins = tmp_path_factory.mktemp("charts"), packages.unpack("containernetworking-plugins")
    lab = module_lab_up("server-1", "agent-1")
    for number, host in enumerate(lab.hosts.values()):
        pods.prepare(host)
        host.put(f"{pods.AGENT}/images/lab-helm.tar", images.helm())
        host.put("/etc/cni/network.json", json.dumps(NETWORK).replace("SUBNET", f"10.42.{number}.0/24"))
        host.run("mkdir -p /opt/cni/bin /etc/cni/net.d")
        host.run(f"cp {plugins}/usr/lib/cni/{{bridge,host-local,loopback}} /opt/cni/bin")
    shop = {"name": "shop", "chart": chart(folder, "shop", "1.0.0", GREETING), "spec": JOB}
    variables = {
        **variables_of(pods.runnable(release)),
        # k3s's bootstrap job does not tolerate this taint by itself.
        "k3s_server_config": {"disable": [*pods.WITHOUT_IMAGES, "coredns"], "node-taint": ["dedicated=api:NoSchedule"]},
        "k3s_waive": "helm-reinstall",  # for a release that has no failurePolicy
        "k3s_cni": "cilium",
        # A version that the plan takes on any kernel from 5.10, with or without BTF.
        "k3s_cni_chart": {"chart": chart(folder, "cilium", "1.18.14", AGENT), "spec": JOB},
        "k3s_helm_charts": [{**shop, "values": {"greeting": "hello"}}],
    }
    return Site(lab, ["server-1"], ["agent-1"], variables)


def greeting(site):
    return site.get("configmaps")["shop"]["data"]["greeting"]


@long
def test_the_run_ends_with_a_pod_network_and_its_charts_installed(site):
    site.run()
    assert (site.ready(), greeting(site)) == (["agent-1", "server-1"], "hello")
    site.assert_settled()


@long
def test_helms_error_is_a_failure_or_on_request_a_warning(site):
    [shop] = site.variables["k3s_helm_charts"]
    shop.update(values={"greting": "hello"}, on_failure="warn")
    assert "the shop needs a greeting" in flat(site.run(k3s_timeout=25))
    del shop["on_failure"]
    assert "the shop needs a greeting" in flat(site.run(fails=True, k3s_timeout=15))
    shop["values"] = {"greeting": "welcome"}
    site.run()
    assert greeting(site) == "welcome"


@long
def test_a_node_that_restarts_is_not_ready_without_its_cni(site):
    site.lab.hosts["agent-1"].run("touch /etc/cni/broken")
    site.host_vars["agent-1"] = {"k3s_host_config": {"kubelet-arg": ["max-pods=100"]}}
    output = flat(site.run("--limit=agent-1", fails=True, k3s_timeout=20))
    assert "Cilium on this node (its pod is not ready" in output and "Failed at 'wait for Cilium'" not in output


@long
def test_a_reset_removes_the_links_and_the_files(site):
    traces = "ls /sys/class/net /etc/cni/net.d /run | grep cilium || true"
    agent = site.lab.hosts["agent-1"]
    agent.run("mkdir /run/cilium")
    assert agent.run(traces).stdout.split() == ["05-cilium.conflist", "cilium", "cilium_host"]
    site.run(playbook="playbooks/reset.yml", k3s_reset_confirm=True)
    assert agent.run(traces).stdout == ""
