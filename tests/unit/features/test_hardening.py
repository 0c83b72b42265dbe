"""k3s_hardening in the plan. The lab shows that an apiserver enforces it."""

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.node.workloads.survey import _is_enforced
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.hardening import guide
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.hardening import plan as feature
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.hardening.guide import ADMISSION, AUDIT

from tests.unit.identity.samples import AZURE
from tests.unit.plan.world import refused, steps, waves


def config(site, name="s1"):
    return yaml.safe_load(site[name]["sources"]["text"])


def pod_security(site):
    return yaml.safe_load(site.file("s1", ADMISSION).read_text())["plugins"][0]["configuration"]


def restarted(plan):
    return [rollout.host for wave in plan.waves for rollout in wave.rollouts if rollout.restarts]


def test_a_hardened_cluster_and_then_without(site):
    site = site(1, 1, k3s_hardening="yes")
    assert all(node.wanted.variables["k3s_sysctls"] == guide.SYSCTLS for node in site.plan().cluster.nodes)
    server, agent = config(site.run()), config(site, "a1")
    assert server["secrets-encryption"] and server["protect-kernel-defaults"] and agent["protect-kernel-defaults"]
    assert {f"admission-control-config-file={ADMISSION}", f"audit-policy-file={AUDIT}"} <= set(
        server["kube-apiserver-arg"]
    )
    assert (agent["kubelet-arg"], "kube-apiserver-arg" in agent) == (server["kubelet-arg"], False)
    assert site.file("s1", "/var/lib/rancher/k3s/server/logs").stat().st_mode & 0o777 == 0o700
    assert restarted(site.plan()) == []

    site.file("s1", AUDIT).chmod(0o644)
    assert ("write hardening policies" in steps(site.plan())["s1"], restarted(site.plan())) == (True, [])
    assert restarted(site.set(k3s_hardening_exempt_namespaces="Shop").plan()) == ["s1"]

    plan = site.set(k3s_hardening=False).plan()
    assert plan.targets[plan.cluster.servers[0]].config["secrets-encryption"]
    assert [(step.phase, step.what) for step in plan.cluster.servers[0].steps] == [
        ("ready", "remove hardening policies")
    ]
    assert not site.run().file("s1", ADMISSION).exists()


def test_hardening_encrypts_the_secrets_of_a_running_cluster(site):
    running = site(1, k3s_server_config={"secrets-encryption": False}).run()
    plan = running.set(k3s_hardening=True, k3s_server_config={}).plan()
    assert (waves(plan), plan.findings.warnings) == (["restart s1"], [])
    assert {"save the encryption key to the datastore", "encrypt the existing Secrets"} <= set(steps(plan)["s1"])


@pytest.mark.parametrize(("minor", "api"), [(22, "v1alpha1"), (23, "v1beta1"), (24, "v1beta1"), (25, "v1")])
def test_pod_security_follows_the_version(site, minor, api):
    site = site(1, k3s_hardening=True, k3s_version=f"v1.{minor}.9+k3s1").run()
    assert pod_security(site)["apiVersion"] == f"pod-security.admission.config.k8s.io/{api}"
    assert ("feature-gates=PodSecurity=true" in config(site)["kube-apiserver-arg"]) == (minor == 22)
    assert restarted(site.plan()) == []


def test_the_add_ons_that_need_privilege_are_exempt(site):
    rancher = {"rancher_enabled": True, "rancher_version": "2.14.4", "rancher_hostname": "rancher.example.com"}
    mic = {"mic_identity_enabled": True, "mic_identity_azure": AZURE}
    assert pod_security(site(1, k3s_hardening=True).run())["exemptions"] == {"namespaces": ["kube-system"]}
    exempt = pod_security(site(1, k3s_hardening=True, **rancher, **mic).run())["exemptions"]["namespaces"]
    assert {"kube-system", "cattle-system", "cattle-turtles-system", "aad-pod-identity"} <= set(exempt)


def test_the_inventorys_own_arguments_win_and_lists_are_joined(site):
    own = {"kube-apiserver-arg": ["--audit-log-maxage=7", "enable-admission-plugins=AlwaysPullImages,NodeRestriction"]}
    site = site(1, k3s_hardening=True, k3s_server_config=own)
    assert site.plan().findings.warnings == [
        "s1: The inventory's own audit-log-maxage wins over that of k3s_hardening."
    ]
    arguments = [each.lstrip("-") for each in config(site.run())["kube-apiserver-arg"]]
    assert [each for each in arguments if each.startswith(("audit-log-maxage", "enable-"))] == [
        "audit-log-maxage=7",
        "enable-admission-plugins=NodeRestriction,EventRateLimit,AlwaysPullImages",
    ]
    assert site.plan().findings.warnings == []


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"k3s_hardening": "cis"}, "Write true or false"),
        ({"k3s_version": "v1.21.3+k3s1"}, "Use v1.22 or later"),
        ({"k3s_hardening_exempt_namespaces": ["cattle-*"]}, "no wildcard"),
        ({"k3s_sysctls": {"kernel.panic": 0}}, "the kubelet exits unless it is 10"),
    ],
)
def test_what_would_stop_k3s_is_refused(site, variables, words):
    assert words in refused(site(1, **{"k3s_hardening": True, **variables}).plan(), "hardening")


@pytest.mark.parametrize(("mode", "level"), [("", "restricted"), (" Warn\r\n", "privileged")])
def test_pods_are_read_only_when_the_standard_is_about_to_be_enforced_somewhere_new(site, mode, level):
    site = site(
        1, k3s_hardening=True, k3s_hardening_pod_security=mode, k3s_hardening_exempt_namespaces="shop 123"
    ).run()
    assert [pod_security(site)["defaults"][each] for each in ("enforce", "warn")] == [level, "restricted"]
    assert bool(feature.survey_options(site.variables, {})) == (level == "restricted")
    path = str(site.file("s1", ADMISSION))
    assert _is_enforced(path, ["kube-system", "shop", "123", "more"]) == (level == "restricted")
    assert not any(_is_enforced(path, ["kube-system", kept]) for kept in ("shop", "123"))
