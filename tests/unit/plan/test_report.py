"""The plan says what will happen to each node, in that order, and in which batch."""

from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import report

from tests.unit.plan.world import VERSION, World, converged


def table(plan):
    return [(row["node"], row["batch"], row["planned"]) for row in report.rows(plan)]


def test_an_upgrade_is_called_one_and_its_snapshot_comes_first():
    plan = converged(1, 3).set(k3s_version="v1.32.4+k3s1").plan(agent_batch=2)
    drained = f"upgrade from {VERSION}: drain, restart, uncordon, wait for workloads"
    assert table(plan) == [
        ("s1", "1", f"upgrade from {VERSION}: snapshot, drain, restart, uncordon, wait for workloads"),
        ("a1", "2", drained),
        ("a2", "2", drained),
        ("a3", "3", drained),
    ]


def test_a_new_cluster_is_created_and_joined():
    assert table(World(1, 1).plan()) == [("s1", "1", "create the cluster"), ("a1", "2", "join")]


def test_a_restart_names_its_reason():
    plan = converged(1, 1).set(k3s_server_config={"tls-san": ["a.test"]}).plan()
    assert table(plan) == [("s1", "1", "restart (tls-san)"), ("a1", "-", "")]


def test_batches_are_numbered_without_gaps_though_the_founder_comes_twice():
    assert [row["batch"] for row in report.rows(World(3, 1).plan())] == ["1", "2", "3", "4"]
