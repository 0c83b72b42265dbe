"""Every public module's examples, run by Ansible from a playbook in a subfolder.

Only the node's folders and Rancher's address are replaced. The node has a bare Python 3.9, so a task that needs the
controller's packages must say so.
"""

import contextlib
import json
import textwrap

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.identity import crds
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import NAMESPACE, Kind

from tests.api.identity.conftest import Mic
from tests.api.rancher.world import clear, thing
from tests.api.server import eventually, oldest_is_long
from tests.docs import sources
from tests.lab.base import CHECKOUT, TOOLS
from tests.packaging import tools
from tests.rancher_node_server import TOKEN, Rancher
from tests.unit.certs.conftest import DataDir

pytestmark = oldest_is_long
PLAY = """
- hosts: node
  gather_facts: false
  module_defaults: {defaults}
  tasks:
{tasks}
"""


@pytest.fixture
def rancher(tmp_path):
    with contextlib.closing(Rancher(tmp_path, tmp_path / "rke")) as server:
        yield server


@pytest.fixture
def mic(cluster):
    """The kubelet's part and MIC's for the default namespace, and the pod that an example asks about."""
    own = Mic(cluster, cluster.client)
    own.namespace = "aad-pod-identity"
    if not own.client.get(NAMESPACE, "shop"):
        own.client.create(thing(NAMESPACE, "shop"))
    with own.alive(detaches=True):
        yield own
        own.client.delete(Kind("v1", "Pod"), "web-0", "shop")
        own(state="absent", wait=True, wait_timeout=60)
    clear(own.client)


def test_the_examples_do_what_their_names_say(cluster, mic, rancher, tmp_path):
    DataDir(tmp_path / "data").leaf("agent/serving-kubelet", "server-ca", names=["agent-1", "192.0.2.21"])
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/token").write_text("of-the-cluster")
    (tmp_path / "k3s.kubeconfig").write_text(json.dumps(cluster.credentials("admin", ["system:masters"])))
    spec = {"containers": [{"name": "web", "image": "web"}], "automountServiceAccountToken": False}
    eventually(lambda: mic.client.get(Kind("v1", "ServiceAccount"), "default", "shop"))
    mic.client.create(thing(Kind("v1", "Pod"), "web-0", "shop", {"aadpodidbinding": "shop"}, spec=spec))

    text = "\n".join(sources.module(name)["examples"] for name in sources.MODULES)
    tasks = yaml.safe_load(text)
    assert {key.removeprefix("keelson.k3s.") for task in tasks for key in task} >= set(sources.MODULES)
    places = {"/var/lib/rancher/k3s": tmp_path / "data", "/etc/rancher/k3s": tmp_path / "etc"}
    for theirs, ours in {**places, "https://rancher.example.org": rancher.url}.items():
        text = text.replace(theirs, str(ours))
    defaults = {
        "k3s_server_config": {"path": f"{tmp_path}/etc/config.yaml", "hostname": "node", "addresses": ["192.0.2.1"]},
        "rancher_node_config": {"ca_path": rancher.ca_path, "docker_host": f"unix://{tmp_path}/absent.sock"},
    }
    defaults = json.dumps({f"keelson.k3s.{name}": each for name, each in defaults.items()})
    (tmp_path / "plays").mkdir()
    (tmp_path / "plays/play.yml").write_text(PLAY.format(defaults=defaults, tasks=textwrap.indent(text, "    ")))
    node = {"ansible_connection": "local", "ansible_become": False, "ansible_pipelining": True}
    node |= {"ansible_python_interpreter": str(tools.python("3.9"))}
    node |= {"vault_mic_secret": "of-the-principal", "vault_registration_token": TOKEN}
    (tmp_path / "hosts.yml").write_text(json.dumps({"all": {"hosts": {"node": node}}}))

    argv = [TOOLS / "ansible-playbook", "--inventory=hosts.yml", "plays/play.yml"]
    done = tools.as_stranger(argv, tmp_path, CHECKOUT / "collections")

    assert yaml.safe_load((tmp_path / "etc/config.yaml").read_text()).keys() == {"server", "token-file"}
    assert mic.names(crds.BINDING) == ["shop"]
    assert "VARIABLE IS NOT DEFINED" not in done.stdout and "<< error" not in done.stdout
    [subset] = mic.client.get(Kind("v1", "Endpoints"), "rancher", "cattle-system")["subsets"]
    assert subset["addresses"] == [{"ip": "192.0.2.5"}]
    assert (tmp_path / "rke/ssl/kube-node.pem").read_bytes() == rancher.node.pem
