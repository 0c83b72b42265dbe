"""What the plan makes of objects that have drifted. Finding them and putting them back is tested against a real API."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.manifests.overlay import Overlay

from tests.scripted import play
from tests.unit.features.test_deletions import CHART, SHOP, holder, release
from tests.unit.features.test_manifests import entry, thing
from tests.unit.plan.world import refused, steps

EDITED = "2026-05-01T10:00:00Z"
HELM_CHART = ["helm.cattle.io", "HelmChart", "kube-system", "pg"]


def drifted(identity, state, addon="keelson-shop", chart="", **body):
    wanted = thing(identity[3], identity[1], **body)
    before = {**wanted, "spec": {"a": 1}} if state == "changed" else None
    found = {"wanted": wanted, "addon": addon, "chart": chart, "namespace": "default", "object": identity}
    return {
        **found,
        "state": state,
        "obstacle": "",
        "fields": [],
        "by": [],
        "since": EDITED,
        "before": before,
        "after": wanted,
    }


def having(site, *found):
    site.compare = lambda _: {"drift": list(found)}
    return site


def test_a_deleted_namespace_is_a_loss_if_claims_would_come_back_empty(site):
    site = site(3, k3s_manifests=[entry("shop", SHOP)], k3s_helm_charts=[CHART]).run()
    namespace = drifted(["", "Namespace", "", "shop"], "deleted")
    assert steps(having(site, namespace).plan()) == {"s1": ["put back Namespace shop (deleted)"]}
    database = drifted(
        ["apps", "StatefulSet", "shop", "db"], "deleted", chart="pg", spec={"volumeClaimTemplates": [{}]}
    )
    assert steps(having(site, database).plan())
    said = refused(having(site, namespace, database).plan(), "delete-data")
    assert "shop: a Namespace that has been deleted, whose StatefulSet db would come back with empty claims" in said


@pytest.mark.parametrize(("created", "is_loss"), [("2026-04-01T10:00:00Z", False), ("2026-05-01T10:00:09Z", True)])
def test_a_chart_that_was_changed_by_hand_goes_back_unless_a_claim_came_with_that(cluster, created, is_loss):
    claim = {**holder("PersistentVolumeClaim", "pg/data", release="helm:pg/pg"), "created": created}
    site = cluster([release("pg", "pg", "keelson-chart-pg"), claim], k3s_helm_charts=[CHART])
    its_own = drifted(["", "ConfigMap", "pg", "a"], "changed", "keelson-chart-pg", "pg")
    plan = having(site, drifted(HELM_CHART, "changed", "keelson-chart-pg"), its_own).plan()
    if is_loss:
        assert "pg/data: a claim that came after chart pg was changed by hand" in refused(plan, "delete-data")
    else:
        assert steps(plan)["s1"][::2] == ["put back chart pg (changed)", "wait for Helm to install pg"]


def test_what_a_controller_renumbered_or_took_over_as_a_whole_stays():
    def changed(manager):
        owned = {"f:spec": {"f:selector": {}, "f:ports": {'k:{"port":81}': {"f:port": {}, "f:name": {}}}}}
        spec = {"selector": {"app": "b"}, "ports": [{"name": "web", "port": 81}]}
        live = {"metadata": {"managedFields": [{"manager": manager, "fieldsV1": owned}]}, "spec": spec}
        wanted = thing("a", "Service", spec={"selector": {"app": "a"}, "ports": [{"name": "web", "port": 80}]})
        return Overlay(live, wanted, lambda: False).paths

    assert changed("rollouts-controller") == changed("operator") == []
    assert changed("k9s") == changed("Python-urllib") == [("spec", "selector", "app"), ("spec", "ports", 0)]


@pytest.mark.long
def test_the_playbooks_ask_only_a_server_with_manifests_and_show_no_secret(site, tmp_path):
    site = site(1, 1).run()
    assert play(site, tmp_path, "status").hosts_of("drift.look") == []
    site.set(k3s_manifests=[entry("shop", thing("a", data={"b": "pear", "c": "one"}))]).run()
    replies = {"s1": {"drift.look": [drifted(["", "ConfigMap", "default", "a"], "deleted")]}}
    run = play(site, tmp_path, "status", "-e", "k3s_status_fail_on=drift", replies=replies)
    assert (run.failed, run.hosts_of("drift.look")) == (True, ["s1"]), run.output
    assert "Drift: ConfigMap a, of keelson-shop.yaml, was deleted" in run.output

    site.set(
        vault_fruit="orange", k3s_manifests=[entry("shop", thing("a", data={"b": "{{ vault_fruit }}", "c": "two"}))]
    )
    run = play(site, tmp_path, "site", "--check", "--diff", replies={"s1": {"drift.look": []}})
    assert "+  c: two" in run.output and "+  b: (hidden, changed)" in run.output, run.output
    assert "orange" not in run.output and "pear" not in run.output
