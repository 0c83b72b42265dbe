"""Ordinary mistakes cost no volume its files. The tests of a class share one cluster and go in order."""

import json

import pytest

from tests.lab import pods, volumes
from tests.lab.base import wait_for
from tests.scenarios.driver import Site, changes, flat

DATA, DISK = "/var/lib/rancher/k3s", "/var/lib/rancher/disk"
BACKUP, REMOVE, RESET = (f"playbooks/{name}.yml" for name in ("backup", "remove_node", "reset"))
SHOP = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}
SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "shop"}}
DB = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "db", "namespace": "shop", "annotations": {"volume.kubernetes.io/selected-node": "agent-1"}},
    "spec": {
        "storageClassName": "local-path",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "64Mi"}},
    },
}


def with_provisioner(lab, release, *names):
    """Prepare the hosts and return the servers' settings. The stand-in makes volumes without a pod; k3s needs one."""
    if release.is_standin:
        return {}
    for name in names or lab.hosts:
        pods.prepare(lab.hosts[name])
    return {"disable": pods.lacking(release)}


def build(lab, release, servers, agents, **variables):
    config = with_provisioner(lab, release)
    site = Site(lab, servers, agents, {"k3s_cluster_name": "prod", "k3s_server_config": config, **variables})
    site.run()
    return site


class Rows:
    """A file on a claim's volume."""

    def __init__(self, site, node, claim):
        self.site, self.host, self.claim = site, site.lab.hosts[node], claim
        assert wait_for(lambda: self._state()[1] == "Bound", 150)
        self.before, self.path = self._state(), f"{volumes.folder(site.kubectl, claim)}/rows"
        self.host.put(self.path, f"the rows of {claim}")

    def _state(self):
        namespace, name = self.claim.split("/")
        found = self.site.get("pvc", f"--namespace={namespace}").get(name, {"metadata": {}, "status": {}})
        return found["metadata"].get("uid"), found["status"].get("phase"), found["metadata"].get("deletionTimestamp")

    def on_disk(self):
        return self.host.run(f"cat {self.path}", check=False).stdout == f"the rows of {self.claim}"

    def assert_kept(self):
        assert (self._state(), self.on_disk()) == (self.before, True)


def claim(site, node, name):
    site.claim(node, name)
    return Rows(site, node, name)


def refusal(site, *args, **options):
    output = site.run(*args, fails=True, **options)
    assert changes(output) == {}
    return flat(output)


def boot_without_the_disk(host):
    host.run(f"systemctl stop 'k3s*'; mountpoint -q {DATA} || {{ mv {DATA} {DISK} && mkdir {DATA}; }}")
    host.stop(hard=True)
    host.power_on()
    assert wait_for(lambda: host.running and not host.run("systemctl is-active ssh", check=False).returncode, 60)


def mount_the_disk(host):
    host.run(f"mount --bind {DISK} {DATA}")


def assert_not_started(host):
    assert wait_for(lambda: "Is its disk mounted?" in host.run("journalctl -b -o cat -u 'k3s*'").stdout, 30)
    assert host.run(f"ls -A {DATA}").stdout == ""


class TestOneServer:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, module_lab_up, release):
        lab = module_lab_up("server-1", "agent-1")
        manifests = [{"name": "shop", "content": [SHOP, DB, SETTINGS]}]
        yield build(lab, release, ["server-1"], ["agent-1"], k3s_manifests=manifests)
        lab.down()

    @pytest.fixture(scope="class")
    @classmethod
    def rows(cls, site):
        return Rows(site, "agent-1", "shop/db")

    def test_variables_that_are_not_loaded_delete_nothing(self, site, rows):
        by_hand = claim(site, "server-1", "shop/by-hand")
        assert "k3s_delete_data=shop/db,shop,shop/by-hand" in refusal(site, k3s_manifests=None)
        without = [{"name": "shop", "content": [SHOP, SETTINGS]}]
        assert "k3s_delete_data=shop/db " in refusal(site, k3s_manifests=without)
        rows.assert_kept()
        by_hand.assert_kept()

    def test_a_renamed_file_keeps_its_objects_but_for_one_that_holds_nothing(self, site, rows):
        site.variables["k3s_manifests"] = [{"name": "store", "content": [SHOP, DB]}]
        assert "delete ConfigMap settings in shop" in site.run()
        rows.assert_kept()
        assert "settings" not in site.get("configmaps", "--namespace=shop")

    def test_a_claim_goes_once_it_is_named(self, site, rows):
        site.variables["k3s_manifests"] = [{"name": "store", "content": [SHOP]}]
        site.run("-e", "k3s_delete_data=shop/db")
        assert wait_for(lambda: not rows.on_disk(), 90)
        assert list(site.get("pvc", "--namespace=shop")) == ["by-hand"]

    def test_a_node_is_removed_only_once_its_volumes_are_named(self, site):
        rows = claim(site, "agent-1", "ledger/db")
        volume = site.get("pvc", "--namespace=ledger")["db"]["spec"]["volumeName"]
        site.kubectl("patch", "pv", volume, "-p", json.dumps({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}))
        assert "ledger/db: the files of a volume, 21 bytes" in refusal(site, playbook=REMOVE, k3s_remove="agent-1")
        assert "k3s_delete_data=ledger/db" in refusal(site, "--limit=agent-1", playbook=RESET, k3s_reset_confirm=True)
        rows.assert_kept()
        site.assert_all_ready()
        site.run("-e", "k3s_delete_data=ledger/db", playbook=REMOVE, k3s_remove="agent-1")
        site.agents = []
        assert (rows.on_disk(), site.ready()) == (False, ["server-1"])

    def test_a_server_without_its_disk_makes_no_empty_cluster(self, site):
        host, backups = site.lab.hosts["server-1"], site.lab.folder / "backups"
        rows = claim(site, "server-1", "lone/db")
        site.run(playbook=BACKUP, k3s_backup_to=backups, k3s_backup_volumes="lone")
        boot_without_the_disk(host)
        assert_not_started(host)
        assert "Is the disk with the data mounted?" in refusal(site)

        # As under OpenRC, or by hand, k3s starts all the same.
        host.run("rm /etc/systemd/system/k3s.service.d/zz-*; systemctl daemon-reload")
        assert wait_for(lambda: host.run("k3s kubectl get --raw=/readyz", check=False).stdout == "ok", 120, pause=2)
        assert "holds another cluster than this host last ran with" in refusal(site)
        assert "Is its disk mounted?" in refusal(site, playbook=BACKUP, k3s_backup_to=backups)
        assert len(list(backups.glob("*.tar.gz"))) == 1

        host.run("systemctl stop k3s")
        mount_the_disk(host)
        site.run()
        rows.assert_kept()

    def test_a_new_machine_founds_no_cluster_where_the_backups_lie(self, site):
        site.lab.hosts["server-1"].wipe()
        assert "k3s_backup_to has backups of one of this name" in refusal(
            site, k3s_backup_to=site.lab.folder / "backups"
        )
        assert "create the cluster" in site.run("--check")


@pytest.mark.long
class TestThreeServers:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, module_lab_up, release):
        servers = ["server-1", "server-2", "server-3"]
        lab = module_lab_up(*servers)
        return build(lab, release, servers, [], k3s_manifests=[{"name": "shop", "content": [SHOP]}])

    def test_another_clusters_inventory_changes_nothing(self, site):
        rows = claim(site, "server-3", "shop/db")
        other = [{"name": "own", "content": [{**SHOP, "metadata": {"name": "staging"}}]}]
        staging = Site(site.lab, ["server-3"], [], {"k3s_cluster_name": "staging", "k3s_manifests": other})
        for said in (refusal(staging), refusal(staging, "--check", playbook=RESET)):
            assert "Belongs to the cluster prod, but this inventory is for staging" in said
            assert "Ready servers that this inventory lacks, among server-1, server-2" in said
        rows.assert_kept()
        assert "staging" not in site.get("namespaces")

    def test_a_server_without_its_disk_is_not_replaced(self, site):
        host, rows = site.lab.hosts["server-2"], claim(site, "server-2", "ledger/db")
        site.kubectl("label", "node", "server-2", "by=hand")
        boot_without_the_disk(host)
        said = refusal(site)
        assert "server-2: Was a ready node" in said and "k3s_delete_data=ledger/db" in said
        assert_not_started(host)
        mount_the_disk(host)
        assert wait_for(lambda: not host.run("systemctl is-active k3s", check=False).returncode, 120, pause=2)
        site.run()
        site.assert_all_ready()
        rows.assert_kept()
        assert site.get("nodes")["server-2"]["metadata"]["labels"]["by"] == "hand"
