import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.evaluate import evaluate
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.host import Host, Interface
from ansible_collections.keelson.k3s.plugins.plugin_utils.releases.history import rules_version

INTERFACES = {
    "eth0": Interface(True, ("198.18.0.11",)),
    "eth1": Interface(True, ("fd00:1::11", "192.168.7.11")),
    "down0": Interface(False, ("192.168.8.11",)),
    "bare0": Interface(True, ()),
    "multi0": Interface(True, ("192.168.9.11", "192.168.9.12")),
    "cni0": Interface(True, ("10.42.0.1",)),
}


@pytest.fixture
def check():
    """Evaluate a mapping, or YAML as Ansible would load it. An agent is given a server and a token."""

    def run(config, version="v1.36", *, role="server", hostname="node1", addresses=("198.18.0.11",), **more):
        config = (yaml.safe_load(config) or {}) if isinstance(config, str) else config
        if role == "agent":
            config = {"server": "https://192.0.2.10:6443", "token": "t0ken", **config}
        host = Host(hostname, tuple(addresses), INTERFACES, "eth0")
        return evaluate(config, role=role, version=rules_version(version), host=host, **more)

    return run
