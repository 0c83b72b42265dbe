"""The variables of PyratLabs' role and timothystewart6's playbooks are translated or named."""

from pathlib import Path
from unittest.mock import ANY

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.other_tools import pyratlabs, timothystewart6, tools

from tests.unit.plan import layouts
from tests.unit.plan.world import OF_A_NEW_SERVER, World, refused, rollout_of, steps, waves

MIRROR = "mirrors: {docker.io: {endpoint: ['https://m.example.org']}}"


def config_of(name, **peer):
    return rollout_of(World(1, 1, peer=peer).plan(), name).config


def variables_of(**peer):
    return World(peer=peer).nodes()[0].wanted.variables


def test_pyratlabs_keys_reach_the_roles_that_it_gives_them_to():
    peer = {
        "k3s_server": {"disable": ["traefik"], "node-label": ["tier=control"], "v": 1},
        "k3s_agent": {"node-label": ["rack=7"]},
        "k3s_etcd_datastore": "yes",
        "k3s_debug": True,
        "k3s_control_token": "abc",
        "k3s_registration_address": "api.example.org",
    }
    shared = {"node-label": ["rack=7"], "debug": True, "token": "abc"}
    own = {"disable": ["traefik"], "v": 1, "cluster-init": True, "tls-san": ["api.example.org"]}
    assert config_of("s1", **peer) == {**OF_A_NEW_SERVER, **shared, **own}
    assert config_of("a1", **peer) == {
        **shared,
        "node-name": "a1",
        "token": ANY,
        "server": "https://api.example.org:6443",
    }


@pytest.mark.parametrize(
    ("ours", "theirs", "installed"),
    [
        ("stable", "v1.30.2+k3s2", "v1.30.2+k3s2"),
        ("stable", False, "v1.31.4+k3s1"),
        ("stable", "false", "v1.31.4+k3s1"),
        ("v1.29.1+k3s1", "v1.30.2+k3s2", "v1.29.1+k3s1"),
    ],
)
def test_pyratlabs_version(ours, theirs, installed):
    assert rollout_of(World(k3s_version=ours, peer={"k3s_release_version": theirs}).plan(), "s1").version == installed


def test_pyratlabs_service():
    peer = {"k3s_service_env_vars": {"GOGC": 10}, "k3s_service_after": ["a.mount"], "k3s_service_env_file": False}
    plan = World(peer={**peer, "k3s_service_memory_limit": "2G"}).plan()
    environment, options = (step.call.arguments for step in plan.cluster.servers[0].steps)
    assert environment["variables"] == {"GOGC": "10"}
    assert options["text"].splitlines()[1:] == ["[Unit]", "After=a.mount", "[Service]", "MemoryMax=2G"]


def test_pyratlabs_mirrors():
    theirs = {"k3s_github_url": "https://git.example.org/k3s/", "k3s_api_url": "https://update.example.org"}
    assert tools.for_run(theirs, {"k3s_release_url": "", "k3s_channel_url": "ours"}) == {
        "k3s_release_url": "https://git.example.org/k3s/releases/download",
        "k3s_channel_url": "ours",
    }


def test_a_host_that_is_meant_to_be_without_k3s_does_not_get_it():
    world = World(1, 1).set("a1", peer={"k3s_state": "Uninstalled"})
    assert "a1: PyratLabs's k3s_state is 'uninstalled'" in refused(world.plan(), "other-tool")


@pytest.mark.parametrize("name", [*pyratlabs._UNTRANSLATED, *timothystewart6._UNTRANSLATED])
def test_what_is_not_translated_is_named_with_what_to_do(name):
    (warning,) = tools.for_host({name: ["something"]}, "server").untranslated.values()
    assert f"'s {name} has no effect here: " in warning


def test_the_tools_defaults_are_passed_in_silence():
    defaults = {"k3s_state": "installed", "k3s_airgap": False, "k3s_install_dir": "/usr/local/bin", "k3s_server": {}}
    defaults |= {"k3s_server_manifests_urls": [], "k3s_service_exec_start_pre_vars": {}, "k3s_start_on_boot": True}
    defaults |= {"system_timezone": "Your/Timezone", "custom_registries": False, "custom_registries_yaml": MIRROR}
    plan = World(peer=defaults).plan()
    assert rollout_of(plan, "s1").config.keys() == set(OF_A_NEW_SERVER)
    assert (plan.findings.warnings, steps(plan)) == ([], {})


def test_timothystewart6s_registries_and_proxy():
    found = variables_of(custom_registries="true", custom_registries_yaml=MIRROR, proxy_env={"HTTP_PROXY": "http://p"})
    assert (found["k3s_registries"], found["k3s_proxy"]) == (MIRROR, {"HTTP_PROXY": "http://p"})


def test_timothystewart6s_later_variables():
    found = variables_of(apiserver_endpoint="api.example.org", kube_vip_endpoint=layouts.VIP)
    assert found["k3s_vip"] == layouts.VIP
    values = variables_of(cilium_iface="eth0", cilium_envoy=False, bpf_lb_mode="dsr")["k3s_cni_values"]
    assert (values["envoy"], values["loadBalancer"]) == ({"enabled": False}, {"mode": "dsr"})


def test_the_manual_has_every_variable_of_every_tool():
    manual = (Path(__file__).parents[3] / "docs/migration.md").read_text()
    assert sorted(name for name in tools.NAMES if f"`{name}`" not in manual) == []


def test_its_endpoint_is_a_virtual_ip_on_a_new_cluster():
    world = World(1, 1, peer={"apiserver_endpoint": layouts.VIP})
    link = {"interface": "eth0", "network": "192.0.2.0/24"}
    found = {"program": "/usr/sbin/keepalived", "python": "python3", "openrc": False, "running": False}
    world["s1"]["contents"]["vip"] = {**found, "link": link, "neighbour": None, "read_only": False}
    assert "start the virtual IP" in steps(world.plan())["s1"]
    assert rollout_of(world.plan(), "a1").config["server"] == f"https://{layouts.VIP}:6443"
    world["s1"]["contents"]["vip"]["program"] = None
    world["s1"]["host"]["system"]["can_install"] = False
    assert "Needs keepalived, but has no known package manager" in refused(world.plan(), "host")


@pytest.mark.parametrize(("endpoint", "warned"), [("192.0.2.1", False), ("api.example.org", True)])
def test_an_endpoint_that_cannot_be_a_virtual_ip_stays_an_endpoint(endpoint, warned):
    plan = World(1, 1, peer={"apiserver_endpoint": endpoint}).plan()
    assert (steps(plan), rollout_of(plan, "a1").config["server"]) == ({}, f"https://{endpoint}:6443")
    assert ("no virtual IP is set up" in str(plan.findings.warnings)) is warned


def test_a_lone_server_of_theirs_never_had_the_inventorys_token(built_by):
    theirs = {"peer": {"apiserver_endpoint": layouts.VIP}, "k3s_token": "never-used"}
    world = built_by(layouts.tim, 1, 1).set(**theirs)
    assert layouts.TOKEN in rollout_of(world.plan(), "a1").config["token"]
    assert "k3s_token is not the cluster's token" in str(world.plan().findings.warnings)
    assert waves(world.run().plan()) == []
    assert "not this cluster's" in refused(built_by(layouts.tim, 3, 1).set(**theirs).plan(), "token")
    assert "not this cluster's" in refused(built_by(layouts.tim, 1, 1).set(k3s_token="never-used").plan(), "token")


def test_kube_vip_keeps_the_address_of_an_adopted_cluster(built_by):
    world = built_by(layouts.tim).set(peer={"apiserver_endpoint": layouts.VIP})
    assert "virtual IP" not in str(steps(world.plan()))
    assert (waves(world.run().plan()), steps(world.plan())) == ([], {})


@pytest.mark.parametrize(
    ("peer", "words"),
    [
        ({"token": 4815162342}, "s1: token is not text"),
        ({"k3s_control_token": 4815162342}, "k3s_control_token is not text"),
        ({"apiserver_endpoint": "a b"}, "apiserver_endpoint is 'a b'"),
        ({"k3s_release_version": "v1.x"}, "k3s_version is taken from k3s_release_version"),
        ({"proxy_env": {"HTTP_PROXY": "ftp://p"}}, "k3s_proxy is taken from proxy_env"),
        ({"extra_manifests": ["/no/such.yaml"]}, "k3s_manifests is taken from extra_manifests"),
        ({"k3s_server": ["disable"]}, "The configuration in k3s_server is neither"),
    ],
)
def test_a_message_names_the_variable_that_the_user_wrote(peer, words):
    assert words in "\n".join(World(k3s_version="stable", peer=peer).plan().findings.problems)


@pytest.mark.parametrize(
    ("variables", "groups", "in_playbook", "taken"),
    [
        (["token", "apiserver_endpoint"], ["k3s_cluster", "master"], True, ["token", "apiserver_endpoint"]),
        (["token", "apiserver_endpoint"], ["k3s_cluster", "server"], True, ["token"]),
        (["token", "apiserver_endpoint"], ["master"], True, []),
        (["k3s_api_url", "k3s_server", "k3s_state"], ["control"], True, []),
        (["k3s_api_url", "k3s_become"], ["control"], True, ["k3s_api_url"]),
        (["k3s_release_version"], ["server"], True, []),
        (["k3s_release_version", "k3s_control_node"], ["server"], True, ["k3s_release_version"]),
        (["k3s_release_version", "k3s_control_node"], ["control"], False, []),
    ],
)
def test_a_tools_names_count_only_with_its_marks(variables, groups, in_playbook, taken):
    assert tools.variable_names(dict.fromkeys(variables, "x"), groups, in_playbook) == taken


def test_a_message_names_the_key_as_the_user_wrote_it():
    problems = refused(World(peer={"extra_server_args": "--TLS_SANN=a"}).plan(), "unknown-key")
    assert "Did you mean tls-san? (It is set in extra_server_args, as TLS_SANN.)" in problems


def test_flannel_may_be_turned_off_twice():
    keys = {"flannel-backend": "none", "disable": ["flannel", "traefik"]}
    assert config_of("s1", k3s_server=keys).items() >= keys.items()


@pytest.mark.parametrize("name", ["calico_iface", "k3s_server_config_yaml_d_files", "k3s_agent_config_yaml_d_files"])
def test_a_cluster_is_not_founded_without_the_network_or_the_settings_that_are_asked_for(name):
    world = World(peer={name: ["something"]})
    assert f"{name} has no effect here" in refused(world.plan(), "untranslated-variable")
    plan = world.set(k3s_waive="untranslated-variable").run().set(k3s_waive="").plan()
    assert (plan.findings.problems, len(plan.findings.warnings)) == ([], 1)


@pytest.mark.parametrize("name", ["user_kubectl", "system_timezone", "disable_swap"])
def test_what_concerns_only_a_hosts_first_setup_is_said_only_then(name):
    world = World(peer={name: "yes"})
    assert (len(world.plan().findings.warnings), world.run().plan().findings.warnings) == (1, [])
