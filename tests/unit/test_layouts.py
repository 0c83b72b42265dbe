"""The playbooks find the nodes of any tool's inventory, and contact no other host. Only the replies are scripted."""

import os
import re

import pytest

from tests.lab.base import CHECKOUT, TOOLS
from tests.packaging import tools
from tests.scripted import path_of, play
from tests.unit.plan.world import World, converged

BY_FACT = "{{ ansible_default_ipv4.address }}"
FIRST_SERVER = "{{ hostvars[groups.server[0]].ansible_host | default('192.0.2.1') }}"
OWN_NAMES = {"k3s_servers": "{{ groups.control }}", "k3s_agents": "{{ groups.workers }}"}
CONTROL_NODE = {"k3s_control_node": True, "k3s_server": {"debug": True}}


def group(*hosts, **variables):
    return {"hosts": dict.fromkeys(hosts), "vars": variables}


def inside_cluster(servers, agents, **variables):
    return {"k3s_cluster": {"children": {servers: group("s1"), agents: group("a1")}, "vars": variables}}


def own_groups(**variables):
    return {"ours": {"children": {"control": group("s1"), "workers": group("a1")}, "vars": variables}}


# Each turns `debug` on for the server, by that tool's own variable.
LAYOUTS = {
    "k3s-ansible": inside_cluster("server", "agent", extra_server_args="--debug", api_endpoint=FIRST_SERVER),
    "server_group": inside_cluster("x", "y", server_group="x", agent_group="y", server_config_yaml="debug: true"),
    "master and node": inside_cluster("master", "node", extra_server_args="--debug"),
    "PyratLabs": {"k3s_nodes": {"hosts": {"s1": CONTROL_NODE, "a1": None}}},
    "own names": own_groups(**OWN_NAMES, k3s_server_config={"debug": True}),
}


@pytest.fixture(
    params=["pinned", *(pytest.param(each, marks=pytest.mark.long) for each in (tools.OLDEST, tools.NEWEST))]
)
def run(request, tmp_path):
    """Plays with a host `nas` in the inventory too, on each ansible-core."""
    programs = TOOLS if request.param == "pinned" else tools.ansible_core(request.param)

    def run(world, groups, *arguments, playbook="site"):
        done = play(world, tmp_path, playbook, *arguments, tools=programs, groups={**groups, "storage": group("nas")})
        assert "nas" not in dict(done.calls), done.output
        # That one is about how the inventory spells a fact.
        assert not re.search(r"DEPRECATION WARNING\]: (?!INJECT_FACTS)", done.output), done.output
        return done

    return run


def said(done):
    return " ".join(done.output.split())


@pytest.mark.long
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_read_with_its_variables_and_without_facts(run, layout):
    done = run(converged(1, 1), LAYOUTS[layout])
    assert (done.failed, sorted(done.hosts_of("survey.survey"))) == (False, ["a1", "s1"]), done.output
    assert (done.hosts_of("service.start"), done.hosts_of("setup")) == (["s1"], []), done.output


def test_facts_are_gathered_for_an_inventory_that_uses_them_even_from_outside_the_limit(run):
    arguments = "--node-label=via={{ hostvars[groups.master[0]].ansible_default_ipv4.address }}-" + BY_FACT
    layout = inside_cluster("master", "node", extra_agent_args=arguments)
    done = run(converged(1, 1), layout, "--limit=a1", "--check", "--diff")
    assert (done.failed, done.hosts_of("setup")) == (False, ["a1", "s1"]), done.output
    assert "via=192.0.2.1-198.18.0.1" in done.output


@pytest.mark.long
def test_a_host_that_gives_no_facts_is_reported_as_unreachable_and_the_others_go_on(run):
    layout = inside_cluster("master", "node", extra_agent_args=f"--node-ip={BY_FACT}", extra_server_args="--debug")
    done = run(converged(1, 1).switch_off("a1"), layout)
    assert (done.failed, done.hosts_of("service.start")) == (True, ["s1"]), done.output
    assert "[a1]: UNREACHABLE" in done.output and "undefined" not in done.output, done.output


@pytest.mark.long
def test_a_variable_of_one_role_is_not_evaluated_for_the_other(run):
    layout = inside_cluster("server", "agent", extra_server_args="{{ of_servers }}", extra_agent_args="{{ of_agents }}")
    layout["k3s_cluster"]["children"] = {"server": group("s1", of_servers=""), "agent": group("a1", of_agents="")}
    done = run(converged(1, 1), layout)
    assert (done.failed, sorted(done.hosts_of("survey.survey"))) == (False, ["a1", "s1"]), done.output


@pytest.mark.long
def test_a_mapping_that_uses_facts_may_be_the_only_mark_of_an_agent(run):
    hosts = {"s1": CONTROL_NODE, "a1": {"k3s_agent": {"node-ip": BY_FACT}}}
    done = run(converged(1, 1), {"nodes": {"hosts": hosts}}, "--check", "--diff")
    assert (done.failed, "node-ip" in done.output) == (False, True), done.output


@pytest.mark.long
def test_variables_beside_the_users_playbook_are_not_read_and_that_is_said(run, tmp_path):
    for folder in (tmp_path, tmp_path / "own"):
        (folder / "group_vars").mkdir(parents=True)
    (tmp_path / "group_vars/all.yml").write_text("mine: 1")
    (tmp_path / "own/group_vars/server.yml").write_text("k3s_config: {debug: true}")
    (tmp_path / "own/site.yml").write_text(f"- import_playbook: {path_of('site')}")
    done = run(
        converged(), {"server": group("s1")}, playbook=os.path.relpath(tmp_path / "own/site", CHECKOUT / "playbooks")
    )
    assert (done.failed, done.hosts_of("service.start")) == (False, []), done.output
    assert re.findall(r"(\w+/\w+) is not read", said(done)) == ["own/group_vars"]


@pytest.mark.parametrize(
    ("file", "text", "given", "refused"),
    [
        ("group_vars/server/k3s.yml", "\ufeffk3s_config:\r\n  cluster-cidr: 10.8.0.0/16\r\n", {}, True),
        pytest.param("host_vars/s1.json", '{\n  "k3s_config": {}\n}', {}, True, marks=pytest.mark.long),
        pytest.param(
            "group_vars/all", "k3s_config: {}", {"k3s_config": {"debug": True}}, False, marks=pytest.mark.long
        ),
        ("group_vars/all.yml", "# k3s_config: {}\nmine:\n  k3s_config: {}", {}, False),
    ],
)
def test_no_cluster_is_founded_without_the_settings_in_such_a_folder(tmp_path, file, text, given, refused):
    (tmp_path / "own" / file).parent.mkdir(parents=True)
    (tmp_path / "own" / file).write_text(text)
    (tmp_path / "own/site.yml").write_text(f"- import_playbook: {path_of('site')}")
    playbook = os.path.relpath(tmp_path / "own/site", CHECKOUT / "playbooks")
    done = play(World(**given), tmp_path, playbook, "--check")
    assert "is not read" in said(done), done.output
    assert (f"{file} sets k3s_config" in said(done) and "nested-variable" in said(done)) == refused, done.output


def test_without_a_server_the_run_fails_and_names_the_likely_groups(run):
    done = run(World(), {"master": group("s1"), "node": group("a1")})
    assert (done.failed, done.calls) == (True, []), done.output
    assert "These groups look like servers: master." in said(done)


@pytest.mark.long
@pytest.mark.parametrize("playbook", ["backup", "reset", "status", "../awx/site"])
def test_so_does_every_other_playbook(run, playbook):
    done = run(World(), {"master": group("s1")}, playbook=playbook)
    assert (done.failed, done.calls, "has no k3s server" in said(done)) == (True, [], True), done.output


@pytest.mark.long
def test_a_slip_is_refused_until_it_is_waived(run):
    layout = {"server": group("s1", k3s_tokne="x", k3s_user="mine")}
    done = run(converged(), layout)
    assert done.failed and "k3s_tokne is set, but nothing reads it. Did you mean k3s_token?" in said(done)
    assert not run(converged(k3s_waive=["misspelt-variable"]), layout).failed


def test_nested_settings_refuse_a_new_cluster_and_warn_of_a_running_one(run):
    layout = {"server": group("s1", k3s={"api_endpoint": "api.example.org"})}
    message = "The variable k3s holds api_endpoint, where nothing reads it."
    done = run(World(), layout)
    assert (done.failed, done.hosts_of("service.start"), message in said(done)) == (True, [], True), done.output
    done = run(converged(), layout)
    assert (done.failed, message in said(done)) == (False, True), done.output


@pytest.mark.long
def test_a_limit_keeps_the_others_out_and_may_leave_no_node(run):
    done = run(converged(1, 1).set(k3s_config={"debug": True}), own_groups(**OWN_NAMES), "--limit=workers")
    assert (done.failed, done.hosts_of("service.start")) == (False, ["a1"]), done.output
    done = run(converged(1, 1), own_groups(**OWN_NAMES), "--limit=nas")
    assert (done.calls, "--limit leaves no host of the cluster" in said(done)) == ([], True), done.output


@pytest.mark.long
@pytest.mark.parametrize("layout", ["k3s-ansible", "master and node"])
def test_list_hosts_shows_the_nodes(run, layout):
    done = run(World(), LAYOUTS[layout], "--list-hosts")
    assert sorted(re.findall(r"^ {6}(\w+)$", done.output.partition("play #2")[2], re.MULTILINE)) == ["a1", "s1"]


@pytest.mark.long
@pytest.mark.parametrize(
    "variables",
    [
        {"k3s_agents": "{{ groups.nodes | difference(k3s_servers) }}"},
        {"k3s_agents": ["a1"], "k3s_api_endpoint": "{{ hostvars[k3s_servers[0]].address }}", "address": "192.0.2.1"},
    ],
)
def test_a_variable_may_refer_to_the_default_of_k3s_servers(run, variables):
    done = run(converged(1, 1), {"server": group("s1"), "nodes": group("s1", "a1", **variables)}, "--check")
    assert (done.failed, sorted(done.hosts_of("survey.survey"))) == (False, ["a1", "s1"]), done.output


@pytest.mark.long
def test_the_nodes_may_be_named_by_an_import_or_on_the_command_line(run):
    plays = [{"import_playbook": path_of("status"), "vars": OWN_NAMES}]
    for done in (
        run(converged(1, 1), own_groups(), playbook=plays),
        run(converged(1, 1), own_groups(), "-e", "k3s_servers=s1 k3s_agents=a1", playbook="status"),
    ):
        assert (done.failed, sorted(done.hosts_of("survey.survey"))) == (False, ["a1", "s1"]), done.output
