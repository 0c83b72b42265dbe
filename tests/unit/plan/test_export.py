"""A running cluster's settings as an inventory, read back by Ansible itself."""

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.evaluation import plain
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations import export

from tests.unit.plan.layouts import TOKEN, VIP, tim
from tests.unit.plan.test_adoption import LAYOUTS, settings
from tests.unit.plan.world import VERSION, World, converged, waves


def exported(world):
    return export.inventory(world.observe()[0])


def use_only(world, document, tmp_path):
    path = tmp_path / "k3s-variables.yml"
    path.write_text(export.render(document))
    groups = plain(DataLoader().load_from_file(str(path)))
    world.variables, world.host_variables = groups.pop("all")["vars"], {}
    for group in groups.values():
        for name, own in group["hosts"].items():
            world.set(name, **group["vars"], **own)
    return world.set(k3s_keep_adopted=False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_export_alone_keeps_a_foreign_cluster_as_it_runs(built_by, layout, tmp_path):
    world = built_by(layout)
    before, document = settings(world), exported(world)
    assert TOKEN not in export.render(document)
    assert use_only(world, document, tmp_path).plan().findings.warnings == []
    assert settings(world.run()) == before


@pytest.mark.parametrize("endpoint", ["k3s.example.org", "near.example.org"])
def test_the_export_of_our_own_cluster_changes_nothing(endpoint, tmp_path):
    config = {"write-kubeconfig-mode": "0640", "kubelet-arg": ["provider-id={{ odd }}"], "node-label": ["on=no"]}
    world = World(3, 2, k3s_server_config=config, k3s_api_endpoint="k3s.example.org")
    world.set("a2", k3s_host_config={"node-ip": "198.18.0.2"}, k3s_api_endpoint=endpoint).run()
    document = exported(world)
    assert world["s1"]["identity"]["agent_password"] not in export.render(document)
    assert '!unsafe "provider-id={{ odd }}"' in export.render(document)
    assert waves(use_only(world, document, tmp_path).plan()) == []


def test_what_is_shared_is_said_once(built_by):
    document = exported(built_by(tim))
    assert document["all"]["vars"] == {"k3s_version": VERSION, "k3s_api_endpoint": f"https://{VIP}:6443"}
    shared = {"disable": ["servicelb", "traefik"], "flannel-iface": "eth0", "tls-san": [VIP]}
    assert document["server"]["vars"] == {"k3s_server_config": shared}
    assert document["server"]["hosts"]["s2"] == {"k3s_host_config": {"node-ip": ["192.0.2.2"]}}


def test_an_address_stays_with_its_host_even_if_that_is_the_only_one():
    document = exported(converged(1, 1, k3s_server_config={"node-ip": "192.0.2.1"}))
    assert document["server"]["hosts"] == {"s1": {"k3s_host_config": {"node-ip": ["192.0.2.1"]}}}
    assert "k3s_api_endpoint" not in document["all"]["vars"]
