"""What a node and the controller compile, and how Mitogen knows a module."""

import json
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from ansible_mitogen.planner import NewStylePlanner

from tests.lab.base import CHECKOUT

PLUGINS = "ansible_collections/keelson/k3s/plugins"
# Under module_utils/. A folder stands for all its files.
NOT_FOR_AN_AGENT = (
    "download",
    "node/backup/",
    "node/binary",
    "node/facts/cluster",
    "node/facts/datastore",
    "node/facts/etcd",
    "node/features/cni",
    "node/features/load_balancer",
    "node/features/manifests/",
    "node/features/vip/",
    "node/reset/",
    "node/rollout/grpc",
    "node/workloads/",
)
# The host is made to look like a running agent, which is all that is faked. Every collector then reads this machine.
SURVEY_AN_AGENT = """
import json, os, sys
compiled = []
sys.addaudithook(lambda event, arguments: event == "compile" and compiled.append(str(arguments[1])))
sys.path.insert(0, sys.argv[1])
from ansible_collections.keelson.k3s.plugins.module_utils.node import payload
payload.speed_up()
from ansible_collections.keelson.k3s.plugins.module_utils.node import survey
from ansible_collections.keelson.k3s.plugins.module_utils.node.init_system import systemd
os.geteuid, systemd.available, systemd.state = lambda: 0, lambda: True, lambda *_: systemd.State("active", "running")
survey.health._node_not_ready_reason, survey.record.load = lambda *_: None, dict
named, profile = {"data_dir": None, "token_files": [], "files": []}, {"role": "agent", "node_name": "a"}
found = survey.survey("agent", named, {"firewall": False}, {**profile, "data_dir": sys.argv[2]})
assert found["not_ready_reason"] is None and found["contents"]["live"] == {}, found
print(json.dumps({"compiled": compiled, "file": survey.__file__}))
"""


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    """Run an agent's survey from a zip file like Ansible's."""
    folder = tmp_path_factory.mktemp("payload")
    names = {f"{PLUGINS}/{path.relative_to(CHECKOUT / 'plugins')}": path for path in sources("module_utils")}
    with zipfile.ZipFile(folder / "payload.zip", "w") as archive:
        for package in {parent for name in names for parent in list(Path(name).parents)[:-1]}:
            archive.writestr(f"{package}/__init__.py", "")
        for name, path in names.items():
            archive.write(path, name)
    argv = [sys.executable, "-I", "-c", SURVEY_AN_AGENT, folder / "payload.zip", folder]
    found = json.loads(subprocess.run(argv, stdout=subprocess.PIPE, check=True).stdout)
    assert found["file"] == f"{folder}/payload.zip/{PLUGINS}/module_utils/node/survey.py"
    return Counter(name.partition("/module_utils/")[2] for name in found["compiled"] if "/module_utils/" in name)


def sources(folder):
    return sorted((CHECKOUT / "plugins" / folder).rglob("*.py"))


def test_an_agent_compiles_nothing_that_only_servers_and_features_need(surveyed):
    assert [name for name in NOT_FOR_AN_AGENT if not any(CHECKOUT.glob(f"plugins/module_utils/{name}*"))] == []
    assert [name for name in surveyed if name.startswith(NOT_FOR_AN_AGENT)] == []


def test_each_file_of_the_survey_is_compiled_once(surveyed):
    assert surveyed["node/survey.py"] == surveyed["node/facts/system.py"] == surveyed["files.py"] == 1


def test_mitogen_takes_each_module_for_python():
    modules = [path for path in sources("modules") if "def main(" in path.read_text()]
    assert modules and [path for path in modules if not NewStylePlanner.detect(path, path.read_bytes())] == []


def test_the_first_lookup_loads_the_other_and_lets_python_cache_bytecode(tmp_path):
    code = f"""
import sys
from ansible.plugins.loader import init_plugin_loader, lookup_loader
init_plugin_loader([{str(CHECKOUT / "collections")!r}])
assert lookup_loader.get("keelson.k3s._inventory")
assert "ansible_collections.keelson.k3s.plugins.lookup._run" in sys.modules
"""
    argv = [sys.executable, "-I", "-X", f"pycache_prefix={tmp_path}", "-c", code]
    subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    assert list(tmp_path.rglob("plugin_utils/run/store.*.pyc")) and list(tmp_path.rglob("module_utils/parse.*.pyc"))
