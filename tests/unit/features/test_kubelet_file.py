"""The kubelet's configuration file."""

import pytest
import yaml

from tests.unit.plan.world import refused, rollout_of, waves

PATH = "/etc/rancher/k3s/keelson-kubelet.yaml"
COPY = "/var/lib/rancher/k3s/agent/etc/kubelet.conf.d/10-cli-config.conf"
SHUTDOWN = {"shutdownGracePeriod": "60s", "shutdownGracePeriodCriticalPods": "20s"}
HEAD = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}


@pytest.mark.parametrize(("version", "paths"), [("v1.21.4", [PATH]), ("v1.33.4", [PATH, COPY])])
def test_the_file_comes_and_goes_with_a_restart(site, version, paths):
    world = site(k3s_version=version, k3s_config={"kubelet-arg": "v=1"}).run().set(k3s_kubelet_config=SHUTDOWN)
    assert rollout_of(world.plan(), "s1").config["kubelet-arg"] == ["v=1", f"config={PATH}"]
    assert waves(world.run().plan()) == []
    assert all(yaml.safe_load(world.file("s1", path).read_text()) == {**HEAD, **SHUTDOWN} for path in paths)
    assert waves(world.set(k3s_kubelet_config={"shutdownGracePeriod": "90s"}).plan()) == ["restart s1"]
    assert rollout_of(world.set(k3s_kubelet_config={}).plan(), "s1").config["kubelet-arg"] == ["v=1"]
    assert waves(world.run().plan()) == []
    assert not any(world.file("s1", path).exists() for path in paths)


def test_only_a_setting_that_a_flag_can_beat_is_warned_of(site):
    def warnings(version, settings):
        found = site(k3s_version=version, k3s_kubelet_config=settings).plan().findings.warnings
        return "".join(each for each in found if "kubelet-arg" in each)

    eviction = {"evictionHard": {"memory.available": "1Gi"}}
    assert "Put eviction-hard into kubelet-arg." in warnings("v1.31.4", eviction)
    assert warnings("v1.31.4", SHUTDOWN) == warnings("v1.33.4", eviction) == ""


def test_text_gets_the_types_that_the_kubelet_demands(site):
    given = (
        "\ufeffkind: x\r\nmaxPods: '50'\r\nfailSwapOn: 'False'\r\nshutdownGracePeriod: 0\r\nkubeReserved: {cpu: 1}\r\n"
    )
    written = yaml.safe_load(site(k3s_kubelet_config=given).run().file("s1", PATH).read_text())
    assert written == {
        **HEAD,
        "maxPods": 50,
        "failSwapOn": False,
        "shutdownGracePeriod": "0",
        "kubeReserved": {"cpu": "1"},
    }


@pytest.mark.parametrize(
    ("variables", "check", "words"),
    [
        ({"k3s_kubelet_config": {"shutdown-grace-period": "1m"}}, "rejected-argument", "mean shutdownGracePeriod?"),
        ({"k3s_kubelet_config": {"rootDir": "/k"}}, "rejected-argument", "Put root-dir into kubelet-arg."),
        ({"k3s_kubelet_config": {"shutdownGracePeriod": 60}}, "kubelet-config", "a time with its unit"),
        ({"k3s_kubelet_config": {**SHUTDOWN, "shutdownGracePeriod": "10s"}}, "kubelet-config", "above its"),
        ({"k3s_kubelet_config": ["a"]}, "kubelet-config", "must be a mapping"),
        ({"k3s_kubelet_config": SHUTDOWN, "k3s_config": {"kubelet-arg": "config=/k"}}, "kubelet-config", "Keep one"),
    ],
)
def test_what_the_kubelet_would_not_take_is_refused(site, variables, check, words):
    assert words in refused(site(**variables).plan(), check)
