"""No password of the inventory goes into an object that is no Secret."""

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.load_balancer.metallb import LoadBalancer

from tests.unit.plan.world import refused

REPO = "https://ops:hunter2@charts.example"
SHOP = {"name": "shop", "version": "1.0.0"}
OBJECT = {"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": {"name": "shop"}}


@pytest.mark.parametrize(
    "given",
    [
        {"k3s_helm_charts": [{**SHOP, "repo": REPO}]},
        {"k3s_helm_charts": [{**SHOP, "chart": "oci://ops:hunter2@registry.example/shop"}]},
        {"k3s_helm_charts": [{**SHOP, "chart": "https://hunter2@charts.example/shop-1.0.0.tgz"}]},
        {"k3s_manifests": [{"name": "shop", "content": {**OBJECT, "spec": {"chart": f"{REPO}/shop.tgz"}}}]},
        {"k3s_cni": "cilium", "k3s_cni_chart": {"repo": REPO}},
        {"k3s_load_balancer": {"addresses": "192.0.2.200", "chart": {"repo": REPO}}},
    ],
)
def test_a_login_in_a_charts_url_is_refused(site, given):
    site = site(**given)
    refusal = refused(site.plan(), "chart-password")
    assert "Secret" in refusal and "hunter2" not in refusal
    plan = site.set(k3s_waive="chart-password").plan()
    assert plan.findings.problems == [] and "hunter2" in plan.all_secrets()


def test_a_digest_and_a_secret_are_no_login(site):
    charts = [
        {"name": "pinned", "chart": "oci://registry.example/shop@sha256:abc"},
        {**SHOP, "repo": "https://charts.example", "spec": {"authSecret": {"name": "shop-login"}}},
    ]
    assert site(k3s_helm_charts=charts).plan().findings.problems == []


def test_a_bgp_password_goes_into_a_secret_before_its_peer():
    peer = {"peer_address": "192.0.2.254", "peer_asn": 1, "my_asn": 2, "password": "hunter2"}
    specs = LoadBalancer.read({"addresses": "192.0.2.200", "bgp": peer}).specs()
    name = "keelson-192-0-2-254"
    assert [key for key, spec in specs.items() if "hunter2" in str(spec)] == [f"Secret/{name}"]
    assert specs[f"BGPPeer/{name}"]["passwordSecret"] == {"name": name, "namespace": "metallb-system"}
    assert list(specs).index(f"Secret/{name}") < list(specs).index(f"BGPPeer/{name}")
