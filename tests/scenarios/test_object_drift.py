"""Listed objects that are deleted or changed, beside k3s's own deploy controller. The tests go in order."""

import json

import pytest

from tests.api.test_drift import CLAIM, JOB, SHOP
from tests.scenarios.driver import Site, changes, flat, variables_of

pytestmark = pytest.mark.long
AUTOSCALER = """
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
"""
SPARE = """
apiVersion: v1
kind: ConfigMap
metadata: {name: spare}
data: {stays: a, leaves: b}
"""
OTHER = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n"
# The stand-in's server-side apply refuses a field that the API does not know.
TEXT = "---".join([SHOP.replace("  misspelt: true\n", ""), CLAIM, JOB, AUTOSCALER, SPARE, f"\n{OTHER}"])


@pytest.fixture(scope="module")
def site(module_lab_up, release):
    made = Site(module_lab_up("server-1"), ["server-1"], variables=variables_of(release))
    lists(made, TEXT).run()
    return made


def lists(site, text):
    site.variables["k3s_manifests"] = [{"name": "shop", "content": text}]
    return site


def status(site, fails):
    return flat(site.run(playbook="playbooks/status.yml", fails=fails, k3s_status_fail_on="drift"))


def test_what_k3s_has_applied_is_no_drift(site):
    site.kubectl("delete", "job", "once", "--ignore-not-found")
    site.kubectl("scale", "deployment", "web", "--replicas=3")
    assert "Drift:" not in status(site, fails=False)


def test_deleted_and_changed_objects_are_drift_and_go_back_alone(site):
    site.kubectl("delete", "configmap", "spare", "other")
    site.kubectl("patch", "secret", "login", "--patch", json.dumps({"stringData": {"password": "orange"}}))
    site.kubectl("set", "image", "deployment/web", "web=web:2")
    shown = status(site, fails=True)
    assert "ConfigMap spare, of keelson-shop.yaml, was deleted" in shown
    assert "Secret login, of keelson-shop.yaml, was changed by kubectl-patch: data.password" in shown
    output = site.run("--diff")
    assert "image: web:2" in output and not [word for word in ("YXBwbGU", "b3Jhbmdl") if word in output + shown]
    web = site.get("deployments")["web"]["spec"]
    assert (web["replicas"], web["template"]["spec"]["containers"][0]["image"]) == (3, "web:1")
    assert site.get("secrets")["login"]["data"]["password"] == "YXBwbGU="
    assert "once" not in site.get("jobs")
    site.assert_settled()


def test_k3s_takes_what_was_put_back_for_its_own(site, release):
    mark = "objectset.rio.cattle.io/hash"
    maps = site.get("configmaps")
    assert maps["spare"]["metadata"]["labels"][mark] == maps["settings"]["metadata"]["labels"][mark]
    text = TEXT.replace("stays: a, leaves: b", "stays: c").replace(f"---\n{OTHER}", "")
    output = lists(site, text).run("--diff")
    assert "-  stays: a" in output and "+  stays: c" in output
    maps = site.get("configmaps")
    assert "other" not in maps and maps["spare"]["data"]["stays"] == "c"
    # The stand-in applies on the server's side, and does not read k3s's copy of what was last applied.
    assert release.is_standin or "leaves" not in maps["spare"]["data"]


def test_a_deleted_claim_comes_back_only_by_name(site):
    site.kubectl("delete", "pvc", "db")
    assert "default/db: a claim that has been deleted, and would come back empty" in flat(site.run(fails=True))
    assert site.get("pvc") == {}
    assert changes(site.run(k3s_delete_data="default/db"))
    assert list(site.get("pvc")) == ["db"]
    site.assert_settled()
