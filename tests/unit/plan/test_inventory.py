"""Which hosts are nodes, which variables are slips, and whether facts are needed."""

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory import groups, references, spelling
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.table import TABLE

CONTROL = {"s1": {"k3s_control_node": "true"}}
VERSION = {"k3s_release_version": "v1.30"}


def find(layout, variables=None, limit=None):
    """`layout` has each group's hosts; `variables` are by group or host. There is always a host `nas` as well."""
    members = {name: hosts.split() for name, hosts in layout.items()}
    members["all"] = sorted({"nas", *(host for hosts in members.values() for host in hosts)})
    hosts = {host: {} for host in members["all"]}
    for place, values in (variables or {}).items():
        for host in members.get(place, [place]):
            hosts[host].update(values)
    return groups.find(members, hosts, limit or members["all"])


def only(layout, variables):
    (cluster,) = find(layout, variables).clusters
    return cluster


@pytest.mark.parametrize(
    ("layout", "variables", "guessed"),
    [
        ({"y": "a1", "kubernetes": "s1 a1 dns9"}, {"y": {"k3s_control_node": False}, "kubernetes": VERSION}, ["dns9"]),
        ({"k3s_nodes": "s1 a1"}, {"all": VERSION}, ["a1"]),
        ({"x": "s1 a1"}, {"x": VERSION, "all": {"k3s_servers": ["s1"]}}, ["a1"]),
        ({"k3s": "s1 a1"}, {"all": {"k3s_control_node": False}}, []),
        ({"k3s_cluster": "s1 a1"}, {}, []),
        ({"x": "s1 a1"}, {"x": VERSION, "all": {"k3s_agents": ["a1"]}}, []),
    ],
)
def test_an_agent_of_pyratlabs_role_is_a_guess_unless_the_inventory_says_so(layout, variables, guessed):
    assert only(layout, {**variables, **CONTROL}).guessed == guessed


@pytest.mark.parametrize(
    ("layout", "own", "sign"),
    [
        ({"prod": "s1 s2", "test": "s3"}, {"k3s_etcd_datastore": True}, "they share no group"),
        ({"k3s": "s1 s2 s3"}, {"k3s_etcd_datastore": "false"}, "s3 has neither k3s_etcd_datastore"),
        ({"k3s": "s1 s2 s3"}, {"k3s_etcd_datastore": "yes"}, ""),
        ({"k3s": "s1 s2 s3"}, {"k3s_etcd_datastore": False, "k3s_server": {"datastore-endpoint": "postgres://db"}}, ""),
    ],
)
def test_control_nodes_that_look_like_several_clusters_are_in_doubt(layout, own, sign):
    control = {"k3s_control_node": True, "k3s_etcd_datastore": True, "k3s_agents": []}
    doubt = only(layout, {"s1": control, "s2": control, "s3": {**control, **own}}).doubt
    assert (bool(doubt), sign in doubt) == (bool(sign), True)


@pytest.mark.parametrize(
    ("variables", "keys"),
    [
        ({"cluster-cidr": "10.50.0.0/16", "debug": True, "k3s_config": {}}, ["cluster-cidr"]),
        ({"server_config_yaml": "", "disable": ["traefik"], "token": "theirs"}, ["disable"]),
        ({"k3s_server_config": None, "secrets-encryption": True}, ["secrets-encryption"]),
        ({"node-name": "x", "motd": "{{ vars['node-name'] }}", "my-key": 1}, []),
    ],
)
def test_a_key_of_k3s_that_stands_as_a_variable_is_noticed(variables, keys):
    assert spelling.slipped_keys(variables) == keys


@pytest.mark.parametrize(
    ("layout", "variables"),
    [
        ({"server": "s1", "agent": "a1", "master": "nas"}, {}),
        ({"server": "s1", "agent": "a1", "k3s_cluster": "s1 a1"}, {}),
        ({"master": "s1", "node": "a1", "k3s_cluster": "s1 a1", "proxmox": "nas"}, {}),
        ({"cp": "s1", "node": "a1", "k3s_cluster": "s1 a1"}, {"all": {"group_name_master": "cp"}}),
        ({"x": "s1", "y": "a1", "k3s_cluster": "s1 a1"}, {"k3s_cluster": {"server_group": "x", "agent_group": "y"}}),
        ({"server": "s1", "y": "a1", "k3s_cluster": "s1 a1"}, {"k3s_cluster": {"agent_group": "y"}}),
        ({"server": "s1", "workers": "a1"}, {"all": {"k3s_agents": ["a1"]}}),
        ({"server": "s1", "workers": "a1"}, {"server": {"k3s_agents": "a1"}}),
        ({"x": "s1", "agent": "a1"}, {"all": {"k3s_servers": "s1"}}),
        ({"x": "s1", "y": "a1"}, {"x": {"k3s_servers": ["s1"]}, "y": {"k3s_agents": ["a1"]}}),
        ({"master": "s1", "node": "a1", "k3s_cluster": "s1 a1"}, {"all": {"k3s_servers": ["s1"]}}),
        ({"k3s_cluster": "s1 a1"}, CONTROL),
        ({"master": "a1", "k3s_cluster": "s1 a1"}, CONTROL),
        ({"k3s_nodes": "s1 a1"}, {**CONTROL, "all": VERSION}),
        ({"x": "s1 a1"}, {**CONTROL, "x": VERSION}),
        ({"x": "s1", "y": "a1"}, {**CONTROL, "y": {"k3s_control_node": False}}),
        ({"x": "s1", "y": "a1"}, {**CONTROL, "all": {"k3s_agents": ["a1"]}}),
    ],
)
def test_each_layout_gives_its_server_and_its_agent_and_no_other_host(layout, variables):
    assert find(layout, variables).all == groups.Roles(["s1"], ["a1"])
    assert find(layout, variables, limit=["a1"]).all == groups.Roles(["s1"], ["a1"])


@pytest.mark.parametrize(
    ("layout", "variables", "words"),
    [
        ({}, {}, "has no k3s server. Name the servers in k3s_servers"),
        ({"web": "nas"}, {}, "Its groups are web."),
        ({"master": "s1", "node": "a1"}, {}, "look like servers: master. .*groups\\['master'\\].*groups\\['node'\\]"),
        ({"masters": "s1", "k3s_cluster": "s1"}, {}, "look like servers: masters"),
        ({"server": "nas", "master": "s1", "k3s_cluster": "s1"}, {}, "The group server has nas, but"),
        ({"x": "s1", "k3s_cluster": "s1"}, {"all": {"server_group": "y"}}, "server_group is 'y', but"),
        ({"x": "s1"}, {"all": {"k3s_servers": "x"}}, "holds x, which is a group"),
        ({"x": "s1"}, {"all": {"k3s_servers": "s11"}}, "has no k3s server"),
        ({"x": "s1"}, {"all": {"k3s_servers": [{"name": "s1"}]}}, "must be a list of the inventory's host names"),
        ({"x": "s1 a1"}, {**CONTROL, "all": VERSION}, "does not tell which of a1, nas are agents"),
        ({"x": "s1 a1"}, CONTROL, "does not tell which of a1, nas are agents"),
        ({"k3s_cluster": "s1 s2"}, {"k3s_cluster": {"k3s_control_node": 1, "k3s_build_cluster": False}}, "each host"),
    ],
)
def test_nothing_is_taken_on_a_guess(layout, variables, words):
    with pytest.raises(KeelsonError, match=words):
        find(layout, variables)


def test_a_limit_chooses_among_clusters_and_may_leave_no_node():
    layout = {"server": "s1 s2", "agent": "a1 a2", "north": "s1 a1", "south": "s2 a2"}
    variables = {"north": {"k3s_servers": ["s1"]}, "south": {"k3s_servers": ["s2"]}}
    assert find(layout, variables, ["a2"]).all == groups.Roles(["s2"], ["a2"])
    nobody = find(layout, variables, ["nas"])
    assert not nobody.clusters and "--limit leaves no host of the cluster" in nobody.warnings[0]


def test_a_host_that_is_left_out_is_named():
    found = find({"master": "s1", "workers": "a1", "k3s_cluster": "s1 a1"})
    assert (found.all.hosts, found.warnings[0][:40]) == (["s1"], "a1: Is in the group k3s_cluster, but is ")
    assert (
        "holds a11, which the inventory does not" in find({"server": "s1"}, {"s1": {"k3s_agents": "a11"}}).warnings[0]
    )
    assert "look like servers: master" in find({"master": "s1", "agent": "a1"}).warnings[0]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *(("k3s_verison", "k3s_version"), ("k3_version", "k3s_version"), ("K3S_VERSION", "k3s_version")),
        *(("k3stoken", "k3s_token"), ("k3s_apiendpoint", "k3s_api_endpoint"), ("k3s_vpi", "k3s_vip")),
        *(("k3s_config_server", "k3s_server_config"), ("k3s_manifest", "k3s_manifests")),
        *(("k3s_sysctl", "k3s_sysctls"), ("rancher_replica", "rancher_replicas")),
        ("rancher_host_name", "rancher_hostname"),
        *(("rancher_enable", "rancher_enabled"), ("k3s_backup_pasphrase", "k3s_backup_passphrase")),
    ],
)
def test_a_slip_counts_unless_ours_is_set_or_a_template_uses_it(written, meant):
    assert spelling.near_misses({written: "x"}, []) == {written: meant}
    assert spelling.near_misses({written: "x"}, [meant]) == {}
    assert spelling.near_misses({written: "x", meant: "set in the play"}, []) == {}
    assert spelling.near_misses({written: "x", "own": [{"a": f"{{{{ {written} }}}}"}]}, []) == {}


@pytest.mark.parametrize(
    ("variables", "found"),
    [
        ({"k3s_cluster": {"token": "x", "api_port": 1, "colour": 1, 7: 1}}, {"k3s_cluster": ["token", "api_port"]}),
        ({"k3s_cluster": {"vars": {"token": "x"}}}, {"k3s_cluster": ["token"]}),
        ({"k3s": {"version": "v1.30"}, "k3s_version": "stable"}, {"k3s": ["version"]}),
        ({"all": {"vars": {"k3s_version": "v1.30"}}}, {"all": ["k3s_version"]}),
        ({"group_names": ["server"], "server": {"vars": {"k3s_vip": "x"}}}, {"server": ["k3s_vip"]}),
        ({"k3s_cluster": {"token": "x"}, "own": "{{ groups['k3s_cluster'] }}"}, {"k3s_cluster": ["token"]}),
        ({"k3s": {"version": "v1.30"}, "k3s_version": "v1.31"}, {}),
        ({"k3s": {"version": "v1.30"}, "own": "{{ k3s.version }}"}, {}),
        ({"group_names": ["agent"], "agent": {"version": 7}, "app": {"token": "x"}}, {}),
        ({"k3s_cluster": "x", "k3s": {"vars": ["token"]}}, {}),
    ],
)
def test_settings_inside_a_variable_are_found_unless_they_are_the_users_own(variables, found):
    assert spelling.nested(variables, []) == found


def test_ours_and_the_users_own_are_no_slips():
    own = "k3s_ip k3s_api k3s_csi k8s_version k3d_version k3s_server k3s_agent k3s_user k3s_node_ip k3s_server_ip"
    own += " k3s_role k3s_domain k3s_url k3s_config_dir k3s_token_file k3s_cluster_cidr k3s_install_dir k3s_port"
    assert spelling.near_misses(dict.fromkeys([*own.split(), *TABLE], "x"), []) == {}


@pytest.mark.parametrize(
    ("value", "needed"),
    [
        ("--node-ip={{ ansible_default_ipv4.address }}", True),
        ({"node-ip": ["{{ own_ip }}"]}, True),
        ("{{ hostvars[groups['master'][0]]['ansible_' ~ interface].ipv4.address }}", True),
        ("{% if ansible_user_dir %}a{% endif %}", True),
        ("{{ ansible_host | default(ansible_ssh_host) }} {{ ansible_own }} {{ looped }}", False),
        ("{{ hostvars[groups['server'][0]]['ansible_host'] }}", False),
        ("ansible_{{ interface }}", True),
        ("--node-label=ansible_managed_by=me", False),
    ],
)
def test_facts_are_needed_only_if_a_variable_that_is_read_leads_to_one(value, needed):
    first = {"read": value, "unread": "{{ ansible_hostname }}", "ansible_own": 1, "looped": "{{ read }}"}
    second = {"own_ip": "{{ ansible_facts.eth0.ipv4.address }}", "ansible_facts": {}}
    second["hostvars"] = {"second": dict(second)}
    assert references.uses_facts([first, second], ["read"]) is needed
