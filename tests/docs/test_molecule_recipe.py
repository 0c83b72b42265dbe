"""The recipe for molecule, on a scripted node. tests/scenarios/test_recipes.py also verifies and cleans up."""

import json
import os
from pathlib import Path

import pytest

from tests import scripted
from tests.docs import recipes
from tests.lab.base import CHECKOUT, TOOLS, run
from tests.packaging import tools
from tests.scripted import living
from tests.scripted.fleet import Fleet


@pytest.mark.long
def test_the_role_founds_a_cluster_and_then_changes_nothing(tmp_path):
    inventory = recipes.write_role(tmp_path / "role")
    living.save(tmp_path, living.Shop("molecule"))
    variables = {**Fleet(tmp_path, []).variables, "k3s_cluster_name": "molecule"}
    inventory.write_text(json.dumps({"server": {"hosts": {"s1-molecule": None}}, "all": {"vars": variables}}))
    env = {
        "PATH": f"{TOOLS}{os.pathsep}{os.defpath}",
        "HOME": str(tmp_path),
        "LANG": "C.UTF-8",
        "KEELSON_SCRIPT": str(tmp_path),
        "PYTHONPATH": str(CHECKOUT),
        "ANSIBLE_COLLECTIONS_PATH": str(tools.install(tools.build(tmp_path), tmp_path)),
        "ANSIBLE_VARS_PLUGINS": str(Path(scripted.__file__).with_name("vars_plugins")),
    }
    for step in ("converge", "idempotence"):
        run(["molecule", step], cwd=tmp_path / "role", env=env)
    assert (tmp_path / "calls").read_text().count("service.start") == 1
    others = [inventory.with_name(name) for name in ("verify.yml", "cleanup.yml")]
    run(["ansible-playbook", "--syntax-check", "--inventory", inventory, *others], cwd=tmp_path, env=env)
