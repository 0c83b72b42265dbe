"""k3s_load_balancer. What a server does with MetalLB's objects is tested against a real API."""

import json

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.load_balancer.metallb import LoadBalancer

from tests.unit.plan.world import refused, rollout_of, steps, waves

POOL = "192.0.2.200-192.0.2.220"
PEER = {"peer_address": "192.0.2.254", "peer_asn": "64512", "my_asn": 64513}


@pytest.mark.parametrize(
    "given",
    [
        {"addresses": [POOL, "192.0.2.99"]},
        {"Addresses": " 192.0.2.200 - 192.0.2.220, 192.0.2.99/32", "bgp": False},
        f"\ufeffaddresses:\r\n  - {POOL}\r\n  - 192.0.2.99\r\n",
        json.dumps({"addresses": [POOL, "192.0.2.99"]}),
        f"- {POOL}\r\n- 192.0.2.99\r\n",
        [POOL, "192.0.2.99"],
    ],
)
def test_addresses_are_read_as_people_write_them(given):
    assert LoadBalancer.read(given).specs() == {
        "IPAddressPool/keelson": {"addresses": [POOL, "192.0.2.99/32"]},
        "L2Advertisement/keelson": {"ipAddressPools": ["keelson"]},
    }


def test_metallb_replaces_servicelb_and_gets_its_pool_after_its_chart(site):
    site = site(3, 1, k3s_load_balancer={"addresses": POOL}, k3s_server_config={"disable": "traefik"})
    plan = site.plan()
    assert rollout_of(plan, "s3").config["disable"] == ["traefik", "servicelb"]
    assert steps(plan)["s1"][3:] == ["wait for Helm to install metallb", "give MetalLB its addresses"]
    assert plan.cluster.agents[0].wanted.variables["k3s_firewall_member_ports"] == ["7946/tcp", "7946/udp"]
    assert site.run().chart("k3s-load-balancer", "s2")["version"] == "0.16.1"
    assert (waves(site.plan()), steps(site.plan())) == ([], {})

    plan = site.set(k3s_load_balancer={"addresses": POOL, "bgp": {**PEER, "password": "hunter2"}}).plan()
    assert (waves(plan), steps(plan)) == ([], {"s1": ["give MetalLB its addresses"]})
    shown = plan.cluster.servers[0].steps[0].diff
    assert '"peerASN": 64512' in shown["after"] and "hunter2" not in str(shown) and "hunter2" in plan.all_secrets()
    assert steps(site.run().plan()) == {}
    site.live["pools"]["trouble"] = "metallb-controller has no pod that is ready"
    assert steps(site.plan()) == {"s1": ["wait for MetalLB"]}

    assert "helm:kube-system/metallb" in refused(site.set(k3s_load_balancer=None).plan(), "delete-data")
    plan = site.set(k3s_delete_data="helm:kube-system/metallb").plan()
    assert rollout_of(plan, "s1").config["disable"] == ["traefik"]
    assert "HelmChart metallb in kube-system\n" in plan.cluster.servers[0].steps[1].diff["before"]


def test_another_tools_metallb_is_left_alone(site):
    site = site(k3s_server_config={"disable": ["servicelb"]}).run()
    site.live["metallb"] = {"addon": "", "version": ""}
    plan = site.set(k3s_load_balancer=POOL).plan()
    assert (waves(plan), steps(plan)) == ([], {})
    assert "MetalLB was installed by other means" in plan.findings.warnings[0]


@pytest.mark.parametrize(
    ("pool", "words"),
    [
        ("192.0.2.1-192.0.2.5", "192.0.2.1 (an address of s1)"),
        ("198.18.0.0/28", "198.18.0.1 (an address of a1)"),
        ("192.0.2.8/29", "192.0.2.10 (k3s_vip)"),
        ("10.41.255.250-10.42.0.0", "10.42.0.0/16 (the pod range)"),
        ("10.43.7.7", "10.43.0.0/16 (the service range)"),
    ],
)
def test_a_pool_may_not_hold_what_the_cluster_uses(site, pool, words):
    site = site(1, 1, k3s_load_balancer=[POOL, pool], k3s_vip="192.0.2.10")
    assert words in refused(site.plan(), "load-balancer-addresses")


def test_a_node_outside_the_limit_is_known_by_its_node(site):
    site = site(1, 1, k3s_load_balancer=POOL).run().set(k3s_load_balancer="198.18.0.1")
    assert "the address of a1" in refused(site.plan(["s1"]), "load-balancer-addresses")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (True, "needs `addresses`"),
        ({"bgp": PEER}, "needs 1 to 200 `addresses`"),
        ({"adresses": POOL}, "Did you mean addresses?"),
        ("192.0.2.220-192.0.2.200", "from low to high"),
        ("192.0.2.200-220", "from low to high"),
        ("192.0.2.200/24", "by its first address"),
        ([POOL, "192.0.2.210"], "which overlap"),
        ({"addresses": POOL, "bgp": True}, "must be a mapping"),
        ({"addresses": POOL, "bgp": {**PEER, "my_asn": 0}}, "needs `my_asn`"),
        ({"addresses": POOL, "bgp": {**PEER, "peer_address": "router"}}, "needs `peer_address`"),
        ({"addresses": POOL, "bgp": [PEER, PEER]}, "two BGP peers"),
        ({"addresses": "2001:db8::/120", "bgp": PEER}, "only through FRR"),
        ({"addresses": POOL, "chart": "0.12.1"}, "Use 0.13 or later"),
    ],
)
def test_bad_input_is_refused(site, given, words):
    assert words in refused(site(k3s_load_balancer=given).plan(), "load_balancer")


def test_servicelb_stays_and_the_run_fails_if_no_server_can_say_whether_metallb_is_there(site):
    site = site().run().stop("s1").set(k3s_load_balancer=POOL)
    del site.live["metallb"]
    plan = site.plan()
    assert "servicelb" not in plan.targets[plan.cluster.servers[0]].config.get("disable", [])
    assert (plan.findings.problems, steps(plan)["s1"]) == ([], ["check that MetalLB is installed"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("k3s_load_balancer", POOL),
        (
            "k3s_manifests",
            [{"name": "a", "content": {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}}],
        ),
        ("k3s_helm_charts", [{"name": "a", "repo": "https://charts.example", "version": "1.0.0"}]),
    ],
)
def test_what_only_servers_apply_is_refused_if_only_agents_have_it(site, name, value):
    site = site(1, 1).run().set("a1", **{name: value})
    assert refused(site.plan(), "manifests").startswith(f"a1: Has {name}")
    assert site.set("s1", **{name: value}).plan().findings.problems == []
    assert site.plan(["a1"]).findings.problems == []
