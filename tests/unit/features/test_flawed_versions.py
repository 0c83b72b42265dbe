"""Versions of Cilium and Rancher with a known flaw: not the default, and named by the plan and by status."""

import re
from datetime import datetime, timezone
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.features import cni
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.rancher.settings import RancherSettings
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status import report as status

from tests.unit.plan.world import refused

ROOT = Path(__file__).parents[3]
NEW_KERNEL = "7.2.11-arch1-1"


def with_kernel(site, name, release):
    site[name]["host"]["kernel"]["release"] = release
    return site


def faults(site):
    return " ".join(status.describe(site.plan(), datetime.now(timezone.utc))["known_faults"])


def rancher_warnings(version, **more):
    return RancherSettings.read(
        {"rancher_version": version, "rancher_hostname": "rancher.example.com", **more}
    ).warnings


@pytest.mark.parametrize(("k3s", "chart"), [("v1.31.4", "1.18.14"), ("v1.34.3", "1.19.9"), ("v1.36.3", "1.20.5")])
def test_the_default_cilium_starts_on_a_new_kernel(site, k3s, chart):
    site = with_kernel(site(k3s_cni="cilium", k3s_version=k3s), "s1", NEW_KERNEL).run()
    assert site.chart("k3s-cni")["version"] == chart
    assert "Cilium" not in str(site.plan().findings.warnings) + faults(site)


@pytest.mark.parametrize(("chart", "mended"), [("1.18.13", "1.18.14"), ("1.19.7", "1.19.8"), ("1.20.1", "1.20.2")])
def test_a_cilium_that_would_not_start_is_refused(site, chart, mended):
    site = with_kernel(site(1, 1, k3s_cni="cilium", k3s_cni_chart=chart), "a1", NEW_KERNEL)
    assert re.match(f"a1: Cilium {chart} does not start .* {mended} or", refused(site.plan(), "cilium-kernel"))
    assert site.set(k3s_waive="cilium-kernel").plan().findings.problems == []
    assert site.set(k3s_waive="", k3s_cni_chart=mended).plan().findings.problems == []


def test_an_installed_cilium_is_named_and_keeps_out_only_new_nodes(site):
    site = site(1, 1, k3s_cni="cilium", k3s_cni_chart="1.18.12").run().set(k3s_cni_chart="")
    for release in ("6.12.0", NEW_KERNEL):
        findings = with_kernel(site, "a1", release).plan().findings
        assert findings.problems == []
        assert "Cilium 1.18.12 does not start on Linux 7.2" in findings.warnings[0]
        assert "Cilium 1.18.12 does not start on Linux 7.2" in faults(site)
    with_kernel(site.add("a2"), "a2", NEW_KERNEL)
    for limit in (None, ["a2"]):
        assert refused(site.plan(limit), "cilium-kernel").startswith("a2: ")


def test_a_kernel_without_btf_is_told_the_last_cilium_that_works_on_it(site):
    site = site(1, 1, k3s_cni="cilium", k3s_version="v1.34.3")
    site.without_btf = {"a1"}
    assert re.match("a1: Cilium 1.19.9 needs .*BTF.* 1.19.7", refused(site.plan(), "cilium-kernel"))
    assert "Cilium" not in str(site.set(k3s_cni_chart="1.19.7").run().plan().findings.warnings)


def test_cilium_is_refused_a_32_bit_host(site):
    site = site(1, 1, k3s_cni="cilium")
    site["a1"]["system"]["machine"] = "armv7l"
    assert re.match("a1: Cilium has no images for 32-bit", refused(site.plan(), "cilium-kernel"))


@pytest.mark.parametrize(
    ("mounts", "shared"),
    [
        (["/ rw shared:1", "/sys rw shared:2"], True),
        (["/ rw shared:1", "/sys rw", "/sys/fs/bp rw shared:3"], False),
        (["/sys/fs/bpf rw shared:3", "/ rw", "/sys rw"], True),
        (["/sys rw shared:2", "/sys/fs/bpf rw shared:3", "/sys/fs/bpf rw"], False),
    ],
)
def test_cilium_is_refused_a_host_whose_bpf_mount_is_private(site, mounts, shared):
    site = site(1, 1, k3s_cni="cilium")
    site.shares_bpf = {"a1": cni.shares_bpf("".join(f"2 1 0:3 / {each} - fs shared:9 rw\n" for each in mounts))}
    problems = site.plan().findings.problems
    assert problems == [] if shared else re.match("a1: .*mount --make-rshared", problems[0])


@pytest.mark.parametrize(
    ("variables", "warned"),
    [
        ({}, True),
        ({"k3s_cni_values": {"kubeProxyReplacement": True}}, False),
        ({"k3s_cni_values": {"cni": {"chainingMode": "portmap"}}}, False),
        ({"k3s_server_config": {"disable-kube-proxy": True}}, False),
        ({"k3s_server_config": {"disable": "servicelb"}}, False),
        ({"k3s_load_balancer": {"addresses": "192.0.2.99"}}, False),
    ],
)
def test_a_new_cilium_that_serves_no_host_ports_is_warned_of_beside_servicelb(site, variables, warned):
    site = site(k3s_cni="cilium", **variables)
    assert ("hostPort" in str(site.plan().findings.warnings)) == warned
    assert "hostPort" not in str(site.run().plan().findings.warnings)


def test_bgp_peers_need_a_metallb_whose_crds_kubernetes_takes(site):
    peer = {"peer_address": "192.0.2.254", "peer_asn": 64512, "my_asn": 64513}
    old = {"addresses": "198.51.100.0/27", "bgp": peer, "chart": "0.15.3"}
    site = site(k3s_version="v1.35.7", k3s_load_balancer=old).run()
    assert "MetalLB" not in str(site.plan().findings.warnings)
    findings = site.set(k3s_version="v1.36.3").plan().findings
    assert findings.problems == [] and "0.16.1" in str(findings.warnings)
    changed = {**old, "bgp": {**peer, "peer_asn": 64514}}
    assert "0.16.1" in refused(site.set(k3s_load_balancer=changed).plan(), "load_balancer")
    findings = site.set(k3s_load_balancer={**changed, "chart": "0.16.1"}).plan().findings
    assert findings.problems == [] and "BGP" not in str(findings.warnings)


@pytest.mark.parametrize(
    ("flawed", "mended"),
    [("2.10.3", "2.11.18"), ("2.12.13", "2.12.14"), ("2.13.9", "2.13.10"), ("2.14.3", "2.14.6"), ("2.15.1", "2.15.2")],
)
@pytest.mark.parametrize("more", [{}, {"rancher_external_host": "elsewhere"}])
def test_a_flawed_rancher_is_warned_of(flawed, mended, more):
    (warning,) = rancher_warnings(flawed, **more)
    assert "CVE-2026-88804" in warning and mended in warning
    assert rancher_warnings(mended, **more) == []


def test_an_installed_rancher_is_named_though_the_role_is_off(site):
    site = site().run()
    site.live["charts"] = {"rancher": {"version": "2.14.3", "packaged": False, "failed": False}}
    assert "Rancher 2.14.3" in faults(site) and "Rancher 2.14.3" in site.plan().findings.warnings[0]
    site.live["charts"]["rancher"]["version"] = "2.15.3"
    assert "Rancher" not in faults(site) + str(site.plan().findings.warnings)


@pytest.mark.parametrize("page", ["examples/rancher.yml", "docs/rancher.md"])
def test_the_rancher_that_is_recommended_has_no_known_flaw(page):
    version = re.findall(r"rancher_version: (\S+)", (ROOT / page).read_text())[0]
    assert rancher_warnings(version) == []
