"""What a restore says of the volumes that a backup leaves out, and what it moves aside on a server."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.backup import restore
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import volumes
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore.checks import has_manifests

from tests.unit.plan.world import World


def volume(name, node):
    path = f"/data/{name}" if node else ""
    return {"name": f"pvc-{name}", "claim": f"shop/{name}", "phase": "Bound", "node": node, "path": path}


STORED = [volume("nfs", ""), volume("db", "s1"), volume("wiped", "s1"), volume("far", "a1"), volume("old", "s2")]
STATES = volumes.states_of(STORED, {"s1": ["/data/db"], "a1": None})


def checked(erased=(), now=(), kept=(), expected=(), **variables):
    findings = Findings()
    volumes.check_restore(STORED, STATES, list(now), findings)
    going = [each for each in STORED if each["name"] in erased]
    volumes.check_losses(list(kept), going, STATES, World(**variables).nodes(), findings, expected)
    return findings


def test_each_volume_is_named_with_what_it_lacks():
    every, no_node, newer = checked(now=[volume("db", "s1"), volume("new", "s1")]).warnings
    assert every.endswith(": shop/db on s1, shop/far on a1, shop/old on s2, shop/wiped on s1, shop/nfs.")
    assert "not among the hosts: shop/old on s2:/data/old. " in no_node
    assert "forgets them: shop/new on s1:/data/new. " in newer
    states = [row["state"] for row in volumes.rows(STORED, STATES)]
    assert states == ["unknown", "present", "no-folder", "unknown", "no-node"]
    assert volumes.reminder(STORED, STATES)[0].endswith(": shop/old on s2, shop/wiped on s1.")
    assert volumes.reminder(STORED[:2], STATES) == volumes.left_out([]) == []


@pytest.mark.parametrize(
    ("name", "allowed", "refused"),
    [("db", "", True), ("db", "shop/db", False), ("far", "", True), ("wiped", "", False), ("old", "", False)],
)
def test_a_volume_that_would_be_erased_is_a_loss_only_if_its_files_may_be_there(name, allowed, refused):
    problems = checked({f"pvc-{name}"}, k3s_delete_data=allowed).problems
    assert [f"k3s_delete_data=shop/{name}" in each for each in problems] == [True] * refused


def test_a_volume_that_would_be_served_empty_is_a_loss():
    (problem,) = checked(kept=STORED).problems
    assert problem.endswith("-e k3s_delete_data=shop/wiped")
    assert not checked(kept=STORED, k3s_delete_data="shop/wiped").problems


def test_so_is_one_that_the_backup_missed_and_no_host_has():
    (problem,) = checked(kept=STORED, expected=[each["claim"] for each in STORED]).problems
    assert problem.endswith("-e k3s_delete_data=shop/wiped,shop/old")


@pytest.mark.parametrize(
    ("chart", "stays"),
    [("https://%{KUBERNETES_API}%/static/charts/gateway-api-crd-1.6.1.tgz", False), ("own", True), ("x" * 2**21, True)],
    ids=["packaged", "own", "large"],
)
def test_a_packaged_chart_that_an_older_k3s_lacks_goes_aside(tmp_path, chart, stays):
    path = tmp_path / "server/manifests/gateway-api-crd.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(f"spec:\n  chart: {chart}\n")
    restore._clear_data_dir(str(tmp_path), f"{tmp_path}/server/before-restore-1")
    assert path.exists() == stays


def test_the_collections_manifests_go_aside_and_volumes_and_other_manifests_stay(tmp_path):
    stay = ["storage/pvc-1_shop_db/rows", "server/manifests/theirs.yaml", "server/db/snapshots/old"]
    go = ["db/state.db", "db/state.db-wal", "manifests/keelson-shop.yaml"]
    for name in (*stay, *(f"server/{name}" for name in go)):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    restore._clear_data_dir(str(tmp_path), f"{tmp_path}/server/before-restore-1")
    files = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}
    assert files == {*stay, *(f"server/before-restore-1/{name}" for name in go)}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"k3s_manifests": [], "k3s_cni": "none", "k3s_load_balancer": "false"}, False),
        ({"k3s_manifests": ["shop.yaml"]}, True),
        ({"k3s_helm_charts": [{"name": "shop"}]}, True),
        ({"k3s_cni": "Cilium"}, True),
        ({"k3s_load_balancer": "192.0.2.200-192.0.2.220"}, True),
    ],
)
def test_the_operator_is_sent_to_site_only_if_it_has_manifests_to_apply(variables, expected):
    assert has_manifests(World(**variables).nodes()) is expected
