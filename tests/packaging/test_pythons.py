"""The oldest Python on a node, and a controller that lacks a package."""

import json
import os
import re
import sys
from pathlib import Path

import ansible
import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.s3 import Bucket

from tests import scripted
from tests.api.server import Authority
from tests.lab.base import TOOLS, run
from tests.packaging import tools
from tests.scripted.fleet import Fleet
from tests.scripted.fleet import results as results_of
from tests.scripted.living import Shop
from tests.unit.plan.world import converged
from tests.unit.test_layouts import LAYOUTS

IMPORT_ALL = """
import importlib, pathlib, sys
assert sys.version_info[:2] == (3, 9)
root = pathlib.Path(sys.argv[1])
for folder in ("modules", "module_utils"):
    for path in root.glob(f"ansible_collections/keelson/k3s/plugins/{folder}/**/*.py"):
        print(importlib.import_module(".".join(path.relative_to(root).with_suffix("").parts)).__name__)
"""


def play(folder, installed, tasks, programs=TOOLS, env=None):
    """Run tasks on this machine, as a node with a bare Python 3.9. Return the results by the tasks' names."""
    steps = [{**task, "register": name, "ignore_errors": True} for name, task in tasks.items()]
    results = "{{ {" + ", ".join(f"'{name}': {name}" for name in tasks) + "} | to_json }}"
    steps.append({"ansible.builtin.copy": {"content": results, "dest": str(folder / "results.json")}})
    variables = {"ansible_python_interpreter": str(tools.python("3.9")), "ansible_pipelining": True}
    content = {"hosts": "all", "connection": "local", "gather_facts": False, "vars": variables, "tasks": steps}
    (folder / "play.yml").write_text(yaml.safe_dump([content]))
    tools.as_stranger([programs / "ansible-playbook", "--inventory=node,", "play.yml"], folder, installed, env)
    return json.loads((folder / "results.json").read_text())


def write_config(folder):
    given = {"config": {"tls-san": ["192.0.2.7"]}, "k3s_version": "v1.31", "addresses": ["192.0.2.1"]}
    return {"keelson.k3s.k3s_server_config": {**given, "hostname": "node", "path": str(folder / "config.yaml")}}


def check_pair(folder):
    for name, text in zip(("node.crt", "node.key"), Authority().issue("node")):
        (folder / name).write_text(text)
    return {
        "keelson.k3s.node_cert_check": {"cert_path": str(folder / "node.crt"), "key_path": str(folder / "node.key")}
    }


def test_all_that_a_module_ships_imports_on_a_bare_python_39(installed, tmp_path):
    (tmp_path / "ansible").symlink_to(Path(ansible.__file__).parent)
    env = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{installed}"}
    imported = run([tools.python("3.9"), "-BS", "-c", IMPORT_ALL, installed], env=env, cwd=tmp_path).stdout.split()
    assert "ansible_collections.keelson.k3s.plugins.module_utils.node.survey" in imported


def test_node_code_uses_nothing_newer_than_python_39(installed):
    """An import does not reach the calls inside functions."""
    plugins = installed / "ansible_collections/keelson/k3s/plugins"
    argv = [TOOLS / "vermin", "--target=3.9-", "--violations", "--no-tips", "--no-config-file", "--processes=1"]
    done = run([*argv, plugins / "modules", plugins / "module_utils"], check=False)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("version", [tools.OLDEST, tools.NEWEST])
def test_modules_run_on_python_39(installed, tmp_path, version):
    kubernetes = {"keelson.k3s.mic_identity_info": {"kubeconfig": str(tmp_path / "absent")}}
    tasks = {"config": write_config(tmp_path), "pair": check_pair(tmp_path), "kubernetes": kubernetes}
    results = play(tmp_path, installed, tasks, tools.ansible_core(version))
    assert "192.0.2.7" in results["config"]["effective"]["sans"], results["config"]
    assert yaml.safe_load((tmp_path / "config.yaml").read_text())["tls-san"] == ["192.0.2.7"]
    (certificate,) = results["pair"]["certificates"]
    assert (certificate["subject"], set(certificate["reasons"]) - {"expiring"}) == ("node", set())
    assert f"{tools.python('3.9')} -m pip install kubernetes" in results["kubernetes"]["msg"]


def test_a_node_is_rolled_on_the_oldest_ansible_core(tmp_path):
    """It turns a template's result into text, and back only if that reads as a literal."""
    programs = tools.ansible_core(tools.OLDEST)
    done = scripted.play(converged(1, 1), tmp_path, "site", tools=programs, groups=LAYOUTS["PyratLabs"])
    assert (done.failed, done.hosts_of("service.wait")) == (False, ["s1"]), done.output
    assert "DEPRECATION" not in done.output


@pytest.mark.parametrize("version", [tools.OLDEST, tools.NEWEST])
def test_a_fleet_is_rolled_out_past_a_failure_on_the_oldest_and_the_newest_ansible_core(tmp_path, version):
    variables = {"k3s_config": {"debug": True}, "k3s_cluster_batch": 2, "k3s_max_failed_clusters": 1}
    fleet = Fleet(tmp_path, [Shop(name).run() for name in "abd"], **variables)
    fleet["a"].errors["s1-a", "service.start"] = "No space left on device."
    done = fleet.run("site", tools=tools.ansible_core(version))
    assert results_of(done) == {"a": "failed", "b": "changed", "d": "changed"}, done.output


def test_a_missing_netaddr_is_named_with_the_command_for_ansibles_own_python(installed, tmp_path):
    (tmp_path / "netaddr.py").write_text("raise ModuleNotFoundError(name='netaddr')")
    results = play(tmp_path, installed, {"config": write_config(tmp_path)}, env={"PYTHONPATH": str(tmp_path)})
    assert re.search(rf"{TOOLS}/python\S* -m pip install netaddr", results["config"]["msg"])
    assert not (tmp_path / "config.yaml").exists()


def test_a_missing_boto3_is_named_likewise(monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(KeelsonError, match=re.escape(f"{sys.executable} -m pip install boto3")):
        Bucket("backups", {})
