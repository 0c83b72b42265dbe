"""The roles carry out a plan in its order, and stop where they must. Only the nodes' replies are scripted."""

import hashlib
import json
import re

import pytest

from tests.lab.base import CHECKOUT
from tests.scripted import path_of, play
from tests.scripted.fleet import Fleet
from tests.scripted.living import Shop
from tests.unit.plan.world import World, converged

ADD_ONS = {"workload_identity_enabled": True, "workload_identity_issuer": "https://issuer.example.org"}
ADD_ONS["workload_identity_tenant_id"] = "11111111-1111-4111-8111-111111111111"


def changed(servers, agents, **variables):
    return converged(servers, agents).set(k3s_config={"debug": True}, **variables)


def found(folder, **server_replies):
    """Run site.yml on a bare server and agent."""
    binary = b"k3s v1.34.3+k3s1 "
    (folder / "k3s").write_bytes(binary)
    (folder / "sha256sum-amd64.txt").write_text(f"{hashlib.sha256(binary).hexdigest()}  k3s\n")
    world = World(1, 1, k3s_airgap_dir=str(folder), k3s_version="v1.34.3+k3s1")
    sent = {"binary.missing_files": {"names": []}}
    started = {"service.wait": {"identity": converged(1)["s1"]["identity"]}}
    return play(world, folder, "site", replies={"s1": sent | started | server_replies, "a1": sent})


def test_each_node_is_ready_before_the_next_restarts_whatever_the_inventorys_order(tmp_path):
    world = changed(3, 3, k3s_agent_batch=1)
    world.servers.reverse()
    world.agents[:] = ["a2", "a3", "a1"]
    run = play(world, tmp_path, "site")
    assert not run.failed, run.output
    functions = ("config_file.write", "service.start", "service.wait")
    order = [(host, function) for host in ("s1", "s2", "s3", "a1", "a2", "a3") for function in functions]
    assert [each for each in run.calls if each[1] in functions] == order
    # No host passes through the others' batches, but for the first.
    assert len(re.findall(r"^included: \S+/batch.yml for \w+, .*Roll out", run.output, re.MULTILINE)) == 5


@pytest.mark.parametrize("counts", [(3, 0), (1, 2)])
def test_a_rolling_change_of_three_nodes_prints_few_skips(tmp_path, counts):
    run = play(changed(*counts, k3s_agent_batch=1), tmp_path, "site")
    assert (run.failed, len(run.hosts_of("service.start"))) == (False, 3), run.output
    assert 0 < len(re.findall(r"^skipping: ", run.output, re.MULTILINE)) <= 15, run.output


def test_a_failed_server_stops_the_roll_and_the_add_ons(tmp_path):
    world = changed(3, 1, **ADD_ONS)
    run = play(world, tmp_path, "site", replies={"s2": {"service.start": "No space left on device."}})
    assert (run.hosts_of("service.start"), run.hosts_of("service.wait")) == (["s1", "s2"], ["s1"]), run.output
    assert (run.failed, run.hosts_of("service.roll_back"), run.hosts_of("admin.credentials")) == (True, ["s2"], [])
    assert re.search(r"^s2 .* FAILED: No space left", run.output, re.MULTILINE)
    assert run.output.count("not started, since an earlier node failed") == 2


def test_a_host_that_is_lost_while_its_file_is_written_is_not_restarted(tmp_path):
    run = play(changed(1, 0), tmp_path, "site", replies={"s1": {"config_file.write": "unreachable"}})
    assert (run.failed, run.hosts_of("service.start")) == (True, []), run.output
    assert "FAILED: Unreachable" in run.output


def test_the_rollout_writes_config_yaml_without_judging_it_again(tmp_path):
    run = play(changed(1, 0), tmp_path, "site", "--diff")
    assert (run.failed, run.hosts_of("config_file.read"), run.hosts_of("config_file.write")) == (False, [], ["s1"])
    assert "+debug: true" in run.output, run.output


def test_a_tag_runs_its_add_on_alone(tmp_path):
    run = play(changed(1, 1, **ADD_ONS), tmp_path, "site", "--tags=identity", "--check")
    assert run.calls == [("s1", "admin.credentials")], run.output


def test_an_import_with_a_condition_leaves_the_other_hosts_alone(tmp_path):
    plays = [
        {"import_playbook": path_of("site"), "when": "inventory_hostname == 'a2'"},
        {"import_playbook": path_of("reboot"), "when": "false"},
        {"import_playbook": path_of("status"), "when": "inventory_hostname == 'a1'"},
    ]
    run = play(changed(1, 2), tmp_path, plays)
    assert (run.failed, run.hosts_of("service.start")) == (False, ["a2"]), run.output
    assert run.hosts_of("survey.survey") == ["a2", "s1", "a1", "s1"]


def test_an_import_with_a_condition_that_leaves_out_the_first_host_sets_up_the_add_ons(tmp_path):
    plays = [{"import_playbook": path_of("site"), "when": "inventory_hostname != 's1'"}]
    run = play(converged(1, 1, **ADD_ONS), tmp_path, plays, "--check")
    assert run.hosts_of("admin.credentials") == ["s1"], run.output


def test_any_role_or_playbook_can_be_imported_with_a_condition_that_is_false(tmp_path):
    roles = [path.name for path in CHECKOUT.glob("roles/*") if path.name != "k3s_common"]
    tasks = [{"import_role": {"name": f"keelson.k3s.{name}"}, "when": "false"} for name in roles]
    plays = [{"hosts": "all", "gather_facts": False, "tasks": tasks}]
    plays += [{"import_playbook": str(path), "when": "false"} for path in CHECKOUT.glob("playbooks/[!_]*.yml")]
    run = play(changed(1, 1), tmp_path, plays)
    assert (run.failed, run.calls) == (False, []), run.output


def test_a_role_alone_refuses_a_strategy_that_would_plan_before_every_survey(tmp_path):
    plays = [{"hosts": "server", "gather_facts": False, "strategy": "free", "roles": ["keelson.k3s.k3s_server"]}]
    run = play(changed(1, 0), tmp_path, plays)
    assert (run.failed, run.hosts_of("service.start"), "need the linear strategy" in run.output) == (True, [], True)


def test_helms_error_fails_the_run_or_on_request_is_a_warning(tmp_path):
    shop = {"name": "shop", "repo": "https://charts.example", "version": "1.0.0"}
    replies = {"s1": {"helm_jobs.wait": "Helm could not install shop."}}
    run = play(converged(1).set(k3s_helm_charts=[shop]), tmp_path, "site", replies=replies)
    assert (run.failed, "Helm could not install shop." in run.output) == (True, True), run.output
    run = play(converged(1).set(k3s_helm_charts=[{**shop, "on_failure": "warn"}]), tmp_path, "site", replies=replies)
    assert (run.failed, "[WARNING]: Helm could not install shop." in run.output) == (False, True), run.output


def test_a_new_clusters_agents_get_the_release_after_its_server_starts_and_join_once_it_answers(tmp_path):
    run = found(tmp_path)
    assert not run.failed, run.output
    order = [each for each in run.calls if each[1].startswith(("binary.missing", "service.start", "service.wait"))]
    assert order[:2] == [("s1", "binary.missing_files"), ("s1", "service.start")]
    assert sorted(order[2:4]) == [("a1", "binary.missing_files"), ("s1", "service.wait_until_joinable")]
    assert sorted(order[4:6]) == [("a1", "service.start"), ("s1", "service.wait")]
    assert order[6:] == [("a1", "service.wait")]


def test_no_agent_joins_a_new_server_that_does_not_answer(tmp_path):
    run = found(tmp_path, **{"service.wait_until_joinable": "The disk is full."})
    assert (run.failed, run.hosts_of("service.start")) == (True, ["s1"])
    assert "FAILED: The disk is full." in run.output


def test_no_agent_is_waited_for_once_its_new_server_has_failed(tmp_path):
    run = found(tmp_path, **{"service.wait": "The disk is full."})
    assert (run.failed, run.hosts_of("service.wait")) == (True, ["s1"])
    assert "FAILED: The disk is full." in run.output
    assert "FAILED: Could not join, since s1 did not become ready." in run.output


def test_a_roll_fails_if_another_run_has_changed_a_node_that_it_had_no_work_for(tmp_path):
    world = converged(1, 1).set("s1", k3s_host_config={"debug": True})
    as_planned = world["a1"]["sources"]["text"]
    assert not play(world, tmp_path, "site", replies={"a1": {"service.running_config": {"config": as_planned}}}).failed
    run = play(world, tmp_path, "site", replies={"a1": {"service.running_config": {"config": f"{as_planned}v: 2\n"}}})
    assert run.failed and "Another run has replaced its v," in run.output, run.output


@pytest.mark.parametrize("on_a_host", [False, True])
def test_no_cluster_is_founded_where_its_backups_lie(tmp_path, on_a_host):
    names = [f"{name}-0a1b2c3d-2027010{day}T000000Z.tar.gz" for name, day in (("shop", 1), ("shop", 2), ("shop-2", 3))]
    (folder := tmp_path / "backups").mkdir()
    for name in names * (not on_a_host):
        (folder / name).touch()
    world = World(1, 1, k3s_cluster_name="shop", k3s_backup_to=f"a1:{folder}" if on_a_host else str(folder))
    replies = {"a1": {"storage.look": {"is_file": False, "names": names}}}
    run = play(world, tmp_path, "site", "--check", replies=replies)
    assert run.failed and f"{folder}/{names[1]}" in run.output, run.output
    assert run.hosts_of("storage.look") == ["a1"] * on_a_host
    other = play(world.set(k3s_cluster_name="other"), tmp_path, "site", "--check", replies=replies)
    assert "Look for backups" in other.output and "has backups" not in " ".join(other.output.split())


def test_the_last_table_says_that_a_node_was_rolled_back_and_serves(tmp_path):
    shop = Shop("a").run().set(k3s_server_config={"tls-san": ["fatal.example.org"]})
    run = Fleet(tmp_path, [shop]).run("site")
    assert re.search(r"^s1-a +server +\S+ +FAILED: .* Rolled back, and serving\.$", run.output, re.M), run.output


def test_under_a_callback_that_writes_json_standard_output_is_json(tmp_path, monkeypatch):
    (tmp_path / "callbacks").mkdir()
    (tmp_path / "callbacks/as_json.py").write_text(
        "from ansible.plugins.callback import CallbackBase\n"
        "class CallbackModule(CallbackBase):\n"
        "    CALLBACK_TYPE = 'stdout'\n"
        "    def v2_playbook_on_stats(self, stats):\n"
        "        print(stats.changed['s1'])\n"
    )
    monkeypatch.setenv("ANSIBLE_CALLBACK_PLUGINS", str(tmp_path / "callbacks"))
    monkeypatch.setenv("ANSIBLE_STDOUT_CALLBACK", "as_json")
    monkeypatch.setattr("subprocess.STDOUT", None)
    assert json.loads(play(changed(1, 0), tmp_path, "site").output) == 2
