"""Three clusters of one inventory are installed, backed up and upgraded, each time by one command.

On the stand-in one of them has three nodes. The tests share the fleet and go in order.
"""

import json
import re

import pytest

from tests.lab import kube
from tests.scenarios.driver import Site, changes, older_release, variables_of

BREAKS = "/etc/systemd/system/k3s.service.d/broken.conf"


@pytest.fixture(scope="module")
def fleet(module_lab_up, release):
    servers, agents = ["north", "south", "canary"], ["north-2", "north-3"] if release.is_standin else []
    lab = module_lab_up(*servers, *agents)
    variables = {
        **variables_of(older_release()),
        "k3s_cluster_name": "{{ inventory_hostname.split('-')[0] }}",
        "k3s_kubeconfig": f"{lab.folder}/{{{{ k3s_cluster_name }}}}.kubeconfig",
        "k3s_backup_to": lab.folder / "backups",
        "k3s_server_config": {"disable": ["coredns", "local-storage", "metrics-server", "servicelb", "traefik"]},
        "k3s_stages": ["canary", "rest"],
        "k3s_stage": "rest",
        "k3s_cluster_batch": 2,
        "ansible_timeout": 3,
    }
    return Site(lab, servers, agents, variables, {"canary": {"k3s_stage": "canary"}})


def kubectl(fleet, cluster, *args, **options):
    argv = [*kube.kubectl(), f"--kubeconfig={fleet.lab.folder}/{cluster}.kubeconfig", "--request-timeout=20s", *args]
    return fleet.lab.run(argv, check=True, timeout=60, **options).stdout


def results(output):
    table = output.rpartition(" RESULT ")[2]
    return dict(
        re.findall(r"^([a-z]+) +(?:canary +|rest +)?(changed|unchanged|done|failed|offline|not begun)", table, re.M)
    )


def seen(fleet, cluster):
    """Return the cluster's Nodes with their versions, and the name that its data has."""
    nodes = json.loads(kubectl(fleet, cluster, "get", "nodes", "-o", "json"))["items"]
    versions = {node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"] for node in nodes}
    return versions, kubectl(fleet, cluster, "get", "configmap", "mine", "-o", "jsonpath={.data.name}")


def expected(fleet, cluster, version):
    return {host: version for host in fleet.servers + fleet.agents if host.startswith(cluster)}, cluster


def test_one_command_installs_each_with_its_own_token_and_kubeconfig(fleet):
    assert results(fleet.run()) == dict.fromkeys(fleet.servers, "changed")
    for name in fleet.servers:
        kubectl(fleet, name, "create", "configmap", "mine", f"--from-literal=name={name}")
        assert seen(fleet, name) == expected(fleet, name, older_release().version)
    tokens = [fleet.lab.hosts[name].run("cat /var/lib/rancher/k3s/server/token").stdout for name in fleet.servers]
    assert len({part for token in tokens for part in token.split("::")}) == 6
    fleet.assert_settled()


def test_one_command_backs_them_up(fleet):
    assert results(fleet.run(playbook="playbooks/backup.yml")) == dict.fromkeys(fleet.servers, "done")
    bundles = (fleet.lab.folder / "backups").glob("*.tar.gz")
    assert sorted(each.name.partition("-")[0] for each in bundles) == sorted(fleet.servers)
    assert fleet.run(playbook="playbooks/certs.yml").count(" ok\n") == 3


def test_a_broken_canary_stops_the_rest(fleet, release):
    fleet.variables.update(variables_of(release))
    canary, others = fleet.lab.hosts["canary"], fleet.pids("north", "south")
    canary.run(f"mkdir -p $(dirname {BREAKS}) && printf '[Service]\\nExecStartPre=/bin/false\\n' > {BREAKS}")
    canary.run("systemctl daemon-reload")
    output = fleet.run(fails=True, k3s_timeout=40)
    assert results(output) == {"canary": "failed", "north": "not begun", "south": "not begun"}
    assert fleet.pids("north", "south") == others
    canary.run(f"rm {BREAKS} && systemctl daemon-reload")


def test_an_offline_site_is_passed_over_and_catches_up_in_the_next_run(fleet, release):
    fleet.lab.hosts["south"].stop()
    assert results(fleet.run(k3s_offline="skip")) == {"canary": "changed", "north": "changed", "south": "offline"}
    assert results(fleet.run(playbook="playbooks/status.yml")) == {
        "canary": "done",
        "north": "done",
        "south": "offline",
    }
    fleet.lab.hosts["south"].start()
    output = fleet.run(k3s_offline="skip")
    assert results(output) == {"canary": "unchanged", "north": "unchanged", "south": "changed"}
    assert list(changes(output)) in (["south"], ["north", "south"])  # the first host writes the kubeconfigs
    for name in fleet.servers:
        assert seen(fleet, name) == expected(fleet, name, release.version)


@pytest.mark.long
def test_a_site_on_a_new_machine_finds_its_bundle_in_the_shared_folder(fleet, release):
    fleet.lab.hosts["south"].wipe()
    variables = {"k3s_restore_from": fleet.lab.folder / "backups", "k3s_restore_confirm": True}
    fleet.run("--limit=south", playbook="playbooks/restore.yml", **variables, **variables_of(older_release()))
    assert seen(fleet, "south") == expected(fleet, "south", older_release().version)


@pytest.mark.long
def test_a_renewal_and_a_compaction_span_them(fleet):
    before = fleet.pids()
    output = fleet.run(playbook="playbooks/certs.yml", node_certs_renew=True, node_certs_renew_before="400d")
    assert results(output) == dict.fromkeys(fleet.servers, "changed")
    assert not before.items() & fleet.pids().items()
    assert set(results(fleet.run(playbook="playbooks/compact.yml"))) == set(fleet.servers)
    assert [seen(fleet, name)[1] for name in fleet.servers] == fleet.servers
