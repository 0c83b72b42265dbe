"""Static pods, containerd's template, an own CA, and joining over a VPN."""

import pytest

from tests import pki
from tests.unit.plan.world import World, converged, refused, rollout_of, steps, waves

DATA = "/var/lib/rancher/k3s"
POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "vip"}, "spec": {"containers": []}}
V2 = '{{ template "base" . }}\r\n[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]\r\n'
V3 = "{{ template \"base\" . }}\n[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.nvidia]\n"
CA = pki.issue("own")
PAIR = {"server-ca.crt": CA.pem.decode(), "server-ca.key": CA.key_pem.decode()}


def test_a_static_pod_comes_and_goes_without_a_restart(site):
    world = site(1, 1).run().set("s1", k3s_static_pods=[{"name": "vip", "content": POD}])
    assert waves(world.plan()) == ["update s1"]
    file = world.run().file("s1", f"{DATA}/agent/pod-manifests/keelson-vip.yaml")
    assert ('"kind": "Pod"' in file.read_text(), waves(world.plan())) == (True, [])
    assert steps(world.set("s1", k3s_static_pods=[]).plan()) == {"s1": ["remove static pods"]}
    assert (waves(world.run().plan()), file.exists()) == ([], False)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"name": "two", "content": [POD, {**POD, "metadata": {"name": "b"}}]}, "two in k3s_static_pods must hold one"),
        ({"name": "map", "content": {**POD, "kind": "ConfigMap"}}, "must hold one Pod"),
        ("/no/such.yaml", "Entry 1 of k3s_static_pods names '/no/such.yaml'"),
    ],
)
def test_what_the_kubelet_would_pass_over_is_refused(site, entry, words):
    assert words in refused(site(k3s_static_pods=[entry]).plan(), "static-pods")


@pytest.mark.parametrize(("template", "name"), [(V2, "config.toml.tmpl"), (V3, "config-v3.toml.tmpl")])
def test_a_template_restarts_the_node_and_the_earlier_one_comes_back(site, tmp_path, template, name):
    world = site(k3s_version="v1.33.4+k3s1").run()
    file = world.file("s1", f"{DATA}/agent/etc/containerd/{name}")
    file.parent.mkdir(parents=True)
    file.write_text("theirs")
    assert waves(world.set(k3s_containerd_template=template).plan()) == ["restart s1"]
    assert (waves(world.run().plan()), file.read_bytes()) == ([], template.replace("\r", "").encode())
    (tmp_path / "own.tmpl").write_text(template)
    assert waves(world.set(k3s_containerd_template=str(tmp_path / "own.tmpl")).plan()) == []
    assert waves(world.set(k3s_containerd_template="").plan()) == ["restart s1"]
    assert (waves(world.run().plan()), file.read_text()) == ([], "theirs")


def test_a_template_that_k3s_would_not_read_is_refused(site):
    assert "is for containerd 2" in refused(site(k3s_containerd_template=V3).plan(), "containerd-template")
    old = site(k3s_containerd_template=V2, k3s_version="v1.22.4+k3s1")
    assert 'extends the template "base"' in refused(old.plan(), "containerd-template")
    shadowed = site(k3s_containerd_template=V2)
    shadowed["s1"]["host"]["containerd_v3"] = True
    assert "k3s prefers" in refused(shadowed.plan(), "containerd-template")


def test_only_the_founder_gets_the_ca_also_after_an_interruption(tmp_path):
    CA.write(tmp_path / "etcd/peer-ca")
    CA.write(tmp_path / "server-ca")
    world = World(3, 1, k3s_ca=str(tmp_path))
    plan = world.plan()
    assert (steps(plan), waves(plan)[0]) == ({"s1": ["place your CA"]}, "create s1")
    (step,) = plan.cluster.servers[0].steps
    assert step.call.arguments["files"][f"{DATA}/server/tls/etcd/peer-ca.key"] == PAIR["server-ca.key"]
    assert "PRIVATE" not in str(step.diff)
    world["s1"]["identity"]["server_ca"] = PAIR["server-ca.crt"]
    assert refused(world.plan(), "earlier-cluster")
    world["s1"]["contents"]["groups"][step.call.arguments["group"]] = {"given": True}
    world.ca = PAIR["server-ca.crt"]
    assert (waves(world.plan())[0], waves(world.run().plan())) == ("create s1", [])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"server-ca.crt": PAIR["server-ca.crt"]}, "lacks server-ca.key"),
        ({**PAIR, "server-ca.key": pki.issue("other").key_pem.decode()}, "belongs to another certificate"),
        (
            {"server-ca.crt": (leaf := pki.issue("leaf", CA)).pem.decode(), "server-ca.key": leaf.key_pem.decode()},
            "CA:true",
        ),
        ("/usr/share", "holds no CA"),
    ],
    ids=["half", "mismatch", "leaf", "empty"],
)
def test_a_ca_that_cannot_sign_is_refused(given, words):
    assert words in refused(World(k3s_ca=given).plan(), "ca")


def test_a_running_cluster_takes_no_other_ca():
    assert "only a new cluster takes one" in refused(converged().set(k3s_ca=PAIR).plan(), "ca")


def test_an_agent_joins_by_the_servers_address_in_the_vpn():
    world = World(1, 1, k3s_config={"vpn-auth": "name=tailscale,joinKey=abc"})
    assert "a1: No server has an address in the VPN yet" in "\n".join(world.plan().findings.warnings)
    world.run()["s1"]["network"]["interfaces"]["tailscale0"] = {"up": True, "addresses": ["fd7a::1", "100.64.0.1"]}
    assert waves(world.add("a2").plan()) == ["join a2"]
    joining = rollout_of(world.plan(), "a2")
    assert (joining.config["server"], joining.join_probe) == ("https://100.64.0.1:6443", None)
    assert waves(world.run().plan()) == []
