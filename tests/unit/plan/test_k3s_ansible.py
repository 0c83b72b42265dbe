"""Every variable of k3s-ansible is translated or named."""

from unittest.mock import ANY

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.other_tools import tools

from tests.unit.plan.world import OF_A_NEW_SERVER, VERSION, World, refused, rollout_of, steps, waves

RUN = {"k3s_airgap_dir": "", "k3s_kubeconfig_merge_into": "", "k3s_cluster_name": "k3s"}
# All that its roles' defaults, README and sample inventory offer in version 1.2, but k3s_version, which is ours too.
# Each has a value that asks for something, and words that must then be in the outcome.
VARIABLES = {
    "token": ("changeme!", "'token': 'changeme!'"),
    "api_endpoint": ("k3s.example.org", "https://k3s.example.org:6443"),
    "api_port": (7443, "api_port has no effect without api_endpoint"),
    "extra_server_args": ("--disable traefik", "'disable': ['traefik']"),
    "extra_agent_args": ("--node-label=a=b", "'node-label': ['a=b']"),
    "server_config_yaml": ("cluster-cidr: 10.50.0.0/16\n", "10.50.0.0/16"),
    "agent_config_yaml": ("debug: true\n", "'debug': True"),
    "registries_config_yaml": ("mirrors: {docker.io: {endpoint: ['https://m.example.org']}}", "'k3s_registries'"),
    "extra_manifests": (["/no/such.yaml"], "/no/such.yaml"),
    "extra_service_envs": (["GOGC=50"], "'k3s_service_environment': {'GOGC': '50'}"),
    "extra_install_envs": ({"INSTALL_K3S_SKIP_SELINUX_RPM": "true"}, "has INSTALL_K3S_SKIP_SELINUX_RPM"),
    "k3s_server_location": ("/srv/k3s/", "'data-dir': '/srv/k3s'"),
    "use_external_database": (True, "use_external_database is set, but no datastore-endpoint"),
    "manage_firewall": (False, "'k3s_firewall': False"),
    "airgap_dir": ("/srv/offline", "'k3s_airgap_dir': '/srv/offline'"),
    "kubeconfig": ("/srv/kubeconfig", "'k3s_kubeconfig_merge_into': '/srv/kubeconfig'"),
    "cluster_context": ("shop", "'k3s_cluster_name': 'shop'"),
    "user_kubectl": (True, "user_kubectl has no effect"),
    "systemd_dir": ("/lib/systemd/system", "systemd_dir has no effect"),
}


def outcome(**peer):
    world = World(1, 1, peer=peer, k3s_airgap_dir="")
    for host in world.hosts.values():
        host["contents"]["registries"] = {"path": "/etc/rancher/k3s/registries.yaml", "text": None, "tls_files": []}
    plan = world.plan()
    hosts = [(target.config, node.wanted.variables) for node, target in plan.targets.items()]
    return str([hosts, plan.findings.problems, plan.findings.warnings, tools.for_run(peer, RUN)])


def config_of(name, **peer):
    return rollout_of(World(1, 1, peer=peer).plan(), name).config


@pytest.mark.parametrize("name", VARIABLES)
def test_no_variable_is_ignored(name):
    value, words = VARIABLES[name]
    assert words in outcome(**{name: value})
    assert words not in outcome()


def test_the_role_hands_each_one_on():
    assert tools.variable_names(VARIABLES, ["k3s_cluster"], True) == list(VARIABLES)


def test_values_that_ask_for_nothing_are_passed_in_silence():
    neutral = {"api_port": 6443, "extra_server_args": "", "extra_agent_args": None, "extra_install_envs": {}}
    neutral |= {"k3s_server_location": "/var/lib/rancher/k3s", "systemd_dir": "/etc/systemd/system/"}
    neutral |= {"server_group": "server", "agent_group": "agent", "user_kubectl": False, "manage_firewall": True}
    plan = World(1, 1, peer={**neutral, "use_external_database": "false"}).plan()
    assert (rollout_of(plan, "s1").config.keys(), plan.findings.warnings) == (set(OF_A_NEW_SERVER), [])


@pytest.mark.parametrize(
    ("endpoint", "port", "url"),
    [("192.0.2.1", 6443, "https://192.0.2.1:6443"), ("2001:db8::10", "8443", "https://[2001:db8::10]:8443")],
)
def test_the_endpoint_and_its_port(endpoint, port, url):
    assert config_of("a1", api_endpoint=endpoint, api_port=port)["server"] == url


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("server --disable=traefik --disable servicelb", {"disable": ["metrics-server", "traefik", "servicelb"]}),
        ("--disable=traefik server --disable servicelb", {"disable": ["metrics-server", "traefik", "servicelb"]}),
        ("--debug \\\n  -v 2\n", {"debug": True, "v": 2}),
        ("--cluster-init --etcd-snapshot-schedule-cron '0 */6 * * *'", {"etcd-snapshot-schedule-cron": "0 */6 * * *"}),
        ("--kubelet-arg max-pods=200 --debug=false", {"kubelet-arg": ["max-pods=200"], "debug": False}),
        ("--etcd-expose-metrics true --debug False -v 2", {"etcd-expose-metrics": True, "debug": False, "v": 2}),
        ("--cluster-init", {"cluster-init": True}),
    ],
)
def test_arguments_go_over_the_file_as_in_k3s(arguments, expected):
    config = config_of("s1", server_config_yaml="disable: metrics-server\ndebug: true", extra_server_args=arguments)
    assert {key: config[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("extra_server_args", "--token 'hunter2"),
        ("extra_server_args", "--debug hunter2 --disable=traefik"),
        ("extra_server_args", "--node-name"),
        ("extra_service_envs", ["hunter2"]),
        ("extra_install_envs", ["hunter2"]),
    ],
)
def test_a_value_that_cannot_be_read_is_named_and_not_quoted(name, value):
    problems = refused(World(peer={name: value}).plan(), "variable")
    assert (name in problems, "hunter2" in problems) == (True, False)


def test_k3s_variables_in_the_environment_become_settings():
    theirs = {"extra_service_envs": ['K3S_KUBECONFIG_MODE="640"'], "extra_install_envs": {"K3S_DEBUG": True}}
    assert config_of("s1", **theirs)["write-kubeconfig-mode"] == "0640"
    assert set(config_of("a1", **theirs)) == {"debug", "node-name", "server", "token"}


@pytest.mark.parametrize(
    "proxies",
    [
        {"HTTP_PROXY": "http://one:3128", "HTTPS_PROXY": "http://other:3128"},
        {"HTTP_PROXY": "http://one:3128"},
        {"https_proxy": "http://one:3128"},
    ],
)
def test_each_scheme_keeps_its_own_proxy(proxies):
    lines = [*(f"{name}={url}" for name, url in proxies.items()), "NO_PROXY=.example.org"]
    plan = World(peer={"extra_service_envs": lines}).plan()
    assert steps(plan) == {"s1": ["proxy"]}
    written = plan.cluster.servers[0].steps[0].call.arguments["variables"]
    assert ".example.org" in written.pop("NO_PROXY")
    assert written == {name.upper(): url for name, url in proxies.items()}


def test_another_variable_is_written_unless_the_service_has_it():
    world = World(peer={"extra_service_envs": ["GOGC=50"], "extra_install_envs": {"PATH": "/opt/bin"}})
    world["s1"]["sources"]["environment"] = {"GOGC": "50"}
    assert (waves(world.plan()), steps(world.plan())) == (["create s1"], {})
    world["s1"]["sources"]["environment"] = {"GOGC": "100"}
    assert steps(world.plan()) == {"s1": ["service environment"]}
    assert steps(world.set(k3s_waive="service-environment").plan()) == {}


def test_an_external_database():
    theirs = {"use_external_database": True, "extra_server_args": "--datastore-endpoint=postgres://k:p@db/k3s"}
    world = World(2, peer=theirs)
    assert (waves(world.plan()), waves(world.run().plan())) == (["create s1", "join s2"], [])


def test_data_behind_its_link_stays_there_and_a_new_host_needs_none():
    world = World(1, k3s_version=VERSION).run().add("a1").set(peer={"k3s_server_location": "/srv/k3s"})
    assert (waves(world.plan()), rollout_of(world.plan(), "a1").config["data-dir"]) == (["join a1"], "/srv/k3s")
    assert waves(world.run().plan()) == []


def test_where_both_are_set_ours_count():
    theirs = {"token": "theirs", "api_endpoint": "theirs.example.org", "extra_agent_args": "-v 1"}
    world = World(1, 1, peer=theirs, k3s_token="ours", k3s_api_endpoint="ours.example.org", k3s_config={"v": 2})
    assert rollout_of(world.plan(), "s1").config["token"] == "ours"
    assert rollout_of(world.plan(), "a1").config == {
        "server": "https://ours.example.org:6443",
        "token": ANY,
        "v": 2,
        "node-name": "a1",
    }
    ours = {"k3s_airgap_dir": "a", "k3s_kubeconfig_merge_into": "b", "k3s_cluster_name": "c"}
    assert tools.for_run({"airgap_dir": "x", "kubeconfig": "y", "cluster_context": "z"}, ours) == ours


def test_its_default_kubeconfig_means_kubectls_own():
    assert tools.for_run({"kubeconfig": "~/.kube/config.new"}, RUN)["k3s_kubeconfig_merge_into"] == "~/.kube/config"
