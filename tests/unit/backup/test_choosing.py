"""Which bundle a folder stands for."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import bundle, choosing, storage
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.location import Location

from tests.unit.plan.world import World

SUCCEEDED = "k3s good 1, k3s good 2, k3s empty 3"


def file_of(words):
    """From the cluster's name, its CA and the day in January."""
    name, ca, day = words.split()
    return bundle.file_name(name, ca, (int(day) - 1) * 86400, False)


def choose(tmp_path, held, server=None, agent=None, name="k3s", under_way=None, noted=None):
    for each in held.split(", "):
        (tmp_path / file_of(each)).touch()
    world, findings = World(1, 1), Findings()
    world["s1"]["identity"]["server_ca"], world["a1"]["identity"]["agent_ca"] = server, agent
    world["s1"]["backups"]["restore"] = under_way and {"source": f"nas:/srv/{file_of(under_way)}"}
    world["s1"]["record"]["ca"] = noted
    chosen = choosing.choose(storage.Folder(), Location(str(tmp_path)), name, world.nodes(), findings)
    return chosen.path.rpartition("/")[2], findings.warnings


@pytest.mark.parametrize(
    "hosts",
    [{}, {"server": "empty"}, {"server": "a third"}, {"server": "empty", "agent": "good"}],
    ids=str,
)
def test_a_successors_bundle_is_never_preferred(tmp_path, hosts):
    with pytest.raises(KeelsonError) as error:
        choose(tmp_path, f"{SUCCEEDED}, shop other 4", **hosts)
    assert f"{file_of('k3s good 2')} (1970-01-02 00:00 UTC, the newest of 2 since 1970-01-01" in str(error.value)
    assert f"{file_of('k3s empty 3')} (1970-01-03 00:00 UTC" in str(error.value)
    assert "shop" not in str(error.value)


@pytest.mark.parametrize(
    ("held", "hosts", "expected", "passed_over"),
    [
        ("k3s good 1, k3s good 2", {"server": "empty"}, "k3s good 2", None),
        (SUCCEEDED, {"server": "good"}, "k3s good 2", "k3s empty 3"),
        (SUCCEEDED, {"server": "empty", "noted": "good"}, "k3s good 2", "k3s empty 3"),
        (SUCCEEDED, {"agent": "good"}, "k3s good 2", "k3s empty 3"),
        (SUCCEEDED, {"under_way": "k3s good 2"}, "k3s good 2", "k3s empty 3"),
        ("k3s one 1, k3s two 2, k3s one 3, k3s two 4", {"server": "two"}, "k3s two 4", "k3s one 3"),
        ("shop-1 one 1, shop-10 ten 2, shop two 3", {"name": "shop 1"}, "shop-1 one 1", None),
        ("shop-1 one 1, shop-2 two 2", {"name": "shop-2", "server": "two"}, "shop-2 two 2", None),
        ("before one 1, shop two 2", {"name": "renamed", "server": "one"}, "before one 1", None),
    ],
)
def test_the_name_or_the_hosts_tell_which_cluster_is_meant(tmp_path, held, hosts, expected, passed_over):
    chosen, warnings = choose(tmp_path, held, **hosts)
    assert chosen == file_of(expected)
    assert [file_of(passed_over) in each for each in warnings] == [True] * bool(passed_over)


def test_a_new_host_does_not_get_the_cluster_of_another_name(tmp_path):
    with pytest.raises(KeelsonError, match=f"no bundle of shop-2.*{file_of('shop-1 one 1')}"):
        choose(tmp_path, "shop-1 one 1", name="shop-2")
