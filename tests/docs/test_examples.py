"""The example inventories make a valid plan, and the modules' examples say as whom they run."""

import ipaddress
import json
import subprocess

import jinja2
import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.features import registry as features
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.table import TABLE

from tests.docs import sources
from tests.lab.base import CHECKOUT, TOOLS
from tests.unit.plan.world import World, steps, waves

VAULT = {"vault_registry_password": "of-the-registry", "vault_rancher_password": "of-rancher-s-admin"}
THREE = ["create server-1", "join server-2", "join server-3", "update server-1"]
# The waves of each, and work that shows that its own subject has reached the plan.
EXPECTED = {
    "single-node": (["create server-1"], set()),
    "ha": ([*THREE, "join agent-1, join agent-2"], {"start the virtual IP", "set labels and taints"}),
    "offline": (["create server-1", "join agent-1"], {"registries"}),
    "home-lab": ([*THREE, "join agent-1"], {"start the virtual IP", "wait for Cilium", "give MetalLB its addresses"}),
    "calico": (["create server-1", "join agent-1"], {"wait for Helm to install calico"}),
    "rancher": (THREE, set()),
    "azure": ([*THREE, "join agent-1"], set()),
}


def rendered(value, known):
    if isinstance(value, dict):
        return {key: rendered(item, known) for key, item in value.items()}
    if isinstance(value, str):
        return jinja2.Template(value, undefined=jinja2.StrictUndefined).render(known)
    return [rendered(item, known) for item in value] if isinstance(value, list) else value


class Example(World):
    """The bare hosts of an inventory file, as Ansible reads it."""

    def __init__(self, path):
        super().__init__(servers=0, k3s_version="stable")
        argv = [TOOLS / "ansible-inventory", "--inventory", path, "--list"]
        listing = json.loads(subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout)
        for name, given in listing["_meta"]["hostvars"].items():
            self.set(name, **rendered(given, {**VAULT, **given}))
        self.add(*listing["server"]["hosts"], *listing.get("agent", {}).get("hosts", []))
        for name, given in self.host_variables.items():
            self._answer(name, features.survey_options(given, {}))

    def address(self, name):
        return self.host_variables[name]["ansible_host"]

    def _answer(self, name, asked_for):
        """The parts of a survey that are collected only on request."""
        contents = self[name]["contents"]
        if "registries" in asked_for:
            contents["registries"] = {**asked_for["registries"], "text": None}
        if "vip" in asked_for:
            network = ipaddress.ip_network(f"{self.address(name)}/24", strict=False)
            link = {"interface": "eth0", "network": str(network)}
            contents["vip"] = {
                "program": None,
                "python": "/usr/bin/python3",
                "openrc": False,
                "running": False,
                "neighbour": None,
                "read_only": False,
                "link": link if ipaddress.ip_address(asked_for["vip"]["address"]) in network else None,
            }


def test_every_example_has_its_case():
    assert {path.stem for path in CHECKOUT.glob("examples/*.yml")} == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_an_example_founds_its_cluster(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "releases").mkdir()
    world = Example(CHECKOUT / f"examples/{name}.yml")
    plan, (order, work) = world.plan(), EXPECTED[name]
    assert waves(plan) == order
    assert plan.findings.warnings == []
    assert work <= {what for each in steps(plan).values() for what in each}

    used = {key for given in world.host_variables.values() for key in given}
    assert used - set(TABLE) == {"ansible_host", "ansible_user"}


@pytest.mark.parametrize("module", sources.MODULES)
def test_a_modules_example_is_root_on_a_node_and_not_on_the_controller(module):
    """tests/api/test_module_examples.py runs them, but with no sudo."""
    calls = [task for task in yaml.safe_load(sources.module(module)["examples"]) if f"keelson.k3s.{module}" in task]
    assert {task.get("become") == ("delegate_to" not in task) for task in calls} == {True}
