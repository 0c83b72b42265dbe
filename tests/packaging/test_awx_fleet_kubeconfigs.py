"""How awx/site.yml keeps the kubeconfigs of a fleet, around the real site.yml on scripted nodes."""

import pytest
import yaml

from tests.lab.base import CHECKOUT
from tests.scenarios.driver import changes, flat
from tests.scripted.fleet import Fleet, artifacts, results
from tests.scripted.living import Shop
from tests.unit.test_kubeconfig import Cluster

SITE = [{"ansible.builtin.import_playbook": str(CHECKOUT / "awx/site.yml")}]
# The scripted nodes' addresses are not to be tried, and a host that is switched off gives no file either.
PLUGIN = """
from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import local
from ansible.plugins.vars import BaseVarsPlugin
from ansible_collections.keelson.k3s.plugins.plugin_utils.access import kubeconfig

kubeconfig.first_answering = lambda addresses, ca: (addresses[0], [])


def exec_command(connection, *arguments, _real=local.Connection.exec_command, **options):
    if connection._play_context.remote_addr.endswith("-off"):
        raise AnsibleConnectionFailure("No route to host")
    return _real(connection, *arguments, **options)


local.Connection.exec_command = exec_command


class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader, path, entities, cache=True):
        return {}
"""


def authority(text):
    return yaml.safe_load(text)["clusters"][0]["cluster"]["certificate-authority-data"]


@pytest.fixture
def make(tmp_path, monkeypatch):
    (tmp_path / "vars_plugins").mkdir()
    (tmp_path / "vars_plugins/no_network.py").write_text(PLUGIN)
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def make(*shops, **variables):
        for shop in shops:
            shop.run()[shop.servers[0]]["identity"]["kubeconfig"] = Cluster().admin()
        path = f"{tmp_path}/kept/{{{{ k3s_cluster_name }}}}.yml"
        usual = {"k3s_kubeconfig_host": f"s1-{shops[0].name}", "k3s_kubeconfig_host_path": path, "k3s_cluster_batch": 5}
        usual |= {"ansible_python_interpreter": "{{ ansible_playbook_python }}", "ansible_pipelining": True}
        fleet = Fleet(tmp_path, shops, **{**usual, **variables})
        del fleet.variables["k3s_kubeconfig"]
        return fleet

    return make


def kept(fleet):
    """By file, the cluster whose CA it has."""
    owners = {authority(shop[shop.servers[0]]["identity"]["kubeconfig"]): name for name, shop in fleet.shops.items()}
    return {path.name: owners[authority(path.read_text())] for path in fleet.folder.glob("kept/*")}


def test_each_cluster_gets_its_own_and_one_that_is_offline_or_held_stops_none(make, tmp_path):
    fleet = make(Shop("off"), Shop("held"), Shop("a", 1, 1), Shop("b"), Shop("none"), k3s_kubeconfig_host="s1-b")
    fleet["off"].set(k3s_offline="skip", k3s_kubeconfig_host="s1-off").switch_off("s1-off")
    fleet["held"].set(k3s_hold=True)
    fleet["none"].set(k3s_kubeconfig_host="")
    run = fleet.run(SITE)
    assert (run.failed, kept(fleet)) == (False, {"a.yml": "a", "b.yml": "b"}), run.output
    assert (results(run)["off"], results(run)["held"]) == ("offline", "held")
    assert artifacts(run)["k3s_kubeconfig_location"] == {name: f"s1-b:{tmp_path}/kept/{name}.yml" for name in "ab"}
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("kept/*")} == {0o600}
    again = fleet.run(SITE)
    assert (again.failed, changes(again.output)) == (False, {}), again.output
    assert list(tmp_path.glob("*kubeconfig*")) == []


def test_a_cluster_or_a_keeper_that_fails_stops_no_other(make):
    shops = map(Shop, ["broken", "off", "lost", "typo", "good"])
    fleet = make(*shops, k3s_kubeconfig_host="s1-good", k3s_max_failed_clusters=1)
    fleet["broken"].errors["s1-broken", "survey.survey"] = "No space left on device."
    fleet["off"].set(k3s_offline="skip").switch_off("s1-off")
    fleet["lost"].set(k3s_kubeconfig_host="s1-off")
    fleet["typo"].set(k3s_kubeconfig_host="nobody")
    run = fleet.run(SITE)
    assert (run.failed, kept(fleet)) == (True, {"good.yml": "good"}), run.output
    assert "of lost was not delivered. s1-off, which keeps the kubeconfig, is unreachable" in flat(run.output)
    assert "of typo was not delivered. k3s_kubeconfig_host is nobody, which is not in" in flat(run.output)


def test_a_place_that_a_cluster_outside_the_job_has_too_is_not_written(make, tmp_path):
    fleet = make(Shop("a"), Shop("b"), Shop("c"))
    fleet["b"].set(k3s_kubeconfig_host_path=f"{tmp_path}/kept/./a.yml")
    run = fleet.run(SITE, "--limit=of_b,of_c")
    assert (run.failed, kept(fleet)) == (True, {"c.yml": "c"}), run.output
    assert "a, b would all keep their kubeconfig in s1-a:" in flat(run.output)


def test_with_no_keeper_only_a_cluster_that_names_a_path_gets_a_file(make, tmp_path):
    fleet = make(Shop("a"), Shop("b"), Shop("c"), k3s_kubeconfig_host="")
    fleet["b"].set(k3s_kubeconfig=f"{tmp_path}/kept/own")
    run = fleet.run(SITE)
    assert (run.failed, kept(fleet), list(tmp_path.glob("*kubeconfig*"))) == (False, {"own": "b"}, []), run.output
