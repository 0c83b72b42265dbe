"""Which volumes a backup, a restore and a removal take, and where they go."""

import contextlib
from types import SimpleNamespace

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.kube.scheduling import keeps_off
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import plan as backup
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.bringing import Transfer, arrivals_of
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.selection import Destinations, Selection
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.remove_node import moves, stages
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


def test_a_volume_in_anothers_folder_comes_with_it_and_never_without_it():
    paths = ["/mnt/all/db", "/mnt/all", "/mnt/all", "/mnt/all2"]
    found = arrivals_of([Transfer(f"shop/{n}", str(n), "a1", "a2", path) for n, path in enumerate(paths)])
    assert [each["path"] for each in found] == ["/mnt/all", "/mnt/all2"]
    world = converged(1, 1).claim("a1", "shop/db", path="/mnt/all/db").claim("a1", "wiki/all", path="/mnt/all")
    cluster, findings = world.observe()
    restore.into_running([{"claim": "wiki/all"}], Selection.read("wiki", "it"), cluster, findings)
    assert findings.problems == ["The folder of wiki/all also holds shop/db. Name them all, or none."]


def test_a_restore_that_is_taken_up_again_sends_only_a_lost_hosts_volumes_elsewhere():
    placed = [Transfer(f"shop/{host}", host, "old", host, f"/{host}") for host in ("a1", "a2")]
    for to, hosts in (("s1", ["a1", "s1"]), ("a2=s1", ["a1", "s1"]), (None, ["a1", "a2"])):
        assert [each.host for each in restore.taken_up(placed, ["s1", "a1"], Destinations.read(to, HOSTS))] == hosts


def test_a_move_that_was_begun_is_finished_where_it_went_or_given_up():
    def begun(world, to):
        cluster, findings = world.observe()
        cluster.live["moves"] = [{"volume": world.volumes[0], "source": "a1", "node": "a2"}]
        steps, routes = remove_node.removal_steps(cluster, ["a1"], True, findings, Destinations.read(to, HOSTS))
        assert steps[-1].what == "end the volumes' move"
        return [each.claim for route in routes for each in route.copied], " ".join(findings.problems)

    world = converged(1, 2).claim("a2", "shop/db")
    assert begun(world, "a2") == begun(world, None) == (["shop/db"], "")
    assert "Finish that with -e k3s_volumes_to=a2" in begun(world, "s1")[1]
    assert "Bring that host into this run" in begun(world.switch_off("a2"), None)[1]
    assert begun(world.set(k3s_delete_data="shop/db"), None) == ([], "")


@pytest.mark.parametrize("error", [KeelsonError, OSError])
def test_after_any_failure_a_move_only_cleans_up(error):
    order = [("verify_copy", 0), ("put_in_place", 0), ("pin", 0), ("tidy", 0), ("pin", 1), ("tidy", 1)]
    job, done = stages.Moving([moves.Route("a1", None, "a2")] * 2, {}, None, list(order)), []

    def fail(_):
        raise error

    turns = {f"_{do}": lambda _, do=do: done.append(do) for do, _ in order} | {"_put_in_place": fail}
    own = SimpleNamespace(state={stages.Moving: SimpleNamespace(get=lambda: job, put=lambda _: None)}, **turns)
    for turn in order:
        with contextlib.suppress(error):
            stages.Stages.move(own, *turn)
    assert done == ["verify_copy", "tidy"]


def wanting(operator, *values):
    terms = [{"matchExpressions": [{"key": "disk", "operator": operator, "values": values}]}]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    }


@pytest.mark.parametrize(
    ("spec", "why"),
    [
        ({"nodeSelector": {"disk": "ssd"}}, None),
        ({"nodeSelector": {"disk": "hdd"}}, "its nodeSelector asks for disk=hdd"),
        *((each, None) for each in (wanting("In", "x", "ssd"), wanting("NotIn", "hdd"), wanting("Exists"))),
        *((each, "its nodeAffinity asks for other labels") for each in (wanting("In", "x"), wanting("DoesNotExist"))),
        ({"tolerations": [{"operator": "Exists"}]}, None),
        ({"tolerations": [{"key": "gpu", "value": "no"}]}, "it does not tolerate the taint gpu"),
        ({"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]}, "it does not tolerate the taint gpu"),
    ],
)
def test_a_pod_that_could_not_follow_its_volume_is_known_beforehand(spec, why):
    taints = [{"key": "soft", "effect": "PreferNoSchedule"}, {"key": "gpu", "value": "yes", "effect": "NoSchedule"}]
    node = {"metadata": {"labels": {"disk": "ssd"}}, "spec": {"taints": taints}}
    assert keeps_off(node, {"spec": {"tolerations": [{"key": "gpu", "value": "yes"}], **spec}}) == why


def test_a_removal_that_was_killed_after_it_stopped_k3s_goes_on_while_the_node_still_looks_ready():
    world = converged(1, 2).stop("a1")
    world.registered["a1"]["ready"] = True
    cluster, findings = world.observe()
    steps = remove_node.removal_steps(cluster, ["a1"], True, findings, Destinations({}))[0]
    assert findings.problems == []
    assert [step.what for step in steps] == ["stop k3s on a1", "remove Node a1", "uninstall k3s from a1"]
