"""What an earlier release of the collection stored opens whole in this one. The tests go in order."""

import pytest

from tests.lab.base import CHECKOUT, run
from tests.packaging import releases
from tests.scenarios.driver import Site, changes, flat
from tests.scenarios.test_volumes import with_provisioner
from tests.scenarios.witness import witnessed

COMMITS = releases.commits()
PREVIOUS = max((each for each in COMMITS if each != releases.VERSION), key=releases.number)
RELEASES = [pytest.param(each, marks=() if each == PREVIOUS else pytest.mark.long) for each in COMMITS]
PASSPHRASE = "as it was é then"
SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"answer": "no"}}
RULES = {"configs": {"registry.test": {"auth": {"username": "puller", "password": "of an earlier day"}}}}


@pytest.fixture(scope="module", params=RELEASES)
def site(request, release, module_lab_up, tmp_path_factory):
    """A cluster, and its backup, that the earlier release made."""
    earlier = tmp_path_factory.mktemp("earlier")
    archive = run(["git", "-C", CHECKOUT, "archive", COMMITS[request.param]], text=False).stdout
    run(["tar", "-x", "-C", earlier], input=archive, text=False)
    lab = module_lab_up("server-1", "agent-1")
    variables = {
        "k3s_server_config": {"cluster-init": True, "secrets-encryption": True, **with_provisioner(lab, release)},
        "k3s_manifests": [{"name": "settings", "content": [SETTINGS]}],
        "k3s_backup_to": lab.folder / "backups",
        "k3s_backup_passphrase": PASSPHRASE,
    }
    agent = {"k3s_labels": {"rack": "7"}, "k3s_taints": "dedicated=gpu:NoSchedule", "k3s_registries": RULES}
    made = Site(lab, ["server-1"], ["agent-1"], variables, {"agent-1": agent})

    def play(playbook):
        done = lab.playbook(playbook, made.inventory(), "-vv", cwd=earlier, env={"ANSIBLE_CONFIG": "ansible.cfg"})
        assert not done.returncode, done.stdout + done.stderr
        assert f"task path: {earlier}/" in done.stdout
        assert f"task path: {CHECKOUT}/" not in done.stdout

    # Since 0.3.0, hosts remember their cluster, and a backup holds the volumes.
    made.knows_data = releases.number(request.param) >= (0, 3)
    play("site.yml")
    made.kubectl("create", "secret", "generic", "kept", "--from-literal=text=kept")
    made.folder = made.claim("agent-1", "shop/db")
    lab.hosts["agent-1"].put(f"{made.folder}/rows", "of an earlier day")
    play("playbooks/backup.yml")
    yield made
    lab.down()


def node_has(site):
    node = site.get("nodes")["agent-1"]
    return {"rack", "theirs", "dedicated"} & {
        *node["metadata"]["labels"],
        *(taint["key"] for taint in node["spec"].get("taints", [])),
    }


def test_the_hosts_learn_of_their_cluster_and_nothing_restarts(site):
    kubeconfig, before = site.lab.kubeconfig.read_bytes(), site.pids()
    output = site.run()
    assert site.knows_data or output.count("updated files without a restart") == 2
    assert site.pids() == before
    for name in before:
        mounts = site.lab.hosts[name].run(f"systemctl show -P RequiresMountsFor {site.service(name)}").stdout
        assert "/var/lib/rancher/k3s" in mounts.split()
    assert "Belongs to the cluster k3s" in flat(site.run(fails=True, k3s_cluster_name="other"))
    site.assert_settled()
    assert site.lab.kubeconfig.read_bytes() == kubeconfig
    output = site.run(playbook="playbooks/status.yml")
    assert output.count("do nothing") == 2
    assert "Last backup: 0." in output


def test_its_labels_taints_and_manifests_are_still_known_as_ours(site):
    site.kubectl("label", "node", "agent-1", "theirs=kept")
    assert node_has(site) == {"rack", "dedicated", "theirs"}
    assert "settings" in site.get("configmaps")
    before = site.pids("server-1")  # the agent registered with its taint, and restarts once without it
    unmarked = Site(site.lab, site.servers, site.agents, site.variables, {"agent-1": {"k3s_registries": RULES}})
    assert changes(unmarked.run(k3s_manifests=None))
    assert node_has(site) == {"theirs"}
    assert "settings" not in site.get("configmaps")
    assert site.pids("server-1") == before


def test_its_backup_restores(site):
    site.kubectl("delete", "secret", "kept")
    if site.knows_data:
        site.lab.hosts["agent-1"].put(f"{site.folder}/rows", "of a later day")
    with witnessed(site) as seen:
        site.run(
            playbook="playbooks/restore.yml", k3s_restore_from=site.lab.folder / "backups", k3s_restore_confirm=True
        )
        seen.writer.acknowledged.clear()  # all are newer than the backup
    assert site.get("secrets")["kept"]["data"] == {"text": "a2VwdA=="}
    assert node_has(site) == {"rack", "dedicated"}
    assert "settings" in site.get("configmaps")
    site.assert_all_ready()
    assert site.lab.hosts["agent-1"].run(f"cat {site.folder}/rows").stdout == "of an earlier day"
