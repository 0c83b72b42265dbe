"""Which volumes a backup, a restore and a removal take, and where they go."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import plan as backup
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.selection import Destinations, Selection
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.remove_node import plan as remove_node
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore import volumes as restore

from tests.unit.plan.world import converged

CLAIMS = ["shop/db", "shop/files", "shopping/db", "no/db"]
HOSTS = ["s1", "a1", "a2", "my host"]


@pytest.mark.parametrize(
    ("written", "taken"),
    [
        *((each, CLAIMS) for each in (True, "Yes ", "", None)),
        *((each, []) for each in (False, "false", [])),
        *((each, CLAIMS[:2]) for each in ("shop", "\ufeffShop\r\n", "shop/db, shop/files", "- shop/db\n- shop/files")),
        (["no"], ["no/db"]),
    ],
)
def test_a_selection_as_people_write_it(written, taken):
    assert [claim for claim in CLAIMS if claim in Selection.read(written, "it")] == taken


@pytest.mark.parametrize("written", ["shop/*", "shop/db/x", {"shop": "db"}, "/db"])
def test_a_bad_selection_is_refused(written):
    with pytest.raises(KeelsonError, match="NAMESPACE/CLAIM"):
        Selection.read(written, "it")


@pytest.mark.parametrize(
    "written",
    ["a2", " a2\r\n", ["a2"], {"Old": "a2"}, "old: a2", "{old: a2}", "x=s1,old=a2", "old:a2", ["x=s1", "old=a2"]],
)
def test_a_destination_as_people_write_it(written):
    assert Destinations.read(written, HOSTS).of("old") == "a2"


@pytest.mark.parametrize("written", ["a9", "a1,a2", ["a1", "a2"], {"old": None}, {"old": ["a1"]}, "old=", True])
def test_a_bad_destination_is_refused(written):
    with pytest.raises(KeelsonError, match="k3s_volumes_to"):
        Destinations.read(written, HOSTS)


def restored(nodes, hosts, to=None, outside=(), path="/data/{}"):
    rows = [
        {"claim": f"shop/{n}", "volume": n, "node": n, "path": path.format(n), "snapshot": "0", "bytes": 1}
        for n in nodes
    ]
    findings = Findings()
    found = restore.with_cluster(rows, {name: name for name in hosts}, outside, Destinations.read(to, HOSTS), findings)
    return {each.source: each.host for each in found}, " ".join(findings.problems), " ".join(findings.warnings)


def test_a_restore_asks_only_where_the_host_is_unclear():
    assert restored(["s1", "old"], ["s1"]) == ({"s1": "s1", "old": "s1"}, "", "")
    assert restored(["s1", "old"], ["s1", "a1"], "a1") == ({"s1": "s1", "old": "a1"}, "", "")
    assert "-e k3s_volumes_to=old=HOST" in restored(["s1", "old"], ["s1", "a1"])[1]
    assert "a2, which runs no pods or is not in this run" in restored(["old"], ["s1", "a1"], "a2")[1]
    assert "is not used for s1" in restored(["s1"], ["s1", "a1"], {"s1": "a1"})[2]
    assert "would share a folder on s1" in restored(["s1", "old"], ["s1"], path="/mnt/data")[1]


def test_a_host_that_is_only_down_keeps_its_volumes_unless_it_is_named():
    found, problems, warnings = restored(["a1"], ["s1"], "s1", outside=["a1"])
    assert (found, problems) == ({}, "") and "not restored" in warnings
    assert restored(["a1"], ["s1"], {"a1": "s1"}, outside=["a1"])[0] == {"a1": "s1"}


def removal(world, to, *names):
    cluster, findings = world.observe()
    routes = remove_node.removal_steps(cluster, list(names or ["a1"]), True, findings, Destinations.read(to, HOSTS))[1]
    kinds = {
        each.claim: (kind, each.host)
        for route in routes
        for kind in ("live", "stored", "copied")
        for each in getattr(route, kind)
    }
    return kinds, " ".join(findings.problems)


def with_volumes():
    world = converged(1, 2).claim("a1", "shop/db").claim("a1", "shop/cache")
    world["a1"]["storage"]["removed"] = ["/var/lib/rancher/k3s"]
    return world


def test_a_removal_moves_what_is_not_given_up():
    world = with_volumes()
    assert "k3s_delete_data=" in removal(world, None)[1]
    assert removal(world.set(k3s_delete_data="shop/cache"), "a2") == ({"shop/db": ("live", "a2")}, "")


def test_the_files_of_a_dead_host_or_a_lost_folder_come_from_the_backup():
    world = with_volumes()
    del world["a1"]["storage"]["folders"][world.volumes[0]["path"]]
    assert removal(world, "a2")[0] == {"shop/db": ("stored", "a2"), "shop/cache": ("live", "a2")}
    assert removal(world.switch_off("a1"), "a2")[0] == dict.fromkeys(["shop/db", "shop/cache"], ("stored", "a2"))


def test_no_volume_goes_to_a_host_that_leaves_or_is_down_or_onto_another_volume():
    assert "stay in the cluster" in removal(with_volumes(), "a2", "a1", "a2")[1]
    assert "is Ready" in removal(with_volumes().stop("a2"), "a2")[1]
    world = converged(1, 2).claim("a1", "shop/db", path="/mnt/data/db").claim("a2", "wiki/all", path="/mnt/data")
    assert "shop/db and wiki/all would share a folder on a2" in removal(world, "a2")[1]


def test_a_backup_takes_no_volume_from_a_host_without_its_disk():
    world = converged(1, 2)
    world.unmount("a2")
    nodes = world.nodes()
    hosts, reasons = backup.hosts_of_nodes(nodes, nodes[0])
    assert list(hosts) == ["s1", "a1"] and "Is its disk mounted?" in reasons["a2"]
