"""What follows a roll, and the volumes, in a fleet of two clusters with pods."""

from functools import partial

import pytest

from tests.lab import pods, volumes
from tests.lab.base import wait_for
from tests.scenarios.driver import Site, variables_of
from tests.scenarios.test_fleet import kubectl, results
from tests.unit.identity.samples import AZURE, declared

pytestmark = pytest.mark.long
NAMES = ["north", "south"]


@pytest.fixture(scope="module")
def fleet(module_lab_up, release):
    runnable, lab = pods.runnable(release), module_lab_up(*NAMES, "vault")
    for name in NAMES:
        pods.prepare(lab.hosts[name])
    variables = {
        **variables_of(runnable),
        "k3s_cluster_name": "{{ inventory_hostname }}",
        "k3s_kubeconfig": f"{lab.folder}/{{{{ k3s_cluster_name }}}}.kubeconfig",
        "k3s_server_config": {"disable": [name for name in pods.WITHOUT_IMAGES if name != "local-storage"]},
        "k3s_servers": NAMES,
        "k3s_cluster_batch": 2,
        "k3s_backup_to": "vault:/srv/backups",
        "k3s_backup_passphrase": "a long random text",
    }
    return Site(lab, [*NAMES, "vault"], [], variables)


def test_each_is_verified_and_gets_its_own_add_ons_and_one_that_fails_touches_no_other(fleet):
    add_on = {"mic_identity_enabled": True, "mic_identity_azure": AZURE, "mic_identity_wait": False}
    add_on["k3s_waive"] = ["nmi-unreachable"]
    add_on["mic_identity_identities"] = [{**declared("web", "default"), "name": "of-{{ k3s_cluster_name }}"}]
    output = fleet.run(k3s_verify=True, **add_on)
    assert (results(output), output.count(" NETWORK ")) == (dict.fromkeys(NAMES, "changed"), 2)
    for name in NAMES:
        assert (
            kubectl(fleet, name, "get", "azureidentities", "-o", "jsonpath={.items[*].metadata.name}") == f"of-{name}"
        )
    assert results(fleet.run(**add_on)) == dict.fromkeys(NAMES, "unchanged")

    add_on["mic_identity_identities"][0]["name"] = "new"
    kubectl(fleet, "north", "create", "quota", "none", "--hard=count/azureidentities.aadpodidentity.k8s.io=0")
    assert wait_for(lambda: kubectl(fleet, "north", "get", "quota", "none", "-o", "jsonpath={.status.hard}"), 60)
    assert results(fleet.run(fails=True, **add_on)) == {"north": "failed", "south": "changed"}
    assert results(fleet.run(playbook="playbooks/verify.yml")) == dict.fromkeys(NAMES, "done")


def test_volumes_of_the_same_name_go_to_one_folder_and_each_comes_back_to_its_own_cluster(fleet):
    fleet.run()
    folders = {name: volumes.claim(partial(kubectl, fleet, name), name, "shop/db", mounted=True) for name in NAMES}
    for name, folder in folders.items():
        fleet.lab.hosts[name].put(f"{folder}/rows", name)
    assert results(fleet.run(playbook="playbooks/backup.yml")) == dict.fromkeys(NAMES, "done")
    variables = {"k3s_restore_from": "vault:/srv/backups", "k3s_restore_confirm": True, "k3s_restore_volumes": "shop"}
    for name, folder in folders.items():
        fleet.lab.hosts[name].put(f"{folder}/rows", "spoilt")
        fleet.run(f"--limit={name}", playbook="playbooks/restore.yml", **variables)
        assert fleet.lab.hosts[name].run(f"cat {folder}/rows").stdout == name
