"""Cilium and MetalLB from the variables of timothystewart6/k3s-ansible."""

import pytest

from tests.unit.plan.world import rollout_of, steps, waves

POOL = "192.0.2.80-192.0.2.90"
METALLB = {"metal_lb_ip_range": POOL, "metal_lb_controller_tag_version": "v0.14.8", "metal_lb_type": "native"}
CILIUM = {
    "cilium_iface": "eth0",
    "cilium_tag": "v1.16.0",
    "cilium_hubble": "false",
    "extra_server_args": "--flannel-backend=none --cluster-cidr=10.52.0.0/16 --disable servicelb",
}


def test_a_new_cluster_gets_both_and_keeps_them(site):
    bgp = {"metal_lb_bgp_my_asn": "64513", "metal_lb_bgp_peer_asn": "64512", "metal_lb_bgp_peer_address": "192.0.2.254"}
    site = site(1, 1, peer={**CILIUM, **METALLB, **bgp, "metal_lb_mode": "bgp"})
    config = rollout_of(site.plan(), "s1").config
    assert (config["disable"], config["disable-kube-proxy"]) == (["servicelb"], True)
    cilium, metallb = site.run().chart("k3s-cni"), site.chart("k3s-load-balancer")
    assert (cilium["version"], metallb["version"]) == ("1.16.0", "0.14.8")
    assert (cilium["values"]["ipv4NativeRoutingCIDR"], cilium["values"]["hubble"]["enabled"]) == ("10.52.0.0/16", False)
    specs = site.live["pools"]["specs"]
    assert (specs["IPAddressPool/keelson"], specs["BGPPeer/keelson-192-0-2-254"]["myASN"]) == (
        {"addresses": [POOL]},
        64513,
    )
    assert (waves(site.plan()), steps(site.plan())) == ([], {})


@pytest.mark.parametrize("instead", [{"kube_vip_lb_ip_range": POOL}, {**CILIUM, "cilium_bgp": True}])
def test_metallb_stays_out_where_something_else_hands_out_addresses(site, instead):
    assert "MetalLB" not in str(steps(site(peer={**METALLB, **instead}).plan()))


def test_a_refusal_names_their_variables(site):
    problems = site(peer={**METALLB, "metal_lb_controller_tag_version": "v0.12.1"}).plan().findings.problems
    assert "k3s_load_balancer is taken from metal_lb_ip_range with the other metal_lb_*" in problems[0]


def test_a_running_cluster_does_not_change(site):
    site = site(1, 1, peer={"extra_server_args": CILIUM["extra_server_args"]}).run()
    plan = site.set(peer={**CILIUM, **METALLB}).plan()
    assert (waves(plan), steps(plan)) == ([], {})
    assert [warning.split()[0] for warning in plan.findings.warnings] == ["cilium_iface", "metal_lb_ip_range"]
