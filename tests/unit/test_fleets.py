"""Several clusters in one run of the real playbooks. Only the nodes are scripted."""

import json
import os
import random
import re
import tarfile
import time

import pytest

from tests.lab.base import IN_CI
from tests.scripted.fleet import NEWER, NEWEST, Fleet, artifacts, clusters_of, results
from tests.scripted.living import Shop
from tests.unit.plan.world import VERSION

ROLES = ("server", "agent")
# The plan refuses to reboot a local host. A dry run connects to none.
REMOTE = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": 1}
STAGES = {"k3s_stages": "canary, rest", "k3s_stage": "rest"}
CHANGE = {"k3s_config": {"debug": True}, "k3s_cluster_batch": 1}


def running(folder, *names, **variables):
    """A name that begins with c is a canary's."""
    shops = [Shop(name).run() for name in names]
    for shop in shops:
        if "k3s_stages" in variables and shop.name.startswith("c"):
            shop.set(k3s_stage="Canary")
    return Fleet(folder, shops, **variables)


def test_new_clusters_of_any_size_are_built_side_by_side_and_then_left_alone(tmp_path):
    fleet = Fleet(tmp_path, [Shop("one"), Shop("big", 3, 2), Shop("two", 1, 1)], k3s_cluster_batch="100%")
    run = fleet.run("site")
    assert (run.failed, results(run)) == (False, dict.fromkeys(["one", "big", "two"], "changed")), run.output
    assert sorted(run.hosts_of("service.start")[:3]) == ["s1-big", "s1-one", "s1-two"]
    assert [len(shop.registered) for shop in fleet.shops.values()] == [1, 5, 2]
    again = fleet.run("site")
    assert {function for _, function in again.calls} == {"survey.survey"}
    assert "0 changed, 3 unchanged, 0 failed, 0 offline, 0 held, 0 not begun." in again.output


@pytest.mark.parametrize(
    ("playbook", "said"),
    [("site", "or set k3s_cluster_batch"), ("reboot", "or set k3s_cluster_batch"), ("reset", "one at a time")],
)
def test_a_change_spans_clusters_only_if_asked_and_never_one_that_destroys(tmp_path, playbook, said):
    more = {"k3s_cluster_batch": 5, "k3s_reset_confirm": True} if playbook == "reset" else {}
    run = running(tmp_path, "a", "b", **more).run(playbook)
    assert (run.failed, {function for _, function in run.calls}) == (True, {"survey.survey"})
    assert said in run.output


@pytest.mark.parametrize("listed", [{}, {"k3s_servers": "{{ groups['server'] }}"}])
def test_a_limit_to_one_cluster_reaches_no_other_and_runs_as_if_it_were_alone(tmp_path, listed):
    fleet = running(tmp_path, "a", "b", k3s_config={"debug": True}, k3s_cluster_name="{{ inventory_hostname[3:] }}")
    for shop in fleet.shops.values():
        shop.variables = {}
    run = fleet.run("site", "--limit=of_b", **listed)
    assert (run.failed, {host for host, _ in run.calls}) == (False, {"s1-b"}), run.output
    assert artifacts(run)["k3s_site"][0]["done"] == "restarted (debug)"


def test_a_broken_canary_stops_the_rest_whatever_the_budget_and_the_same_command_resumes(tmp_path):
    fleet = running(tmp_path, "a", "b", "c", **STAGES, **CHANGE, k3s_max_failed_clusters="100%")
    fleet["c"].errors["s1-c", "service.start"] = "No space left on device."
    run = fleet.run("site")
    assert (run.failed, results(run)) == (True, {"c": "failed", "a": "not begun", "b": "not begun"}), run.output
    assert "since c of the stage canary failed" in run.output
    fleet["c"].errors.clear()
    assert clusters_of(fleet.run("site"), "service.start") == ["c", "a", "b"]


def test_a_canary_whose_workload_is_down_opens_nothing_even_with_no_work_left(tmp_path):
    fleet = running(tmp_path, "a", "c", **STAGES, k3s_cluster_batch=1)
    fleet["a"].set(k3s_config={"debug": True})
    fleet["c"].short = [{"name": "Deployment till/till", "ready": 0, "wanted": 1, "cause": ""}]
    run = fleet.run("site")
    assert (run.failed, results(run)) == (True, {"c": "failed", "a": "not begun"}), run.output
    assert "till/till has 0 of 1 pods ready" in run.output


@pytest.mark.parametrize("how", ["offline", "held"])
def test_a_canary_that_was_not_seen_opens_nothing(tmp_path, how):
    fleet = running(tmp_path, "a", "c", **STAGES, **CHANGE, k3s_offline="Skip ")
    fleet["c"].switch_off("s1-c") if how == "offline" else fleet["c"].set(k3s_hold="yes")
    run = fleet.run("site")
    assert (run.failed, results(run)) == (True, {"c": how, "a": "not begun"}), run.output
    assert how == "offline" or "c" not in clusters_of(run, "survey.survey")


def test_the_soak_counts_from_the_change_on_the_nodes_and_not_from_the_run(tmp_path):
    fleet = running(tmp_path, "a", "c", **STAGES, k3s_cluster_batch=1, k3s_stage_pause="1h")
    fleet["a"].set(k3s_config={"debug": True})
    fleet["c"].started_at["s1-c"] = due = time.time() - 3600 + 12
    run = fleet.run("site")
    assert results(run) == {"c": "unchanged", "a": "changed"}, run.output
    assert fleet["a"].started_at["s1-a"] > due + 3600


def test_past_the_budget_no_cluster_is_begun_and_those_under_way_finish(tmp_path):
    fleet = running(tmp_path, *"abdefg", **{**CHANGE, "k3s_cluster_batch": [1, 3]}, k3s_max_failed_clusters=1)
    fleet["a"].errors["s1-a", "config_file.write"] = "Read-only file system."
    fleet["d"].set(k3s_server_config={"no-such-key": 1})
    run = fleet.run("site")
    wanted = ["failed", "changed", "failed", "changed", "changed", "not begun"]
    assert (run.failed, list(results(run).values())) == (True, wanted), run.output
    assert "no-such-key" in run.output


@pytest.mark.parametrize("uses_facts", [False, True])
def test_an_offline_site_is_passed_over_and_later_takes_its_own_steps(tmp_path, uses_facts):
    more = {"k3s_host_config": {"node-ip": "{{ ansible_facts.default_ipv4.address }}"}} if uses_facts else {}
    fleet = running(tmp_path, "a", "b", k3s_cluster_batch=2, k3s_offline="skip", **more)
    fleet["a"].unreachable.add("s1-a")
    run = fleet.run("site", k3s_version=NEWER)
    assert (run.failed, results(run)) == (False, {"a": "offline", "b": "changed"}), run.output
    fleet["a"].unreachable.clear()
    run = fleet.run("site", k3s_version=NEWEST)
    assert (run.failed, results(run)) == (False, {"a": "changed", "b": "changed"}), run.output
    assert (fleet["a"].versions(), fleet["b"].versions()) == ({NEWEST}, {NEWEST})
    assert [run.hosts_of("service.start").count(host) for host in ("s1-a", "s1-b")] == [2, 1]


def test_by_default_an_offline_site_fails_the_run_and_stops_nobody_and_a_refused_login_is_never_offline(tmp_path):
    fleet = running(tmp_path, "a", "b", "d", **CHANGE)
    fleet["a"].unreachable.add("s1-a")
    fleet["d"].set(k3s_offline="skip").unreachable.add("s1-d")
    fleet["d"].errors["s1-d", "ssh"] = "root@d: Permission denied (publickey)."
    run = fleet.run("site")
    assert (run.failed, results(run)) == (True, {"a": "offline", "b": "changed", "d": "failed"}), run.output


def test_a_variable_that_does_not_evaluate_fails_only_its_own_cluster(tmp_path):
    fleet = running(tmp_path, "a", "b", "d", **CHANGE, k3s_max_failed_clusters=2)
    fleet["a"].set(k3s_timeout="{{ nowhere }}")
    fleet["b"].set(k3s_token="{{ nowhere }}")
    run = fleet.run("site")
    assert (run.failed, results(run)) == (True, {"a": "failed", "b": "failed", "d": "changed"}), run.output


def test_a_release_is_sent_by_day_and_only_switched_at_night(tmp_path):
    fleet = running(tmp_path, "a", "c", **STAGES, k3s_cluster_batch=1, k3s_version=NEWER, k3s_stage_pause="1h")
    day = fleet.run("site", k3s_send_only=True)
    assert (day.failed, results(day)) == (False, {"c": "changed", "a": "changed"}), day.output
    assert {function for _, function in day.calls} == {"survey.survey", "binary.missing_files", "binary.stage"}
    assert set(results(fleet.run("site", k3s_send_only=True)).values()) == {"unchanged"}
    night = fleet.run("site", k3s_stage_pause=0)
    assert (night.hosts_of("binary.stage"), fleet["a"].versions()) == ([], {NEWER}), night.output


def test_a_dry_run_shows_the_batches_and_sends_nothing(tmp_path):
    run = running(tmp_path, "a", "c", **STAGES, **CHANGE, k3s_stage_pause="1h").run("site", "--check")
    assert (run.failed, {function for _, function in run.calls}) == (False, {"survey.survey"}), run.output
    assert re.search(r"^c +canary +1 +restart \(debug\)\na +rest +2 +restart \(debug\)$", run.output, re.M)


def test_a_hook_of_one_cluster_keeps_its_place_beside_a_cluster_without_one(tmp_path):
    log = {"copy": {"content": "{{ lookup('file', '%s/calls') }}" % tmp_path, "dest": f"{tmp_path}/at-hook"}}  # noqa: UP031
    (tmp_path / "hook.yml").write_text(json.dumps([log]))
    fleet = running(tmp_path, "a", "b", **{**CHANGE, "k3s_cluster_batch": 2})
    fleet["b"].set(k3s_before_node=str(tmp_path / "hook.yml"))
    run = fleet.run("site")
    assert (run.failed, sorted(clusters_of(run, "service.start"))) == (False, ["a", "b"]), run.output
    assert "service.start" not in (tmp_path / "at-hook").read_text()


def test_the_gate_of_a_job_with_one_cluster_fails_if_that_is_offline(tmp_path):
    fleet = running(tmp_path, "c", k3s_stage_gate=True, k3s_offline="skip")
    assert not fleet.run("site").failed
    fleet["c"].switch_off("s1-c")
    assert fleet.run("site").failed


def test_a_cluster_that_is_held_is_not_stopped(tmp_path):
    run = running(tmp_path, "a", k3s_hold=True).run("stop")
    assert (run.failed, run.calls) == (True, []), run.output
    assert "-e k3s_hold=false" in run.output


def test_status_has_one_row_one_file_and_one_artifact_and_an_offline_cluster_keeps_its_name(tmp_path):
    fleet = running(tmp_path, "a", "b", k3s_status_path=str(tmp_path / "k3s.prom"))
    fleet["b"].switch_off("s1-b")
    run = fleet.run("status")
    assert (run.failed, results(run, "k3s_status")) == (False, {"a": "done", "b": "offline"}), run.output
    assert re.search(rf"^a +done +1/1 +{re.escape(VERSION)} .*\nb +offline +0/1 ", run.output, re.M)
    metrics = (tmp_path / "k3s.prom").read_text()
    assert metrics.count("# TYPE keelson_k3s_node_ready ") == 1
    assert 'node_ready{cluster="a",node="s1-a"} 1\nkeelson_k3s_node_ready{cluster="b",node="s1-b"} 0' in metrics
    assert "reset" not in run.output
    assert fleet.run("status", k3s_status_fail_on="unready").failed
    fleet.run("status", "--limit=of_b")
    assert 'node_ready{cluster="b",node="s1-b"} 0' in (tmp_path / "k3s.prom").read_text()


def test_diagnose_writes_one_archive_with_a_folder_for_each_cluster_and_no_token(tmp_path):
    fleet = running(tmp_path, "a", "b", "d")
    fleet["d"].switch_off("s1-d")
    run = fleet.run("diagnose")
    with tarfile.open(artifacts(run)["k3s_diagnose"]["path"]) as archive:
        files = {
            each.name.removeprefix("k3s-diagnosis/"): archive.extractfile(each).read().decode() for each in archive
        }
    assert (files["a/s1-a/k3s.log"], files["b/s1-b/k3s.log"]) == ("s1-a has ********", "s1-b has ********")
    assert json.loads(files["archive.json"])["clusters"] == {"a": "done", "b": "done", "d": "offline"}


def test_each_cluster_is_backed_up_whatever_becomes_of_the_others_and_finds_its_bundle_again(tmp_path):
    fleet = running(tmp_path, "a", "b", "d", "e", k3s_backup_to=str(tmp_path / "store"))
    fleet["a"].errors["s1-a", "bundling.export"] = "No space left on device."
    fleet["d"].switch_off("s1-d")
    run = fleet.run("backup", "--forks=2")
    assert list(results(run, "k3s_backup").values()) == ["failed", "done", "offline", "done"], run.output
    assert run.failed
    (bundle,) = (tmp_path / "store").glob("e-*")
    fleet["e"].wipe("s1-e")
    refused = fleet.run("site", k3s_cluster_batch=1, k3s_max_failed_clusters=4)
    assert (results(refused)["e"], bundle.name in refused.output) == ("failed", True)
    variables = {"k3s_restore_from": str(tmp_path / "store"), "k3s_restore_confirm": True}
    assert bundle.name in fleet.run("restore", "--check", "--limit=of_e", **variables).output


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"k3s_stages": ["canary"]}, "a has no k3s_stage"),
        ({"k3s_stage": "{{ k3s_cluster_name }}"}, "k3s_stages does not say in which order"),
        ({"k3s_kubeconfig": "all.kubeconfig"}, "would all write their kubeconfig"),
    ],
)
def test_a_rollout_that_is_in_doubt_changes_nothing(tmp_path, variables, said):
    run = running(tmp_path, "a", "b", **CHANGE, **variables).run("site")
    assert (run.failed, {function for _, function in run.calls}) == (True, {"survey.survey"})
    assert said in " ".join(run.output.split())


def test_clusters_that_share_a_server_are_neither_wiped_nor_backed_up(tmp_path):
    fleet = Fleet(
        tmp_path,
        [Shop("a", 3, k3s_servers="s1-a s2-a s3-a").set("s1-a", k3s_servers="s1-a")],
        k3s_backup_to=str(tmp_path),
    )
    for playbook in ("reset", "backup"):
        run = fleet.run(playbook, k3s_reset_confirm=True)
        assert (run.failed, run.calls, "k3s_servers differs" in run.output) == (True, [], True), run.output


@pytest.mark.parametrize("layout", ["names", "k3s_servers", "own play"])
def test_an_agent_is_led_to_the_servers_of_its_own_cluster(tmp_path, layout):
    fleet = Fleet(tmp_path, [Shop("a", 1, 1), Shop("b", 1, 1)], k3s_cluster_batch=2)
    for shop in fleet.shops.values() if layout == "k3s_servers" else ():
        shop.variables = {"k3s_servers": shop.servers, "k3s_agents": shop.agents}
    if layout == "own play":
        run = fleet.run(own_plays(), k3s_api_endpoint="s1-{{ k3s_cluster_name }}.example.org")
    else:
        run = fleet.run("site", k3s_api_endpoint="{{ k3s_servers | join }}.example.org")
    assert not run.failed, run.output
    for name in "ab":
        assert f"https://s1-{name}.example.org:6443" in fleet[name][f"a1-{name}"]["sources"]["text"]


def test_each_cluster_of_a_fleet_has_a_kubeconfig_of_its_own_name(tmp_path):
    fleet = running(tmp_path, "a", "b", k3s_cluster_batch=1)
    del fleet.variables["k3s_kubeconfig"]
    for name in "ab":
        (tmp_path / f"{name}.kubeconfig").write_text("clusters: [{name: mine, cluster: {}}]")
    assert all(f"/{name}.kubeconfig holds entries" in fleet.run("site").output for name in "ab")


def test_a_reboot_spans_clusters(tmp_path):
    run = running(tmp_path, "a", "b", k3s_cluster_batch=1).run("reboot", "--check", **REMOTE)
    assert re.search(r"^a +- +1 +reboot\nb +- +2 +reboot$", run.output, re.M), run.output


def own_plays(**more):
    return [{"hosts": each, "gather_facts": False, "roles": [f"keelson.k3s.k3s_{each}"], **more} for each in ROLES]


def test_a_file_of_variables_that_depends_on_the_host_is_refused_since_one_would_count_for_all(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.yml").write_text("k3s_timeout: 9")
    run = running(tmp_path, "a", "b", **CHANGE).run(own_plays(vars_files=["{{ k3s_cluster_name }}.yml"]))
    assert (run.failed, run.calls, "vars_files" in run.output) == (True, [], True), run.output


def test_a_cluster_that_a_condition_leaves_out_is_no_part_of_the_run(tmp_path):
    task = {"include_role": {"name": "keelson.k3s.k3s_server"}, "when": "k3s_cluster_name == 'b'"}
    plays = [{"hosts": "server", "gather_facts": False, "tasks": [task]}]
    run = running(tmp_path, "a", "b", k3s_config={"debug": True}).run(plays)
    assert (run.failed, {host for host, _ in run.calls}) == (False, {"s1-b"}), run.output


def test_clusters_without_names_do_not_share_a_folder_of_backups(tmp_path):
    fleet = running(tmp_path, "a", "b", k3s_backup_to=str(tmp_path / "store"))
    for shop in fleet.shops.values():
        shop.variables = {"k3s_servers": shop.servers}
    run = fleet.run("backup")
    assert (run.failed, run.hosts_of("bundling.export")) == (True, []), run.output


def test_a_canary_that_failed_in_the_play_of_the_servers_stops_that_of_the_agents(tmp_path):
    fleet = Fleet(tmp_path, [Shop("c").run().set(k3s_stage="canary"), Shop("a", 1, 1).run()], **STAGES, **CHANGE)
    fleet["c"].errors["s1-c", "config_file.write"] = "Read-only file system."
    run = fleet.run(own_plays())
    assert (run.failed, run.hosts_of("service.start")) == (True, []), run.output


def test_a_run_of_agents_alone_sees_the_canarys_workloads(tmp_path):
    shops = [Shop("c", 1, 1).run().set(k3s_stage="canary"), Shop("a", 1, 1).run().set(k3s_config={"debug": True})]
    shops[0].short = [{"name": "Deployment till/till", "ready": 0, "wanted": 1, "cause": ""}]
    run = Fleet(tmp_path, shops, **STAGES, k3s_cluster_batch=1).run("site", "--limit=agent")
    assert results(run) == {"c": "failed", "a": "not begun"}, run.output


def test_sending_only_opens_no_stage_of_a_reboot(tmp_path):
    fleet = running(tmp_path, "a", "c", **STAGES, k3s_cluster_batch=1, k3s_send_only=True, k3s_offline="skip")
    fleet["c"].switch_off("s1-c")
    assert results(fleet.run("reboot", "--check", **REMOTE), "k3s_reboot_result") == {"c": "offline", "a": "not begun"}


def test_a_hook_that_would_fail_every_cluster_with_its_own_is_refused(tmp_path):
    (tmp_path / "hook.yml").write_text(json.dumps([{"block": [{"fail": None, "run_once": True}]}]))
    fleet = running(tmp_path, "a", "b", **CHANGE, k3s_max_failed_clusters=1)
    fleet["a"].set(k3s_before_node=str(tmp_path / "hook.yml"))
    run = fleet.run("site")
    assert (results(run), clusters_of(run, "service.start")) == ({"a": "failed", "b": "changed"}, ["b"]), run.output


def test_where_facts_are_gathered_an_offline_cluster_is_reported_and_a_refused_login_is_not_one(tmp_path):
    fleet = running(tmp_path, "a", "b", k3s_host_config={"node-ip": "{{ ansible_facts.default_ipv4.address }}"})
    fleet["a"].unreachable.add("s1-a")
    run = fleet.run("status")
    assert (run.failed, artifacts(run)["k3s_status"]["clusters"]["a"]["summary"]["cluster"]) == (False, "a"), run.output
    fleet["a"].errors["s1-a", "ssh"] = "root@a: Permission denied (publickey)."
    assert results(fleet.run("site", k3s_offline="skip", k3s_cluster_batch=1))["a"] == "failed"


def test_a_cluster_that_is_held_gets_no_add_on(tmp_path):
    run = running(tmp_path, "a", k3s_hold=True, workload_identity_enabled=True).run("site", "--tags=identity")
    assert (run.failed, run.calls) == (True, []), run.output


def _own(shop):
    """Return what no host of another cluster may be sent."""
    identity = shop[shop.servers[0]]["identity"]
    passwords = [identity["token"].rpartition(":")[2], identity["agent_password"]]
    return [*filter(None, passwords), shop.ca.splitlines()[1], f"manifest-of-{shop.name}", f"/store/{shop.name}-"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("KEELSON_FLEETS", 2 if IN_CI else 1))))
def test_no_host_ever_gets_what_is_another_clusters(tmp_path, seed):
    draw = random.Random(seed)
    shops = [Shop(f"shop{n}", draw.choice([1, 1, 3]), draw.choice([0, 1, 2])) for n in range(draw.randint(3, 4))]
    manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "manifest-of-{{ k3s_cluster_name }}"}}
    fleet = Fleet(tmp_path, shops, k3s_manifests=[{"name": "own", "content": manifest}], k3s_max_failed_clusters="100%")
    fleet.variables |= {"k3s_backup_to": str(tmp_path / "store"), "k3s_waive": ["earlier-cluster"]}
    if seed % 3:  # the names come from one template, and perhaps divide lists of the whole fleet
        fleet.variables["k3s_cluster_name"] = "{{ inventory_hostname[3:] }}"
        fleet.variables |= {"k3s_servers": "{{ groups['server'] }}"} if seed % 3 == 1 else {}
        for shop in shops:
            shop.variables = {}
    hosts = [host for shop in shops for host in shop.hosts]
    for playbook in ("site", draw.choice(["site", "backup"]), "site", "backup"):
        is_calm = playbook == "site" and any(shop.received for shop in fleet.shops.values()) and draw.random() < 0.7
        for shop in fleet.shops.values():
            host = draw.choice(list(shop.hosts))
            shop.unreachable = {host} if not is_calm and draw.random() < 0.2 else set()
            function = draw.choice(["service.start", "config_file.write", "bundling.export", "binary.stage"])
            shop.errors = {(host, function): "It broke."} if not is_calm and draw.random() < 0.3 else {}
        limit = draw.sample(hosts, draw.randint(len(hosts) // 2, len(hosts))) if draw.random() < 0.4 else hosts
        run = fleet.run(playbook, f"--limit={','.join(limit)}", k3s_cluster_batch=draw.choice([1, 2, "100%"]))
        assert "The collection failed" not in run.output
        assert {host for host, function in run.calls if function in ("service.start", "config_file.write")} <= {*limit}
    sent = {name: "".join(shop.received) for name, shop in fleet.shops.items()}
    assert any(
        all(each in sent[name] for each in _own(shop)[:2] + _own(shop)[3:4]) for name, shop in fleet.shops.items()
    )
    for name, shop in fleet.shops.items():
        assert [(other, each) for other in sent if other != name for each in _own(shop) if each in sent[other]] == []
        for bundle in (tmp_path / "store").glob(f"{name}-*"):
            with tarfile.open(bundle) as archive:
                assert _own(shop)[0] in archive.extractfile("token").read().decode()
