"""No playbook takes an undefined or misspelt variable for one that is not set. Only the nodes' replies are scripted."""

import re

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.packaging import tools
from tests.scripted import path_of, play
from tests.unit.plan.world import converged

UNDEFINED = "{{ not_loaded }}"
long = pytest.mark.long


def refusal(world, folder, playbook, *arguments):
    """Play, see that it fails after nothing but surveys, and return what it said."""
    run = play(world, folder, playbook, *arguments)
    assert run.failed and {function for _, function in run.calls} <= {"survey.survey"}, run.output
    return " ".join(run.output.split())


@pytest.mark.parametrize("place", ["s3://backups/k3s", "a1:/srv/backups", "s2:/mnt/backups"])
def test_a_backup_does_not_leave_in_the_clear(tmp_path, place):
    world = converged(3, 1, k3s_backup_to=place, k3s_backup_s3={"endpoint": "127.0.0.1:1"})
    assert "k3s_backup_unencrypted" in refusal(world, tmp_path, "backup", "--check")


@pytest.mark.parametrize(
    "given",
    [
        {"k3s_backup_to": "a1:/srv", "k3s_backup_unencrypted": "yes"},
        pytest.param({"k3s_backup_to": "a1:/srv", "k3s_backup_passphrase": "open sesame"}, marks=long),
        pytest.param({"k3s_backup_to": "backups"}, marks=long),
    ],
)
def test_a_backup_that_is_sealed_or_meant_or_stays_goes_ahead(tmp_path, given):
    world = converged(1, 1, **given)
    replies = {name: {"storage.look": {"is_file": False, "names": []}} for name in world.hosts}
    run = play(world, tmp_path, "backup", "--check", replies=replies)
    assert not run.failed and "Would back up s1" in run.output, run.output


@pytest.mark.parametrize(
    ("playbook", "given"),
    [
        ("backup", {"k3s_backup_passphrase": UNDEFINED}),
        ("status", {"k3s_status_fail_on": UNDEFINED}),
        ("airgap", {"k3s_version": UNDEFINED}),
        pytest.param("backup", {"k3s_backup_s3": {"endpoint": UNDEFINED}}, marks=long),
        pytest.param("restore", {"k3s_restore_from": UNDEFINED}, marks=long),
    ],
)
def test_an_undefined_value_is_an_error(tmp_path, playbook, given):
    world = converged().set(k3s_backup_to="backups", k3s_airgap_dir="releases", **given)
    assert "'not_loaded' is undefined" in refusal(world, tmp_path, playbook, "--check")


def test_an_undefined_switch_does_not_skip_its_add_on(tmp_path):
    said = refusal(converged().set(rancher_enabled=UNDEFINED), tmp_path, "site", "--tags=rancher")
    assert "'not_loaded' is undefined" in said


@pytest.mark.parametrize(
    "playbook",
    [
        "backup",
        "status",
        "certs",
        "airgap",
        *(pytest.param(each, marks=long) for each in ("verify", "diagnose", "stop")),
    ],
)
def test_a_misspelt_variable_is_refused(tmp_path, playbook):
    world = converged(k3s_backup_to="backups", k3s_backup_passphase="open sesame")
    assert "Did you mean k3s_backup_passphrase?" in refusal(world, tmp_path, playbook, "--check")


def test_the_waiver_serves_a_playbook_that_has_no_plan(tmp_path):
    world = converged(k3s_tokne="mine", k3s_waive="misspelt-variable")
    assert "k3s_airgap_dir is not set" in refusal(world, tmp_path, "airgap")


def grouped(world, server=None, agent=None):
    """The inventory's groups, each with variables of its own."""
    return {
        group: {"hosts": {name: world.host_variables.get(name) for name in names}, "vars": given or {}}
        for group, names, given in (("server", world.servers, server), ("agent", world.agents, agent))
    }


def batches(run):
    """By agent, its batch in the plan's table."""
    rows = (line.split() for line in run.output.partition("BATCH")[2].partition("\n\n")[0].splitlines()[1:])
    return {row[0]: row[3] for row in rows if row[1:2] == ["agent"]}


def test_the_limits_of_a_roll_count_on_the_group_of_agents(tmp_path):
    world = converged(1, 8).set(k3s_agent_config={"debug": True})
    limits = {"k3s_agent_batch": 1, "k3s_roll_by": "zone"}
    run = play(world, tmp_path, "site", "--check", groups=grouped(world, agent=limits))
    assert not run.failed and len(set(batches(run).values())) == 8, run.output
    assert "label zone of k3s_roll_by" in " ".join(run.output.split())


def test_a_pause_on_the_group_of_agents_stops_the_roll_without_a_terminal(tmp_path):
    world = converged(1, 2).set(k3s_agent_config={"debug": True})
    run = play(world, tmp_path, "site", groups=grouped(world, agent={"k3s_roll_pause": "confirm"}))
    assert run.failed and run.hosts_of("service.start") == ["a1"], run.output


def test_a_variable_of_the_cluster_counts_from_a_host_outside_the_limit(tmp_path):
    world = converged(1, 4).set(k3s_agent_config={"debug": True}).set("s1", k3s_agent_batch="{{ size }}", size=2)
    run = play(world, tmp_path, "site", "--check", "--limit=agent", groups=grouped(world))
    assert not run.failed and len(set(batches(run).values())) == 2, run.output


def test_a_backup_goes_where_any_node_says(tmp_path):
    world = converged(3, 1).set("s2", k3s_backup_to="backups")
    run = play(world, tmp_path, "backup", "--check")
    assert not run.failed and "Would back up s1" in run.output, run.output


def test_hosts_that_differ_are_refused_by_name_before_any_is_contacted(tmp_path):
    world = converged(1, 2).set(rancher_enabled=True).set("a1", k3s_agent_batch="25%", k3s_timeout="5m")
    world.set("a2", k3s_agent_batch=1, k3s_timeout=300, rancher_bootstrap_password="hunter2")
    run = play(world.set("s1", rancher_bootstrap_password="hunter3"), tmp_path, "site", "--limit=!a2")
    said = " ".join(run.output.split())
    assert run.failed and not run.calls and "The plan has 2 problems" in said, run.output
    assert "k3s_agent_batch is '25%' on a1, but '1' on a2" in said
    assert "rancher_bootstrap_password is one value on s1, but another on a2" in said and "hunter" not in said


def test_the_servers_must_agree_on_what_hardening_enforces(tmp_path):
    common = {"k3s_hardening": True, "k3s_hardening_pod_security": "enforce", "k3s_hardening_exempt_namespaces": "a"}
    own = {"k3s_hardening": False, "k3s_hardening_pod_security": "warn", "k3s_hardening_exempt_namespaces": "b"}
    said = refusal(converged(3).set(**common).set("s2", **own), tmp_path, "site")
    assert [name for name in own if f"{name} is '{common[name]}' on s1, s3, but '{own[name]}' on s2" not in said] == []


def test_a_plays_variable_wins_over_the_inventory_of_every_host(tmp_path):
    world = (
        converged(1, 4).set(k3s_agent_config={"debug": True}).set("s1", k3s_agent_batch=3).set("a2", k3s_agent_batch=1)
    )
    own = {"hosts": "agent", "gather_facts": False, "vars": {"k3s_agent_batch": 2}, "roles": ["keelson.k3s.k3s_agent"]}
    run = play(world, tmp_path, [own], "--check")
    assert not run.failed and list(batches(run).values()) == ["1", "1", "2", "2"], run.output


@pytest.mark.parametrize(("of_all", "of_the_play"), [({}, "25%"), ({"k3s_agent_batch": 2}, 2)])
def test_a_plays_variable_wins_though_it_is_the_default_or_the_first_hosts_value(tmp_path, of_all, of_the_play):
    world = converged(1, 8).set(k3s_agent_config={"debug": True}, **of_all)
    plays = [{"import_playbook": path_of("site"), "vars": {"k3s_agent_batch": of_the_play, "rancher_enabled": False}}]
    groups = grouped(world, agent={"k3s_agent_batch": 1, "rancher_enabled": True})
    run = play(world, tmp_path, plays, "--check", groups=groups)
    assert not run.failed and len(set(batches(run).values())) == 4, run.output


def test_a_template_that_is_the_same_for_all_hosts_is_evaluated_once(tmp_path):
    stamp = "{{ lookup('ansible.builtin.pipe', 'echo >> ' ~ inventory_dir ~ '/asked; date +%N') }}"
    world = converged(1, 2, stamp=stamp, k3s_status_path="{{ inventory_dir }}/status-{{ stamp }}.json")
    run = play(world, tmp_path, "status")
    assert not run.failed and len(list(tmp_path.glob("status-*.json"))) == 1, run.output
    assert (tmp_path / "asked").read_text() == "\n"


@pytest.mark.parametrize("template", ["{{ wait }}", "{{ lookup('vars', 'wa' ~ 'it') }}"])
def test_one_template_that_gives_hosts_different_values_is_refused(tmp_path, template):
    world = converged(1, 1, k3s_timeout=template, wait="{{ minutes }}m", minutes=5).set("a1", minutes=9)
    assert "k3s_timeout is '5m' on s1, but '9m' on a1" in refusal(world, tmp_path, "site")


def test_values_are_read_as_an_ini_file_and_a_blank_survey_give_them(tmp_path):
    (tmp_path / "more.ini").write_text(
        "[agent]\r\na1 k3s_agent_batch='[1, \"50%\"]' k3s_roll_pause=90\r\n"
        "[agent:vars]\r\nk3s_agent_batch = 1, 50%\r\nk3s_roll_pause=1m30s\r\nk3s_upgrade_stepwise=No\r\n"
    )
    world = converged(1, 4).set(k3s_agent_config={"debug": True}).set("s1", k3s_upgrade_stepwise=False)
    run = play(
        world.set("s1", k3s_agent_batch=None), tmp_path, "site", "--check", "-i", "more.ini", "-e", "k3s_timeout="
    )
    assert not run.failed and list(batches(run).values()) == ["1", "2", "2", "3"], run.output


def test_another_cluster_of_the_inventory_has_no_say(tmp_path):
    world = converged(1, 1).set("s1", "a1", k3s_servers=["s1"], k3s_timeout=60).add("s2", "a2")
    world.set("s2", "a2", k3s_servers=["s2"], k3s_timeout=90)
    run = play(world, tmp_path, "site", "--limit=s1,a1")
    assert not run.failed and run.output.count("nothing to do") == 2, run.output


def test_a_reset_is_confirmed_by_each_host_that_it_wipes(tmp_path):
    said = refusal(converged(1, 1).set("s1", k3s_reset_confirm=True), tmp_path, "reset")
    assert "k3s_reset_confirm" in said and "a1" in said


def test_an_add_on_that_an_agent_switches_on_is_set_up(tmp_path):
    run = play(converged(1, 1).set("a1", rancher_enabled=True), tmp_path, "site", "--check", "--tags=rancher")
    assert run.failed and "rancher_version is not set" in run.output, run.output


@pytest.mark.parametrize("core", [None, *(pytest.param(each, marks=long) for each in (tools.OLDEST, tools.NEWEST))])
def test_vaulted_unsafe_omitted_and_derived_values_are_read_and_no_secret_is_shown(tmp_path, core):
    where = {"tools": tools.ansible_core(core)} if core else {}
    vault = VaultLib([("default", VaultSecret(b"open"))])
    sealed = "".join(f"  {line}\n" for line in vault.encrypt("zone-of-the-vault").decode().splitlines())
    (tmp_path / "password").write_text("open")
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/agent.yml").write_text(
        f"k3s_roll_by: !vault |\n{sealed}"
        "k3s_agent_config: {node-label: ['first={{ k3s_servers[0] }}'], debug: '{{ nope | default(omit) }}'}\n"
        "k3s_service_environment: {PROMPT: !unsafe '{{ as it stands'}\n"
        "k3s_timeout: '{{ nope | default(omit) }}'\n"
        "k3s_backup_passphrase: '{{ only_for_backups }}'\n"
    )
    world = converged(1, 2)
    run = play(world, tmp_path, "site", "--check", "--vault-password-file=password", **where)
    # The newest ansible-core hides whatever came out of a vault.
    label = re.search(r"label (zone-of-the-vault|.REDACTED.) of", " ".join(run.output.split()))
    assert not run.failed and label, run.output

    run = play(world.set("s1", k3s_token="hunter2{{ hunter3"), tmp_path, "site", "--limit=s1", "--check", **where)
    assert run.failed and "k3s_roll_by cannot be evaluated for a1" in run.output, run.output
    run = play(world, tmp_path, "site", "-vvv", "--check", "--vault-password-file=password", **where)
    assert run.failed and "k3s_token cannot be evaluated for s1" in run.output, run.output
    assert "hunter" not in run.output
