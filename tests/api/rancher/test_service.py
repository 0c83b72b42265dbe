"""rancher_service: namespaces, Services and the webhook."""

from functools import partial

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import DEPLOYMENT, NAMESPACE
from ansible_collections.keelson.k3s.plugins.module_utils.node.facts import network
from ansible_collections.keelson.k3s.plugins.module_utils.rancher.kinds import SERVICE
from ansible_collections.keelson.k3s.plugins.module_utils.rancher.services import ENDPOINTS, SLICE

from tests.api.rancher.world import SYSTEM, deployment, service, settles, thing
from tests.api.server import eventually, oldest_is_long


def routes(api, name="rancher"):
    """Where the Service, its Endpoints and all its slices lead."""
    (port,) = api.get(SERVICE, name, SYSTEM)["spec"]["ports"]
    subsets = api.get(ENDPOINTS, name, SYSTEM)["subsets"]
    slices = api.items(SLICE, SYSTEM, f"kubernetes.io/service-name={name}")
    return (
        (port["port"], port["targetPort"]),
        [(a["ip"], s["ports"][0]["port"]) for s in subsets for a in s["addresses"] + s.get("notReadyAddresses", [])],
        [(e["addresses"][0], s["ports"][0]["port"]) for s in slices for e in s["endpoints"] or []],
    )


def leading(port, address="192.0.2.10"):
    return (443, port), [(address, port)], [(address, port)]


@oldest_is_long
def test_the_module_as_ansible_runs_it(cluster, api):
    kubeconfig = cluster.credentials("product", ["system:masters", "audited"])
    run = partial(cluster.run, "rancher_service", kubeconfig=kubeconfig, address=" 192.0.2.10 ", diff=True)
    result = settles(cluster, run)
    assert result["actions"] == [
        "created Namespace fleet-local",
        "created Namespace cattle-system",
        "created Namespace cattle-ui-plugin-system",
        "created Service cattle-system/rancher",
        "created EndpointSlice cattle-system/rancher",
        "created Endpoints cattle-system/rancher",
    ]
    assert result["diff"][0]["after"]["apiVersion"] == "v1"  # a word of the kubeconfig, and not blanked out
    assert "client-key-data" not in str(result)
    assert routes(api) == leading(8444)
    assert "selector" not in api.get(SERVICE, "rancher", SYSTEM)["spec"]


def test_the_layout_follows_the_version_and_absent_removes_it(cluster, api):
    service(cluster, https_listen_port=443, rancher_version="2.13.8")
    address = api.get(SERVICE, "rancher", SYSTEM)["spec"]["clusterIP"]
    assert routes(api) == leading(444)
    settles(cluster, partial(service, cluster, https_listen_port=443, rancher_version="v2.14.0"))
    assert (routes(api), routes(api, "rancher-internal")) == (leading(443), leading(444))
    assert api.get(SERVICE, "rancher", SYSTEM)["spec"]["clusterIP"] == address

    settles(cluster, partial(service, cluster, state="absent"))
    assert [each for kind in (SERVICE, ENDPOINTS, SLICE) for each in api.items(kind, SYSTEM)] == []
    assert api.get(NAMESPACE, SYSTEM)["status"]["phase"] == "Active"


def test_the_address_is_by_default_that_of_the_default_route(cluster, api, monkeypatch):
    monkeypatch.setattr(network, "collect", lambda: {"default_addresses": ["192.0.2.77"]})
    assert service(cluster, address=None)["address"] == "192.0.2.77"
    assert routes(api) == leading(8444, "192.0.2.77")


def subset(*addresses, **more):
    return {"addresses": [{"ip": each} for each in addresses], "ports": [{"port": 8444}], **more}


@pytest.mark.parametrize(
    "subsets",
    [
        [subset("192.0.2.99")],
        [],
        [subset("192.0.2.10", "192.0.2.99")],
        [subset("192.0.2.10", notReadyAddresses=[{"ip": "192.0.2.99"}])],
        [subset("192.0.2.10"), subset("192.0.2.99", ports=[{"port": 1}])],
    ],
    ids=["stale", "empty", "surplus", "surplus-unready", "surplus-subset"],
)
def test_endpoints_that_rancher_left_are_mended_and_never_removed(cluster, api, subsets):
    api.create(thing(NAMESPACE, SYSTEM))
    api.create(thing(SERVICE, "rancher", SYSTEM, spec={"ports": [{"port": 443, "targetPort": 8444}]}))
    api.create(thing(ENDPOINTS, "rancher", SYSTEM, subsets=subsets))
    settles(cluster, partial(service, cluster))
    eventually(lambda: routes(api) == leading(8444))

    removed = settles(cluster, partial(service, cluster, state="absent"))["actions"]
    assert removed == ["deleted EndpointSlice cattle-system/rancher", "updated Endpoints cattle-system/rancher"]
    eventually(lambda: routes(api) == leading(8444))


def test_an_address_of_the_other_family_replaces_the_slice(cluster, api):
    service(cluster)
    result = service(cluster, address="2001:DB8:0::5")
    assert routes(api) == leading(8444, "2001:db8::5")
    assert "has no IPv6 address" in result["warnings"][0]
    assert not service(cluster, address="2001:db8::5")["changed"]


@pytest.mark.parametrize(
    ("labels", "selector", "words"),
    [({"app.kubernetes.io/managed-by": "Helm"}, None, "belongs to a Helm chart"), (None, {"a": "b"}, "has a selector")],
)
def test_someone_elses_service_is_never_damaged(cluster, api, labels, selector, words):
    service(cluster, service=False)
    before = api.create(thing(SERVICE, "rancher", SYSTEM, labels, spec={"ports": [{"port": 80}], "selector": selector}))
    with cluster.writes() as sent:
        result = service(cluster, rancher_version="2.15.0")
        service(cluster, state="absent")
    assert (sent, result["left_alone"]) == ([], ["rancher"])
    assert words in result["warnings"][0]
    assert api.get(SERVICE, "rancher", SYSTEM) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metadata": {"labels": {"theirs": "1"}}}, None),
        ({"spec": {"selector": {"app": "rancher"}}}, "now has a selector, so it was left as it is"),
    ],
)
def test_a_writer_between_read_and_write(cluster, api, change, message):
    service(cluster)
    pending = [change]

    def rival(method, path):
        if method == "PUT" and "/services/" in path and pending:
            api.patch(SERVICE, "rancher", SYSTEM, pending.pop())

    result = service(cluster, https_listen_port=443, intercept=rival)
    live = api.get(SERVICE, "rancher", SYSTEM)
    if message:
        assert message in result["msg"] and live["spec"]["ports"][0]["targetPort"] == 8444
    else:
        assert routes(api) == leading(444) and live["metadata"]["labels"]["theirs"] == "1"


def test_the_webhook_is_bumped_and_its_neighbour_is_not(cluster, api):
    run = partial(service, cluster, service=False, webhook_version="104.0.1+up0.5.1")
    assert not run().get("failed")  # there is no Deployment yet
    images = {"other": "other:v0.1.0", "rancher-webhook": "registry.example:5000/rancher/rancher-webhook:v0.2.1"}
    containers = [{"name": name, "image": image} for name, image in images.items()]
    api.create(deployment("rancher-webhook", replicas=0, containers=containers))
    assert settles(cluster, run)["actions"] == ["bumped to v0.5.1 Deployment cattle-system/rancher-webhook"]
    live = api.get(DEPLOYMENT, "rancher-webhook", SYSTEM)["spec"]["template"]["spec"]["containers"]
    assert [each["image"] for each in live] == ["other:v0.1.0", "registry.example:5000/rancher/rancher-webhook:v0.5.1"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"https_listen_port": 65535}, "from 1 to 65534"),
        ({"https_listen_port": 0}, "from 1 to 65534"),
        ({"address": "127.0.0.1"}, "pods cannot reach"),
        ({"address": "rancher.example.com"}, "only an IP address"),
        ({"webhook_version": "1+uplatest"}, "Write it like"),
        ({"features": "fleet"}, "like fleet=true"),
        ({"rancher_version": "2.1"}, "whole version"),
    ],
)
def test_bad_input_is_refused_before_any_write(cluster, arguments, words):
    with cluster.writes() as sent:
        assert words in service(cluster, **arguments)["msg"]
    assert sent == []
