"""k3s_cni: what the plan makes of it, and what it refuses."""

import gzip
import io
import tarfile

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.cni.cilium import CILIUM

from tests.unit.plan.world import refused, rollout_of, steps, waves

OWN_CNI = {"flannel-backend": "none"}


def packed(folder, name, version):
    content, output = f"name: {name}\nversion: {version}\n".encode(), io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        entry = tarfile.TarInfo(f"{name}/Chart.yaml")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    (path := folder / f"{name}.tgz").write_bytes(gzip.compress(output.getvalue()))
    return str(path)


def member_ports(plan, name):
    return next(node for node in plan.cluster.nodes if node.name == name).wanted.variables["k3s_firewall_member_ports"]


def test_a_new_cluster_gets_cilium_with_its_own_ranges_and_then_rests(site):
    config = {"cluster-cidr": "10.60.0.0/16", "cluster-domain": "home.test"}
    site = site(3, 1, k3s_cni=" Cilium\r\n", k3s_server_config=config, k3s_firewall_member_ports="9100/tcp")
    plan = site.plan()
    assert rollout_of(plan, "s2").config.items() >= {**OWN_CNI, "disable-network-policy": True}.items()
    assert "flannel-backend" not in rollout_of(plan, "a1").config
    assert steps(plan)["s1"] == [
        "add chart cilium",
        "wait for k3s to apply the manifests",
        "wait for Helm to install cilium",
        "wait for Cilium",
    ]
    assert steps(plan)["a1"] == ["wait for Cilium"]
    assert member_ports(plan, "a1") == ["9100/tcp", "4240/tcp", "4244/tcp", "8472/udp"]

    chart = site.run().chart("k3s-cni", "s3")
    assert (chart["version"], chart["bootstrap"], chart["failurePolicy"]) == ("1.18.14", True, "abort")
    values = chart["values"]
    assert (values["k8sServiceHost"], values["k8sServicePort"]) == ("127.0.0.1", "6444")
    assert values["ipam"]["operator"] == {"clusterPoolIPv4PodCIDRList": ["10.60.0.0/16"]}
    assert values["hubble"]["peerService"]["clusterDomain"] == "home.test"
    assert (waves(site.plan()), steps(site.plan()), site.plan().findings.warnings) == ([], {}, [])

    assert steps(site.add("a2").plan(["a2"])) == {"a2": ["wait for Cilium"]}
    site.run().cni["s2"] = "Cilium on this node (CrashLoopBackOff)"
    assert (waves(site.plan()), steps(site.plan())) == ([], {"s2": ["wait for Cilium"]})


@pytest.mark.parametrize(
    "given",
    [
        {"k3s_cni_values": {"kubeProxyReplacement": True}},
        {"k3s_cni_values": "\ufeffkubeProxyReplacement: true\r\n"},
        {"k3s_server_config": {"disable-kube-proxy": True}},
    ],
)
def test_cilium_and_k3s_agree_on_who_serves_services(site, given):
    site = site(k3s_cni="cilium", **given)
    assert rollout_of(site.plan(), "s1").config["disable-kube-proxy"] is True
    assert site.run().chart("k3s-cni")["values"]["kubeProxyReplacement"] in (True, "true")


def test_the_operators_values_join_ours_and_choose_the_ports(site):
    given = {"routingMode": "native", "operator": {"replicas": 2}, "encryption": {"enabled": True, "type": "wireguard"}}
    site = site(k3s_cni="cilium", k3s_cni_values=given)
    assert member_ports(site.plan(), "s1") == ["4240/tcp", "4244/tcp", "51871/udp"]
    values = site.run().chart("k3s-cni")["values"]
    assert (values["ipv4NativeRoutingCIDR"], values["operator"]["replicas"]) == ("10.42.0.0/16", 2)
    assert values["operator"]["rollOutPods"]


def test_with_other_ports_cilium_uses_the_endpoint(site):
    moved = {"k3s_cni": "cilium", "k3s_server_config": {"https-listen-port": 7443}}
    values = site(3, 1, k3s_api_endpoint="api.example", **moved).run().chart("k3s-cni")["values"]
    assert (values["k8sServiceHost"], values["k8sServicePort"]) == ("api.example", "7443")
    assert site(1, **moved).run().chart("k3s-cni")["values"]["k8sServiceHost"] == "192.0.2.1"
    assert "needs one address for the API" in refused(site(3, **moved).plan(), "cni")


def test_a_chart_file_brings_its_version_and_finds_images_by_tag(site, tmp_path):
    chart = site(k3s_cni="cilium", k3s_cni_chart=packed(tmp_path, "cilium", "1.17.3")).run().chart("k3s-cni")
    assert (chart["version"], "repo" in chart, chart["values"]["image"]) == ("1.17.3", False, {"useDigest": False})
    assert "Offline, make k3s_cni_chart a file" in str(
        site(k3s_cni="cilium", k3s_airgap_dir=str(tmp_path)).plan().findings.warnings
    )
    other = site(k3s_cni="cilium", k3s_cni_chart=packed(tmp_path, "other", "1.17.3"))
    assert "is not Cilium's chart" in refused(other.plan(), "cni")


def test_the_installed_version_stays_and_moves_by_one_minor(site):
    assert [CILIUM.default_version(minor)[:4] for minor in (21, 27, 35, 99)] == ["1.14", "1.16", "1.19", "1.20"]
    site = site(k3s_cni="cilium", k3s_cni_chart="v1.15.2").run().set(k3s_cni_chart="")
    assert steps(site.plan()) == {}
    assert "Cilium 1.15.2 is old for v1.31.4" in site.plan().findings.warnings[0]
    assert "from 1.15.2 to 1.17.0" in refused(site.set(k3s_cni_chart="1.17.0").plan(), "cilium-version")
    plan = site.set(k3s_cni_chart={"version": "1.16.1"}).plan()
    assert steps(plan)["s1"][3:] == ["wait for Helm to install cilium", "wait for Cilium's update"]
    site.run().live["unfinished"] = {"cilium": "the release has failed"}
    assert steps(site.plan())["s1"][:2] == ["let Helm try cilium again", "wait for Helm to install cilium"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("", "cilium"), ("flannel", "none"), ("cilium", ""), ("cilium", "none"), ("none", "cilium"), ("none", "flannel")],
)
def test_a_running_cluster_keeps_its_cni_unless_that_is_waived(site, old, new):
    site = site(1, 1, k3s_cni=old).run().set(k3s_cni=new)
    assert f"k3s_cni would change from {old or 'flannel'} to" in refused(site.plan(), "fixed-cni")
    site.set(k3s_delete_data="helm:kube-system/cilium")
    site.set(k3s_waive="fixed-cni").run().fixed["flannel_backend"] = "vxlan" if new in ("", "flannel") else "none"
    assert steps(site.set(k3s_waive="").plan()) == {}


def test_a_cluster_with_its_own_cni_can_name_it_without_a_change(site):
    site = site(1, 1, k3s_server_config=OWN_CNI).run()
    plan = site.set(k3s_cni="none").plan()
    assert (waves(plan), steps(plan)) == ([], {})

    site.live["cilium"] = {"addon": "", "version": ""}
    plan = site.set(k3s_cni="cilium", k3s_cni_values={"kubeProxyReplacement": True}).plan()
    assert (waves(plan), steps(plan)) == ([], {})
    assert "Cilium was installed by other means, and is left as it is" in plan.findings.warnings[0]
    del site.live["cilium"]
    assert steps(site.plan()) == {}
    assert "No server is ready to say" in site.plan().findings.warnings[0]


def test_a_listed_chart_is_not_uninstalled_by_moving_to_the_variable(site):
    site = site(
        k3s_server_config=OWN_CNI,
        k3s_helm_charts=[{"name": "cilium", "repo": "https://charts.example", "version": "1.17.3"}],
    ).run()
    site.live["cilium"] = {"addon": "keelson-chart-cilium", "version": ""}
    assert "would be uninstalled with it" in refused(site.set(k3s_cni="cilium", k3s_helm_charts=[]).plan(), "manifests")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"k3s_cni": "calico"}, "or else none"),
        ({"k3s_cni_chart": 1.18}, "Write all three numbers"),
        ({"k3s_cni_chart": "1.13.4"}, "Use 1.14 or later"),
        ({"k3s_cni_chart": "absent.tgz"}, "not on the controller"),
        ({"k3s_cni_values": ["a"]}, "must be a mapping"),
        ({"k3s_server_config": {"flannel-backend": "vxlan"}}, "but flannel-backend is vxlan"),
        ({"k3s_cni": "flannel", "k3s_server_config": OWN_CNI}, "but flannel-backend is none"),
        ({"k3s_server_config": {"disable-agent": True}}, "every server has disable-agent"),
        ({"k3s_agent_config": {"lb-server-port": 7444}}, "a1: Has no way to the API"),
        (
            {"k3s_cni_values": {"kubeProxyReplacement": "false"}, "k3s_server_config": {"disable-kube-proxy": True}},
            "nothing would serve Services",
        ),
    ],
)
def test_what_could_not_work_is_refused(site, given, words):
    assert words in refused(site(1, 1, **{"k3s_cni": "cilium", **given}).plan(), "cni")


def test_the_hosts_must_agree(site):
    assert "differs between s1 and s2" in refused(site(3, k3s_cni="cilium").set("s2", k3s_cni="none").plan(), "cni")
    assert "a1: k3s_cni differs" in refused(site(1, 1).set("a1", k3s_cni="cilium").plan(), "cni")


def test_ipv6_first_is_refused_on_the_releases_whose_job_could_not_reach_the_api(site):
    def plan(version, first, second):
        config = {key: [each[first], each[second]] for key, each in ranges.items()}
        world = site(1, k3s_version=version, k3s_cni="cilium", k3s_server_config=config)
        world["s1"]["network"]["interfaces"]["eth0"]["addresses"].append("2001:db8::1")
        return world.plan()

    ranges = {
        "cluster-cidr": {4: "10.42.0.0/16", 6: "fd00:42::/56"},
        "service-cidr": {4: "10.43.0.0/16", 6: "fd00:43::/112"},
        "node-ip": {4: "192.0.2.1", 6: "2001:db8::1"},
    }
    assert "cannot reach the API" in refused(plan("v1.34.1", 6, 4), "known-fault")
    assert waves(plan("v1.34.2", 6, 4)) == waves(plan("v1.34.1", 4, 6)) == ["create s1"]


def test_asking_for_no_cni_is_no_cause_for_a_warning(site):
    assert site(k3s_cni="none").plan().findings.warnings == []
