"""A fleet of scripted clusters, driven by the real playbooks."""

import json
import re
import sys

from tests import scripted
from tests.lab.base import TOOLS
from tests.scripted import living
from tests.unit.plan.world import VERSION

NEWER, NEWEST = "v1.32.13+k3s1", "v1.33.10+k3s1"
_STATS = "CUSTOM STATS"


class Fleet:
    """Each cluster is a group with its shop's variables. Those of the fleet are the group all's."""

    def __init__(self, folder, shops, **variables):
        self.folder, self.shops = folder, {shop.name: shop for shop in shops}
        self.variables = {"ansible_connection": "local", "ansible_become": False, "k3s_kubeconfig": ""}
        self.variables["ansible_python_interpreter"] = sys.executable
        self.variables |= {"k3s_airgap_dir": living.releases(folder, VERSION, NEWER, NEWEST), "k3s_drain": False}
        self.variables |= {"k3s_airgap_images": False, "k3s_version": VERSION, **variables}

    def __getitem__(self, name):
        return self.shops[name]

    def run(self, playbook, *arguments, tools=TOOLS, **variables):
        groups = {"server": {"hosts": {}}, "agent": {"hosts": {}}}
        for shop in self.shops.values():
            living.save(self.folder, shop)
            own = {name: value for name, value in shop.variables.items() if (name, value) != ("k3s_version", VERSION)}
            groups[f"of_{shop.name}"] = {
                "hosts": {host: shop.host_variables.get(host) for host in shop.hosts},
                "vars": own,
            }
            groups["server"]["hosts"] |= dict.fromkeys(shop.servers)
            groups["agent"]["hosts"] |= dict.fromkeys(shop.agents)
        inventory = {"all": {"vars": {**self.variables, **variables}, "children": groups}}
        (self.folder / "hosts.yml").write_text(json.dumps(inventory))
        (self.folder / "ansible.cfg").write_text(
            "[defaults]\nforks = 20\nshow_custom_stats = true\ndisplay_skipped_hosts = false\n"
        )
        done = scripted.run(self.folder, playbook, *arguments, tools=tools)
        self.shops = {name: living.load(self.folder, name) for name in self.shops}
        return done


def artifacts(run):
    return json.loads(re.search(r"RUN: (.*)", run.output.rpartition(_STATS)[2])[1])


def results(run, artifact="k3s_site"):
    """Return each cluster's result."""
    assert _STATS in run.output, run.output
    return {name: each["result"] for name, each in artifacts(run)[artifact]["clusters"].items()}


def clusters_of(run, function):
    """Return the clusters whose hosts got this call, in order."""
    return list(dict.fromkeys(host.partition("-")[2] for host in run.hosts_of(function)))
