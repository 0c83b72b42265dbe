"""What a change of manifests may delete. How a server finds the holders of data is tested against a real API."""

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import Operation

from tests.unit.features.test_manifests import SETTLE, entry, thing
from tests.unit.plan.world import refused, steps

FILES = "update the manifests' files"
SHOP = thing("shop", "Namespace")
DB = {**thing("db", "PersistentVolumeClaim"), "metadata": {"name": "db", "namespace": "shop"}}
CHART = {"name": "pg", "repo": "https://charts.example", "version": "1.0.0", "namespace": "pg"}


def holder(kind, name, addon="", top=None, release=""):
    namespace, _, short = name.removeprefix("helm:").rpartition("/")
    size = "2Gi" if kind == "PersistentVolumeClaim" else ""
    own = {"kind": kind, "name": name, "namespace": namespace, "size": size}
    return {**own, "object": top or ["", kind, namespace, short], "addon": addon, "release": release}


def release(namespace, name, addon):
    return holder(
        "Helm release", f"helm:{namespace}/{name}", addon, ["helm.cattle.io", "HelmChart", "kube-system", name]
    )


@pytest.fixture
def shop(cluster):
    holders = [holder("Namespace", "shop", "keelson-ns"), holder("PersistentVolumeClaim", "shop/db", "keelson-app")]
    holders += [holder("PersistentVolumeClaim", "shop/by-hand"), holder("PersistentVolumeClaim", "other/db")]
    return cluster(holders, k3s_manifests=[entry("ns", SHOP), entry("app", DB, thing("settings"))])


def line_of(plan):
    return refused(plan, "delete-data").rpartition("-e k3s_delete_data=")[2]


def gone(plan):
    diff = next(step.diff for step in plan.cluster.servers[0].steps if step.call.function == "deploy.settle")
    return [line.removeprefix("# ") for line in diff["before"].splitlines()]


@pytest.mark.parametrize("unloaded", [None, "", []])
def test_variables_that_are_not_loaded_delete_nothing_until_each_loss_is_named(shop, unloaded):
    said = refused(shop.set(k3s_manifests=unloaded).plan(), "delete-data")
    assert "shop: a Namespace, which came from keelson-ns.yaml, which the inventory no longer has" in said
    assert "shop/by-hand: a claim of 2Gi, which goes with shop" in said
    assert line_of(shop.set(k3s_delete_data="shop").plan()) == "shop,shop/db,shop/by-hand"
    assert gone(shop.set(k3s_delete_data="shop,shop/db,shop/by-hand").plan()) == [
        "ConfigMap settings",
        "Namespace shop",
        "PersistentVolumeClaim by-hand in shop",
        "PersistentVolumeClaim db in shop",
    ]


def test_an_object_that_leaves_a_file_which_stays(shop):
    assert line_of(shop.set(k3s_manifests=[entry("ns", SHOP), entry("app", thing("settings"))]).plan()) == "shop/db"
    plan = shop.set(k3s_manifests=[entry("ns", SHOP), entry("app", DB)]).plan()
    assert steps(plan)["s1"] == [FILES, "delete ConfigMap settings"]


def test_a_renamed_file_changes_no_object(shop):
    plan = shop.set(k3s_manifests=[entry("all", SHOP, DB, thing("settings"))]).plan()
    assert steps(plan)["s1"] == [FILES, SETTLE]


def test_deletions_that_cannot_be_meant_are_refused_even_by_name(shop):
    shop.set(k3s_delete_data="shop,shop/db,shop/by-hand", k3s_manifests=[entry("app", DB)])
    assert "Namespace shop would be deleted, and with it the objects of keelson-app" in refused(
        shop.plan(), "manifests"
    )
    shop.set(k3s_manifests=[entry("ns", SHOP, DB), entry("app", thing("settings"))])
    assert "PersistentVolumeClaim db moves from keelson-app to keelson-ns" in refused(shop.plan(), "manifests")


def test_a_claim_goes_with_its_owner(cluster):
    owner = {**thing("pg", "Cluster"), "apiVersion": "db.example/v1"}
    claim = holder("PersistentVolumeClaim", "default/pg-1", "keelson-a", ["db.example", "Cluster", "default", "pg"])
    site = cluster([claim], k3s_manifests=[entry("a", owner, thing("b"))])
    assert steps(site.plan()) == {}
    said = refused(site.set(k3s_manifests=[entry("a", thing("b"))]).plan(), "delete-data")
    assert "default/pg-1: a claim of 2Gi, which goes with Cluster pg, which is no longer in keelson-a.yaml" in said


def test_a_chart_with_another_name_takes_its_release_and_that_its_claims(cluster):
    holders = [
        release("pg", "pg", "keelson-chart-pg"),
        holder("PersistentVolumeClaim", "pg/data", release="helm:pg/pg"),
    ]
    site = cluster([*holders, holder("PersistentVolumeClaim", "pg/kept")], k3s_helm_charts=[CHART])
    assert line_of(site.set(k3s_helm_charts=[{**CHART, "name": "postgres"}]).plan()) == "helm:pg/pg,pg/data"


def test_a_chart_that_was_never_installed_goes_unasked(cluster):
    site = cluster([], k3s_helm_charts=[CHART]).set(k3s_helm_charts=None)
    assert steps(site.plan())["s1"] == [FILES, "delete HelmChart pg in kube-system"]


def test_disabling_a_packaged_chart_is_a_deletion_too(cluster):
    routes = holder("CustomResourceDefinition", "routes.traefik.io", release="helm:kube-system/traefik-crd")
    site = cluster([release("kube-system", "traefik-crd", "traefik"), routes])
    assert steps(site.plan()) == {}
    site.set(k3s_server_config={"disable": "traefik"})
    assert line_of(site.plan()) == "helm:kube-system/traefik-crd,routes.traefik.io"


def test_what_a_restore_brought_back_is_known_without_a_note(cluster):
    site = cluster([holder("PersistentVolumeClaim", "shop/db", "keelson-app")])
    assert steps(site.plan()) == {}
    assert line_of(site.set(k3s_manifests=[entry("app")]).plan()) == "shop/db"


def test_with_the_api_down_the_notes_tell(shop):
    said = refused(shop.stop("s1").set(k3s_manifests=None).plan(), "delete-data")
    assert "no server's API answers" in said and said.endswith("=shop/db,shop")


@pytest.mark.parametrize("operation", [Operation.ROTATE_TOKEN, Operation.ROTATE_KEYS, Operation.RESTORE])
def test_only_site_changes_manifests(shop, operation):
    for manifests in (None, [entry("new")]):
        assert steps(shop.set(k3s_manifests=manifests).plan(operation=operation)) == {}


def test_a_silent_server_would_undo_a_new_claim_or_a_changed_chart(cluster):
    site = cluster([], 3, k3s_manifests=[entry("app")], k3s_helm_charts=[CHART]).switch_off("s3")
    assert steps(site.set(k3s_manifests=[entry("app", thing("app"), thing("more")), entry("new", SHOP)]).plan())
    site.set(k3s_manifests=[entry("app", SHOP)], k3s_helm_charts=[{**CHART, "version": "2.0.0"}])
    for limit in (None, ["s1", "s2"]):
        assert "delete or roll back Namespace shop, HelmChart pg" in refused(site.plan(limit), "stale-manifests")
    assert steps(site.set(k3s_waive="stale-manifests").plan())
