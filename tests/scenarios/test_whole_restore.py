"""Restores of clusters with real pods and local volumes. Each class has a cluster, and its tests go in order."""

import json
import re

import pytest

from tests.lab import Lab, images, kube, pods
from tests.lab.base import LabError, wait_for
from tests.scenarios.driver import Site, flat, variables_of
from tests.scenarios.test_backup import BACKUP, RESTORE, SERVER, restore

pytestmark = [pytest.mark.lab, pytest.mark.long]
VERIFY = "playbooks/verify.yml"
# Asks the cluster's DNS for the API's address. A restore leaves kube-proxy a moment to follow.
LOOK_UP = """\
import socket
name = b"".join(bytes([len(part)]) + part for part in b"kubernetes.default.svc.cluster.local.".split(b"."))
for _ in range(4):
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.settimeout(1)
        link.sendto(bytes.fromhex("000101000001000000000000") + name + bytes.fromhex("00010001"), ("10.43.0.10", 53))
        try:
            print(socket.inet_ntoa(link.recv(512)[-4:]))
            break
        except OSError:
            pass
"""
BOOKS = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "books", "namespace": "default"},
    "spec": {
        "storageClassName": "local-path",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "64Mi"}},
    },
}
NOTE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note", "namespace": "default"}}


def cluster_of(release, servers, agents=(), **variables):
    if reason := pods.unavailable():
        pytest.skip(reason)
    disabled = [name for name in pods.WITHOUT_IMAGES if name != "local-storage"]
    variables |= {**variables_of(pods.runnable(release)), "k3s_verify_image": images.BUSYBOX}
    with Lab.up([*servers, *agents]) as lab:
        for host in lab.hosts.values():
            pods.prepare(host)
        site = Site(lab, list(servers), list(agents), {**variables, "k3s_server_config": {"disable": disabled}})
        site.run()
        yield site


def fill(site, node, name, **options):
    """Make a claim, and return the file that is written to its volume."""
    path = f"{site.claim(node, name, **options)}/rows"
    site.lab.hosts[node].put(path, f"of {name}")
    return path


def made(site):
    return sorted(site.get("configmaps", "--selector=made"))


def make(site, *names):
    items = [{**NOTE, "metadata": {"name": name, "labels": {"made": "yes"}}} for name in names]
    site.kubectl("create", "--filename=-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))


def move_dns_to(site, node):
    others = [name for name in site.servers + site.agents if name != node]
    site.kubectl("cordon", *others)
    site.kubectl("delete", "pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")
    site.kubectl("rollout", "status", "--namespace=kube-system", "deployment/coredns")
    site.kubectl("uncordon", *others)
    found = site.get("pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")
    assert [pod["spec"]["nodeName"] for pod in found.values()] == [node]


def assert_dns_serves(site):
    assert site.lab.hosts[site.servers[0]].run("python3 -", input=LOOK_UP).stdout.strip() == "10.43.0.1"


def renew(site, name):
    site.lab.hosts[name].wipe()
    pods.prepare(site.lab.hosts[name])


def published_volumes(output):
    """Return the node and the state of each claim in the run's summary."""
    found = re.findall(r"- claim: (\S+) node: (\S+) path: \S+ (?:state: (\S+))?", flat(output))
    return {claim: f"{node} {state}".strip() for claim, node, state in found}


@pytest.fixture(autouse=True)
def published(monkeypatch):
    monkeypatch.setenv("ANSIBLE_SHOW_CUSTOM_STATS", "true")


class TestInPlace:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, release):
        yield from cluster_of(release, ["s1"], k3s_manifests=[{"name": "ledger", "content": [NOTE, BOOKS]}])

    def test_a_copy_of_sqlite_comes_back_with_its_log_and_every_volume_keeps_its_files(self, site):
        host, names = site.lab.hosts["s1"], sorted(f"map-{number}" for number in range(30))
        site.kubectl("annotate", "persistentvolumeclaim/books", "volume.kubernetes.io/selected-node=s1")
        files = [fill(site, "s1", "shop/db", mounted=True)]
        assert wait_for(lambda: len(site.get("persistentvolumes")) == 2, 60, pause=1)
        [books] = host.run("ls -d /var/lib/rancher/k3s/storage/*_books").stdout.split()
        host.put(f"{books}/rows", "of default/books")
        make(site, *names)
        host.run(f"sleep 2 && systemctl stop k3s && cp -a {SERVER}/db /root/copy && systemctl start k3s")
        source = host.run("test -s /root/copy/state.db-wal && sha256sum /root/copy/state.db*").stdout
        site.run()
        files += [f"{books}/rows", fill(site, "s1", "shop/later")]
        make(site, "later")
        # As if the claim had left the manifest since the backup, and its files had been put back.
        host.run("sleep 2 && systemctl stop k3s")
        host.put(f"{SERVER}/manifests/keelson-ledger.yaml", json.dumps(NOTE))

        output = restore(site, "s1:/root/copy/state.db")
        assert made(site) == names
        assert_dns_serves(site)
        assert host.run("sha256sum /root/copy/state.db*").stdout == source
        assert "Run site.yml to apply the inventory's manifests" in flat(output)
        assert published_volumes(output) == {"default/books": "s1 present", "shop/db": "s1 present"}
        host.run(f"test -e {SERVER}/before-restore-*/manifests/keelson-ledger.yaml")
        site.run()
        assert site.get("persistentvolumeclaims")["books"]["status"]["phase"] == "Bound"
        assert [host.run(f"cat {path}").stdout for path in files] == ["of shop/db", "of default/books", "of shop/later"]

    def test_a_restore_is_undone_from_the_folder_that_it_set_aside(self, site):
        [aside] = site.lab.hosts["s1"].run(f"ls {SERVER}/before-restore-*/db/state.db").stdout.split()
        restore(site, f"s1:{aside}")
        assert ("later" in made(site), len(made(site))) == (True, 31)
        assert sorted(site.get("persistentvolumeclaims", "--namespace=shop")) == ["db", "later"]

    def test_a_volume_that_was_rescued_since_the_backup_is_not_erased(self, site):
        host, folder = site.lab.hosts["s1"], str(site.lab.folder / "backups")
        path = fill(site, "s1", "shop/rescued", mounted=True)
        site.kubectl("delete", "--namespace=shop", "--wait=false", "persistentvolumeclaim/rescued")
        host.run("sleep 2")
        site.run(playbook=BACKUP, k3s_backup_to=folder)
        fill(site, "s1", "shop/newest")
        before = site.pids()
        output = flat(restore(site, folder, fails=True))
        assert f"shop/rescued: the volume s1:{path.removesuffix('/rows')}: its claim was being deleted" in output
        assert (site.pids(), host.run(f"cat {path}").stdout) == (before, "of shop/rescued")
        site.kubectl("delete", "--namespace=shop", "deployment/rescued")
        assert wait_for(lambda: host.run(f"test -e {path}", check=False).returncode, 60, pause=1)
        output = flat(site.run("--check", playbook=RESTORE, k3s_restore_from=folder))
        assert "the cluster forgets them: shop/newest on s1:" in output


class TestAfterALoneServerLostItsDisk:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, release):
        yield from cluster_of(release, ["s1"], ["a1"])

    def test_the_bundle_of_its_empty_successor_is_not_chosen(self, site):
        folder = site.lab.folder / "backups"
        move_dns_to(site, "a1")
        fill(site, "s1", "shop/db")
        fill(site, "a1", "shop/cache")
        make(site, "kept")
        site.lab.hosts["s1"].run("sleep 2")
        output = site.run(playbook=BACKUP, k3s_backup_to=folder, k3s_backup_volumes=False)
        assert "does not hold the files of these volumes: shop/cache on a1, shop/db on s1." in flat(output)
        assert published_volumes(output) == {"shop/cache": "a1", "shop/db": "s1"}
        site.lab.hosts[site.agents.pop()].stop(hard=True)
        renew(site, "s1")
        site.run()
        site.run(playbook=BACKUP, k3s_backup_to=folder)
        output = flat(site.run("--check", playbook=RESTORE, k3s_restore_from=folder, fails=True))
        assert [path.name in output for path in folder.iterdir()] == [True, True]

    def test_the_good_one_restores_and_dns_leaves_the_agent_that_is_gone(self, site):
        good = min((site.lab.folder / "backups").iterdir(), key=lambda path: path.stat().st_mtime)
        renew(site, "s1")
        output = restore(site, str(good), k3s_delete_data="shop/db")
        assert_dns_serves(site)
        assert made(site) == ["kept"]
        assert published_volumes(output) == {"shop/cache": "a1 no-node", "shop/db": "s1 no-folder"}
        site.run(playbook="playbooks/remove_node.yml", k3s_remove="a1")
        site.run(playbook=VERIFY)


class TestOntoOtherNames:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, release):
        yield from cluster_of(release, ["s1", "s2", "s3"])

    def test_the_cluster_serves_when_the_restore_ends_and_the_only_host_has_the_volume(self, site):
        folder = site.lab.folder / "backups"
        move_dns_to(site, "s1")
        path = fill(site, "s2", "shop/db", mounted=True).removesuffix("/rows")
        site.run(playbook=BACKUP, k3s_backup_to=folder)
        for name in site.servers:
            site.lab.hosts[name].stop(hard=True)
        site.servers = ["n1"]
        pods.prepare(site.lab.add("n1"))
        checked = flat(site.run("--check", playbook=RESTORE, k3s_restore_from=folder))
        output = flat(restore(site, str(folder)))
        assert_dns_serves(site)
        site.run(playbook=VERIFY)
        assert f"goes to n1:{path}" in checked
        assert published_volumes(output) == {"shop/db": "s2 restored"}
        site.kubectl("rollout", "status", "--namespace=shop", "deployment/db")
        assert site.kubectl("exec", "--namespace=shop", "deployment/db", "--", "cat", "/data/rows") == "of shop/db"


def test_a_snapshot_that_was_taken_while_etcd_was_full_restores(lab_up):
    config = {"cluster-init": True, "etcd-arg": [f"quota-backend-bytes={24 << 20}"], "disable": ["coredns"]}
    config["disable"] += pods.WITHOUT_IMAGES
    site = Site(lab_up("s1"), ["s1"], [], {"k3s_server_config": config})
    host = site.lab.hosts["s1"]
    site.run()
    make(site, "kept", "busy")

    def rewrite(times):
        for number in range(times):
            busy = {**NOTE, "metadata": {"name": "busy"}, "data": {"text": f"{number:>900000}"}}
            site.kubectl("replace", "--validate=false", "--filename=-", input=json.dumps(busy))

    with pytest.raises(LabError, match="database space exceeded"):
        rewrite(60)
    snapshot, options = site.lab.folder / "full", [f"--endpoints=https://{host.address}:2379"]
    for flag, name in {"cacert": "server-ca.crt", "cert": "client.crt", "key": "client.key"}.items():
        (site.lab.folder / name).write_text(host.run(f"cat {SERVER}/tls/etcd/{name}").stdout)
        options.append(f"--{flag}={site.lab.folder / name}")
    site.lab.run([kube.binaries(kube.KUBECTL_VERSION) / "etcdctl", *options, "snapshot", "save", snapshot], check=True)
    assert "holds etcd's NOSPACE alarm" in flat(restore(site, str(snapshot)))
    rewrite(5)
    assert made(site) == ["kept"]
    site.assert_settled()
