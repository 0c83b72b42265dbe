"""What the plan, the configuration's rules and status make of the catalog's known faults and safe steps."""

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.status import report as status

from tests.unit.plan.test_status_file import described
from tests.unit.plan.world import World, converged, refused, rollout_of, waves


def warnings(plan):
    assert plan.findings.problems == []
    return "\n".join(plan.findings.warnings)


@pytest.mark.parametrize(
    ("start", "goal", "stop"),
    [
        ("v1.33.4", "v1.33.13", "v1.33.10+k3s1"),
        ("v1.32.3", "v1.33.13", "v1.33.10+k3s1"),
        ("v1.33.7+k3s1", "v1.34.6", "v1.33.10+k3s1"),
        ("v1.36.1", "v1.37.1", "v1.36.5+k3s1"),
    ],
)
def test_a_step_that_etcd_may_not_survive_is_refused_with_the_stop(start, goal, stop):
    world = converged(3, k3s_version=start).set(k3s_version=goal)
    assert f"Upgrade to {stop}, then {goal}" in refused(world.plan(), "etcd-upgrade-path")
    assert len(waves(world.set(k3s_waive="etcd-upgrade-path").plan())) == 3
    world.set(k3s_waive="", k3s_version=stop).run().set(k3s_version=goal)
    assert warnings(world.plan()) == ""


@pytest.mark.parametrize(
    ("servers", "start", "goal"),
    [
        (3, "v1.33.13", "v1.34.6"),
        (3, "v1.32.11+k3s3", "v1.33.13"),
        (3, "v1.33.4", "v1.33.10"),
        (1, "v1.33.4", "v1.34.6"),
    ],
)
def test_a_safe_step_gets_no_warning(servers, start, goal):
    assert warnings(converged(servers, 1, k3s_version=start).set(k3s_version=goal).plan()) == ""


def test_a_member_outside_the_run_must_be_ready_for_the_new_etcd_too():
    world = converged(3, k3s_version="v1.33.4").set(k3s_version="v1.33.10").run(["s1", "s2"])
    assert "v1.33.4+k3s1 has 3.5.21" in refused(world.set(k3s_version="v1.33.13").plan(["s1"]), "etcd-upgrade-path")


def test_a_joining_server_does_not_bring_the_new_etcd():
    world = converged(3, k3s_version="v1.33.4").add("s4", "s5").set("s4", "s5", k3s_version="v1.33.13")
    assert refused(world.plan(), "etcd-upgrade-path").startswith("s4, s5: ")


def test_the_advice_for_skipped_minors_leads_round_the_unsafe_step():
    world = converged(3).set(k3s_version="v1.34.6")
    assert "Upgrade to v1.32.13+k3s1, then v1.33.10+k3s1, then v1.34.6+k3s1" in refused(world.plan(), "skipped-minor")


@pytest.mark.parametrize(
    ("version", "good"),
    [("v1.30.13", "v1.30.14"), ("v1.31.9", "v1.31.10"), ("v1.32.5", "v1.32.6"), ("v1.33.1", "v1.33.2")],
)
def test_the_move_to_etcd_is_refused_on_the_releases_that_lose_the_data(version, good):
    world = converged(1, k3s_version=version).add("s2", "s3")
    assert f"comes back empty. It is fixed in {good}+k3s1" in refused(world.plan(), "lossy-sqlite-move")
    assert refused(world.set(k3s_waive="known-fault").plan(), "lossy-sqlite-move")
    assert waves(world.set(k3s_waive="lossy-sqlite-move").plan())
    assert waves(world.set(k3s_waive="", k3s_version=good).plan())
    assert waves(World(3, k3s_version=version).plan())


def test_a_server_without_an_apiserver_is_not_sent_to_a_join_that_never_ends():
    world = World(3, k3s_version="v1.22.4").set("s3", k3s_host_config={"disable-apiserver": True})
    assert refused(world.plan(), "known-fault").startswith("s3: ")
    assert waves(world.set(k3s_version="v1.22.8").plan())
    assert waves(world.set(k3s_version="v1.22.4", k3s_waive="known-fault").plan())


S3 = {"cluster-init": True, "etcd-s3": True, "etcd-s3-bucket": "b"}
S3_BY_SECRET = {"cluster-init": True, "etcd-s3": True, "etcd-s3-config-secret": "s3", "etcd-snapshot-retention": 30}


@pytest.mark.parametrize(
    ("config", "bad", "good", "said"),
    [
        (S3_BY_SECRET, "v1.33.5", "v1.33.10", "Set `etcd-s3-retention` in that Secret"),
        (S3_BY_SECRET, "v1.32.13", "v1.32.7", "It is fixed in v1.33.10"),
        ({**S3, "etcd-s3-folder": "f"}, "v1.30.1", "v1.30.2", "never deleted from S3"),
        ({"cluster-init": True, "etcd-snapshot-compress": True}, "v1.36.3", "v1.35.2", "zipped"),
        ({"flannel-cni-conf": "/etc/own.conflist"}, "v1.36.4", "v1.37.1", "the file is ignored"),
        ({"advertise-address": "203.0.113.5"}, "v1.34.7", "v1.34.6", "Add it to `tls-san`"),
        ({"vpn-auth": "name=tailscale,joinKey=k"}, "v1.34.3", "v1.34.2", "does not take the VPN's address"),
        ({"vpn-auth": "name=tailscale,joinKey=k"}, "v1.34.4", "v1.34.7", "`kubectl logs` fails"),
        ({"bind-address": "192.0.2.1"}, "v1.30.2", "v1.30.3", "cannot reach the kubelet"),
        ({"docker": True, "container-runtime-endpoint": "unix:///run/d.sock"}, "v1.33.2", "v1.33.4", "Docker's socket"),
        ({"airgap-extra-registry": "r.example"}, "v1.33.6", "v1.34.3", "the key is ignored"),
        ({"embedded-registry": True}, "v1.34.2", "v1.34.12", "not shared"),
        ({"enable-pprof": True}, "v1.36.4", "v1.36.5", "without a login"),
        ({"secrets-encryption": True, "secrets-encryption-provider": "secretbox"}, "v1.34.5", "v1.34.6", "unreadable"),
        ({"flannel-ipv6-masq": True}, "v1.30.2+k3s1", "v1.30.2+k3s2", "flannel panics"),
        ({"kube-apiserver-arg": "authorization-config=/a"}, "v1.32.3", "v1.32.4", "does not start"),
    ],
)
def test_a_setting_meets_its_fault_only_on_the_releases_that_have_it(config, bad, good, said):
    def told(version):
        findings = World(1, k3s_version=version, k3s_server_config=config).plan().findings
        return "\n".join(findings.problems + findings.warnings)

    assert said in told(bad)
    assert "On k3s" not in told(good)


def test_the_remedy_silences_the_warning():
    config = {**S3, "etcd-snapshot-retention": 30, "etcd-s3-retention": 30}
    assert warnings(World(1, k3s_version="v1.33.5", k3s_server_config=config).plan()) == ""


def test_an_upgrade_names_what_it_brings_once():
    world = converged(1, 1, k3s_version="v1.32.1").set(k3s_version="v1.32.4")
    world["s1"]["host"]["containerd_template"] = True
    containerd, traefik = world.plan().findings.warnings
    assert containerd.startswith("s1: ") and "containerd 2" in containerd
    assert traefik.startswith("s1: ") and "Traefik 3" in traefik
    assert "Traefik 3" not in warnings(world.set(k3s_server_config={"disable": "traefik"}).plan())
    assert warnings(world.run().set(k3s_version="v1.32.6").plan()) == ""


@pytest.mark.parametrize(
    ("config", "start", "goal", "said"),
    [
        ({"node-taint": "node-role.kubernetes.io/master=true:NoSchedule"}, "v1.33.10", "v1.34.6", "no longer tolerate"),
        ({"datastore-endpoint": "postgres://k3s@db.example/k3s"}, "v1.36.2", "v1.36.3", "KINE_SCHEMA_MIGRATION=2"),
    ],
)
def test_a_change_that_meets_a_setting_is_named_only_in_the_upgrade_that_brings_it(config, start, goal, said):
    world = converged(1, k3s_version=start, k3s_server_config=config)
    assert said in warnings(world.set(k3s_version=goal).plan())
    assert said not in warnings(world.run().plan())


def test_turning_traefik_off_is_named_once_where_it_takes_the_gateways_along():
    world = converged(1, k3s_version="v1.34.6").set(k3s_server_config={"disable": "traefik"})
    assert "Gateway API's CRDs are removed" in warnings(world.plan())
    assert warnings(world.run().plan()) == ""


def test_a_changed_address_is_named_on_the_releases_that_then_keep_exiting():
    world = converged(1, 1, k3s_version="v1.33.4")
    world.registered["a1"]["addresses"] = ["198.18.9.9"]
    assert warnings(world.plan()).startswith("a1: On k3s v1.33.4+k3s1 with network policy")
    assert warnings(world.set(k3s_server_config={"disable-network-policy": True}).plan()) == ""


@pytest.mark.parametrize("version", ["v1.37.40", "v1.35.40"])
def test_a_patch_after_the_table_gets_no_warning(version):
    assert warnings(World(3, 2, k3s_version=version).plan()) == ""


def test_a_minor_after_the_table_gets_one_warning():
    (warning,) = World(3, 2, k3s_version="v1.41.0").plan().findings.warnings
    assert "newer than this collection's table" in warning


def test_a_running_cluster_is_told_its_own_faults_whatever_the_inventory_wants():
    config = {**S3, "etcd-snapshot-retention": 30}
    world = converged(1, 1, k3s_version="v1.33.5", k3s_server_config=config, k3s_waive="short-s3-retention")
    report = described(world.set(k3s_version="v1.33.10"))
    assert len(report["known_faults"]) == 1
    assert "\nKnown fault: s1: On k3s v1.33.5+k3s1 with `etcd-s3`" in status.text(report)
    assert described(world.run())["known_faults"] == []


def test_an_upgrade_names_the_apis_in_use_that_it_removes():
    world = converged(3, k3s_version="v1.31.8").set(k3s_version="v1.32.4")
    nodes = world.nodes()
    nodes[2].survey["cluster"]["deprecated_apis"] = [
        {"name": "flowschemas of flowcontrol.apiserver.k8s.io/v1beta3", "removed_in": 32},
        {"name": "servicecidrs of networking.k8s.io/v1beta1", "removed_in": 37},
    ]
    world.nodes = lambda limit: nodes
    said = warnings(world.plan())
    assert "flowschemas of flowcontrol.apiserver.k8s.io/v1beta3 (gone in v1.32)" in said
    assert "servicecidrs" not in said


@pytest.mark.parametrize(
    ("config", "bad", "good", "key", "value", "waiver"),
    [
        ({}, "v1.32.3", "v1.32.4", "kubelet-arg", ["read-only-port=0"], "open-kubelet-port"),
        ({"kubelet-arg": "v=2"}, "v1.32.0", "v1.31.9", "kubelet-arg", ["v=2", "read-only-port=0"], "open-kubelet-port"),
        ({**S3, "etcd-snapshot-retention": 60}, "v1.34.3", "v1.34.6", "etcd-s3-retention", 60, "short-s3-retention"),
        ({**S3, "etcd-snapshot-retention": 0}, "v1.34.3", "v1.34.6", "etcd-s3-retention", 0, "short-s3-retention"),
    ],
)
def test_a_fault_that_a_setting_ends_is_ended_unasked(config, bad, good, key, value, waiver):
    def written(version, waive=""):
        return rollout_of(World(k3s_version=version, k3s_server_config=config, k3s_waive=waive).plan(), "s1").config

    assert written(bad)[key] == written(bad, "known-fault")[key] == value
    assert value not in (written(good).get(key), written(bad, waiver).get(key))
    world = converged(1, 1, k3s_version=bad, k3s_server_config=config)
    assert (waves(world.plan()), "On k3s" in warnings(world.plan()), described(world)["known_faults"]) == (
        [],
        False,
        [],
    )


def test_a_port_that_is_asked_for_stays_and_one_that_a_drop_in_keeps_open_is_refused():
    world = World(k3s_version="v1.32.3", k3s_config={"kubelet-arg": ["read-only-port=10255"]})
    assert rollout_of(world.plan(), "s1").config["kubelet-arg"] == ["read-only-port=10255"]
    drop_ins = world.set(k3s_config={})["s1"]["sources"]["drop_ins"]
    drop_ins["/etc/rancher/k3s/config.yaml.d/a.yaml"] = "kubelet-arg: [v=2]\n"
    assert "port 10255" in refused(world.plan(), "open-kubelet-port")
    drop_ins["/etc/rancher/k3s/config.yaml.d/a.yaml"] = "kubelet-arg: [read-only-port=0]\n"
    assert "kubelet-arg" not in rollout_of(world.plan(), "s1").config


def test_an_upgrade_does_not_switch_anonymous_requests_on():
    own = ["authentication-config=/etc/auth.yaml"]
    world = converged(1, 1, k3s_version="v1.31.8", k3s_server_config={"kube-apiserver-arg": own})
    world.set(k3s_version="v1.31.10", k3s_waive="known-fault")
    assert refused(world.plan(), "anonymous-requests").startswith("s1: In this upgrade")
    assert waves(world.set(k3s_waive="anonymous-requests").plan())
    world.set(k3s_waive="", k3s_server_config={"kube-apiserver-arg": [*own, "anonymous-auth=false"]})
    assert warnings(world.plan()) == ""
    world.set(k3s_server_config={"kube-apiserver-arg": own})["s1"]["host"]["settles_anonymous"] = True
    assert warnings(world.plan()) == ""


def test_gateways_that_would_go_with_traefik_must_be_named():
    world = converged(1, k3s_version="v1.34.3").set(k3s_server_config={"disable": "traefik"}, k3s_waive="known-fault")
    release, crd = "helm:kube-system/traefik-crd", "httproutes.gateway.networking.k8s.io"
    chart = ["helm.cattle.io", "HelmChart", "kube-system", "traefik-crd"]
    definition = ["apiextensions.k8s.io", "CustomResourceDefinition", "", crd]
    blank = {"namespace": "", "size": "", "addon": "", "release": ""}
    nodes = world.nodes

    def with_routes(limit):
        found = nodes(limit)
        found[0].survey["cluster"]["holders"] = [
            {**blank, "kind": "Helm release", "name": release, "object": chart, "addon": "traefik"},
            {**blank, "kind": definition[1], "name": crd, "object": definition, "release": release},
        ]
        return found

    world.nodes = with_routes
    assert crd in str(world.set(k3s_delete_data=release).plan().findings.problems)
    assert waves(world.set(k3s_delete_data=[release, crd]).plan())


@pytest.mark.parametrize(
    ("name", "way_out"),
    [("v1.32", "k3s_upgrade=true"), ("1.32-testing", "k3s_upgrade=true"), ("v1.30", "cannot go back")],
)
def test_a_minors_channel_that_the_nodes_do_not_run_is_refused(name, way_out):
    world = converged(1, 1).add("a2").set(k3s_version=name)
    said = refused(world.plan(), "version-channel")
    assert said.startswith("s1, a1, a2: ") and way_out in said
    assert waves(world.set(k3s_waive="version-channel").plan()) == ["join a2"]


def test_a_channel_that_holds_the_running_release_changes_nothing_and_another_needs_the_switch():
    world = converged(1, 1)
    for name in ("v1.31", "stable", "latest"):
        assert waves(world.set(k3s_version=name).plan()) == []
    world.channels["v1.32"] = "v1.32.4+k3s1"
    assert waves(world.set(k3s_version="v1.32", k3s_upgrade=True).plan()) == ["restart s1", "restart a1"]
