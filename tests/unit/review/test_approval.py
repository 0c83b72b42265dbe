"""k3s_plan_path and k3s_plan_expect in the real playbooks. Only the nodes are scripted."""

import hashlib
import json
import os
import re
import stat
import subprocess

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import preflight

from tests.lab.base import CHECKOUT, TOOLS
from tests.scenarios.driver import flat
from tests.scripted import play
from tests.scripted.fleet import NEWER, NEWEST, Fleet, artifacts, clusters_of, results
from tests.scripted.living import Shop, releases
from tests.unit.backup.conftest import pack, write_sqlite
from tests.unit.plan.world import VERSION, converged

WRONG = "a" * 32
DEBUG = {"k3s_config": {"debug": True}}
REMOTE = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": 1}
LOOKS = {"survey.survey", "cert_renewal.look", "compaction.look"}
# Run as a hook, it does to the cluster of `victim` what `mischief` says, as someone might while a run lasts.
MEDDLE = """
- command:
    argv:
      - "{{ ansible_python_interpreter }}"
      - -c
      - |
        import pathlib, sys
        sys.path.append("{{ lookup('env', 'ANSIBLE_COLLECTIONS_PATH') }}")
        from tests.scripted import living
        folder = pathlib.Path("{{ lookup('env', 'KEELSON_SCRIPT') }}")
        shop = living.load(folder, "{{ victim }}")
        {{ mischief }}
        living.save(folder, shop)
"""


def plan_in(folder):
    return json.loads((folder / "plan.json").read_text())


def checked(fleet, playbook="site", *arguments, **variables):
    run = fleet.run(playbook, "--check", *arguments, k3s_plan_path="plan.json", **variables)
    assert not run.failed, run.output
    return plan_in(fleet.folder)


def refusal(run):
    assert (run.failed, {function for _, function in run.calls} - LOOKS) == (True, set()), run.output
    return flat(run.output)


def test_a_new_cluster_is_built_by_the_plan_that_was_checked_and_by_no_other(tmp_path):
    fleet = Fleet(tmp_path, [Shop("a", 1, 1)], k3s_token="hunter2")
    check = fleet.run("site", "--check", "-e", "k3s_plan_path=plan.json,out/plan.MD")
    plan, page = plan_in(tmp_path), tmp_path / "out/plan.MD"
    assert (plan["format"], plan["changes"], plan["files"][0]["hosts"]) == (1, True, ["a1-a", "s1-a"]), check.output
    assert artifacts(check)["k3s_plan"]["digest"] == plan["digest"]
    assert (plan["digest"] in page.read_text(), stat.S_IMODE(page.stat().st_mode)) == (True, 0o644)
    assert "not the plan that was approved" in refusal(fleet.run("site", k3s_plan_expect=plan["digest"], k3s_token="x"))
    run = fleet.run("site", k3s_plan_expect=f" {plan['digest'].upper()}\n")
    assert (run.failed, run.hosts_of("service.start")) == (False, ["s1-a", "a1-a"]), run.output


def test_an_empty_value_does_not_switch_the_guard_off(tmp_path):
    fleet = Fleet(tmp_path, [Shop("a").run()], **DEBUG)
    assert "k3s_plan_expect is empty" in refusal(fleet.run("site", "-e", "k3s_plan_expect="))


@pytest.mark.long
@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"k3s_plan_expect": None}, "is empty"),
        ({"k3s_plan_expect": []}, "is not a plan's digest"),
        ({"k3s_plan_expect": False}, "is not a plan's digest"),
        ({"k3s_plan_expect": 12345}, "is not a plan's digest"),
        ({"k3s_plan_expect": "{{ undefined }}"}, "cannot be evaluated"),
        ({"k3s_plan_expect": WRONG, "k3s_config": {}}, "nothing to do now"),
        ({"k3s_plan_path": "plan.txt"}, "ends in .json or .md"),
        ({"k3s_plan_path": "hosts.yml/plan.md"}, "Could not write"),
    ],
    ids=str,
)
def test_a_bad_value_changes_nothing(tmp_path, variables, said):
    assert said in refusal(Fleet(tmp_path, [Shop("a").run()], **DEBUG).run("site", **variables))


@pytest.mark.long
def test_a_plan_that_is_refused_replaces_the_earlier_file(tmp_path):
    fleet = Fleet(tmp_path, [Shop("a").run()])
    assert not checked(fleet, k3s_plan_expect=" Any")["changes"]
    refusal(fleet.run("site", "--check", k3s_plan_path="plan.json", k3s_config={"debgu": True}))
    assert (plan_in(tmp_path)["digest"], "debgu" in plan_in(tmp_path)["problems"][0]["message"]) == (None, True)


@pytest.mark.long
def test_the_files_of_a_release_count(tmp_path):
    fleet = Fleet(tmp_path, [Shop("a").run()], k3s_version=NEWEST, k3s_upgrade_stepwise=True)
    approved = checked(fleet)["digest"]
    folder, other = tmp_path / "releases" / NEWEST, f"{NEWEST} built again".encode()
    (folder / "k3s").write_bytes(other)
    (folder / "sha256sum-amd64.txt").write_text(f"{hashlib.sha256(other).hexdigest()}  k3s\n")
    assert "not the plan" in refusal(fleet.run("site", k3s_plan_expect=approved))


@pytest.mark.long
@pytest.mark.parametrize(
    ("playbook", "variables", "action"),
    [
        ("reboot", REMOTE, "reboot"),
        ("stop", {}, "stop"),
        ("remove_node", {"k3s_remove": "a1"}, "uninstall.uninstall"),
        ("reset", {"k3s_reset_confirm": True}, "uninstall"),
        ("rotate_token", {}, "rotate_token"),
        ("rotate_encryption_keys", {}, "rotate_keys"),
        ("restore", {"k3s_restore_confirm": True, "k3s_restore_over_other_cluster": True}, "restore"),
    ],
)
def test_each_playbook_has_the_same_digest_in_a_real_run_and_refuses_another(tmp_path, playbook, variables, action):
    world = converged(1, 2).set(**variables, k3s_plan_path="plan.json", k3s_airgap_images=False)
    world.set(k3s_airgap_dir=releases(tmp_path, VERSION))
    world.set(k3s_restore_from=str(pack(tmp_path / "bundle", write_sqlite(tmp_path / "state.db"))))
    check = play(world, tmp_path, playbook, "--check")
    plan = plan_in(tmp_path)
    assert (plan["operation"], action in [each["action"] for each in plan["steps"]]) == (playbook, True), check.output
    world.agents.reverse()
    assert f"its digest is {plan['digest']}" in refusal(play(world.set(k3s_plan_expect=WRONG), tmp_path, playbook))


@pytest.mark.long
def test_what_only_a_real_run_can_plan_cannot_be_approved(tmp_path):
    world = converged(1, 1, k3s_plan_expect=WRONG, k3s_restore_confirm=True, k3s_restore_from="bundle")
    world["s1"]["backups"]["restore"] = {"backup": "abc", "stage": "serving", "source": "s1:/bundle"}
    assert "cannot be approved" in refusal(play(world, tmp_path, "restore"))
    world = converged(3, k3s_plan_expect=WRONG, k3s_recover_confirm=True).stop("s1")
    world["s1"]["backups"]["restore"] = {"stage": "clearing", "source": f"s1:/x/{preflight.RECOVERY_BUNDLE}"}
    assert "cannot be approved" in refusal(play(world, tmp_path, "recover"))


@pytest.mark.long
def test_a_playbook_that_changes_no_cluster_says_that_it_has_no_plan(tmp_path):
    run = Fleet(tmp_path, [Shop("a").run()]).run("status", k3s_plan_expect=WRONG)
    assert (run.failed, "do not count for this playbook" in flat(run.output)) == (False, True), run.output


@pytest.mark.long
def test_a_playbook_of_several_plans_has_a_digest_for_each(tmp_path):
    fleet = Fleet(tmp_path, [Shop("a", 1, 1).run()], **DEBUG)
    plays = [
        {"hosts": role, "gather_facts": False, "roles": [f"keelson.k3s.k3s_{role}"]} for role in ("server", "agent")
    ]
    both = checked(fleet, plays)["digest"]
    half = fleet.run(plays, "--check", k3s_plan_expect=both.partition(",")[0])
    assert (half.failed, half.output.count(", as approved")) == (True, 1), half.output
    assert fleet.run(plays, k3s_plan_expect=both).hosts_of("service.start") == ["s1-a", "a1-a"]


@pytest.mark.long
def test_the_add_ons_count_and_are_not_set_up_without_a_plan(tmp_path):
    rancher = {"rancher_enabled": True, "rancher_import_url": "https://127.0.0.1:1", "rancher_import_name": "a"}
    fleet = Fleet(tmp_path, [Shop("a").run()], **rancher, rancher_import_token="token-abcde:hunter2")
    plan = checked(fleet)
    assert (plan["add_ons"], "hunter2" in json.dumps(plan)) == ([{"cluster": "a", "role": "rancher"}], False)
    fleet.variables["k3s_plan_expect"] = plan["digest"]
    assert "not the plan" in refusal(fleet.run("site", rancher_import_token="token-abcde:hunter3"))
    assert "no plan of this play has the add-ons" in refusal(fleet.run("site", "--tags=rancher"))
    assert fleet.run("site").hosts_of("admin.credentials") == ["s1-a"]


@pytest.mark.long
def test_one_digest_serves_a_fleet_in_any_order_and_a_cluster_that_changes_meanwhile_is_left(tmp_path):
    (tmp_path / "meddle.yml").write_text(MEDDLE)
    shops = [Shop("a").run().set(k3s_before_node="meddle.yml"), Shop("b").run(), Shop("c").run()]
    meddling = {"victim": "b", "mischief": "shop['s1-b']['sources']['text'] += 'v: 2'"}
    fleet = Fleet(tmp_path, shops[::-1], **DEBUG, **meddling, k3s_cluster_batch=1, k3s_max_failed_clusters=1)
    plan = checked(fleet)
    assert [each["hosts"] for each in plan["diffs"]] == [["s1-a", "s1-b", "s1-c"]]
    fleet.shops = dict(sorted(fleet.shops.items()))
    assert "not the plan" in refusal(fleet.run("site", k3s_plan_expect=plan["digest"], k3s_cluster_batch=3))
    run = fleet.run("site", k3s_plan_expect=plan["digest"])
    assert (results(run), clusters_of(run, "service.start")) == (
        {"a": "changed", "b": "failed", "c": "changed"},
        ["a", "c"],
    ), run.output
    assert "was not approved" in run.output


@pytest.mark.long
@pytest.mark.parametrize("others", [0, 1])
def test_one_digest_serves_all_stops_of_an_upgrade(tmp_path, others):
    (tmp_path / "hook.yml").write_text("- debug:\n")
    shops = [Shop("a", 3, 1).run().add("a2-a"), *[Shop("b").run().set(k3s_version=NEWER)] * others]
    shops[0]["a2-a"]["network"]["hostname"] = "a2"
    fleet = Fleet(tmp_path, shops, **DEBUG, k3s_version=NEWEST, k3s_drain=True, k3s_after_node="hook.yml")
    fleet.variables |= {"k3s_cluster_batch": 2, "k3s_upgrade_stepwise": True}
    plan = checked(fleet)
    assert [each["versions"]["s1-a"] for each in plan["stops"]] == [NEWER, NEWEST]
    run = fleet.run("site", k3s_plan_expect=plan["digest"])
    assert (run.failed, fleet["a"].versions()) == (False, {NEWEST}), run.output


@pytest.mark.long
def test_an_upgrade_ends_before_a_stop_that_would_do_more(tmp_path):
    (tmp_path / "meddle.yml").write_text(MEDDLE)
    shop = Shop("a", 1, 1).run().set(k3s_before_node="meddle.yml", victim="a")
    fleet = Fleet(tmp_path, [shop], k3s_version=NEWEST, k3s_upgrade_stepwise=True)
    shop.set(mischief="(folder / 'meddle.yml').write_text('- debug:')")
    run = fleet.run("site", k3s_plan_expect=checked(fleet)["digest"])
    assert (run.failed, fleet["a"].versions()) == (True, {VERSION, NEWER}), run.output
    assert "not approved: run the tasks of k3s_before_node" in flat(run.output)


@pytest.mark.long
def test_the_manuals_pipeline_runs_as_written(tmp_path):
    jobs = yaml.safe_load(re.search(r"(?s)```yaml\n(.*?)```", (CHECKOUT / "docs/review.md").read_text())[1])
    Fleet(tmp_path, [Shop("a").run()], **DEBUG).run("status")
    (tmp_path / "hosts.yml").rename(tmp_path / "inventory.yml")
    (tmp_path / "site.yml").write_text(f"- import_playbook: {CHECKOUT}/site.yml")
    environment = {**os.environ, "PATH": f"{TOOLS}:{os.environ['PATH']}", "PYTHONPATH": str(CHECKOUT)}
    environment |= {"KEELSON_SCRIPT": str(tmp_path), "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections")}
    environment["ANSIBLE_VARS_PLUGINS"] = str(CHECKOUT / "tests/scripted/vars_plugins")
    for job in jobs.values():
        script = "\n".join(job["script"])
        done = subprocess.run(
            ["sh", "-ec", script], cwd=tmp_path, env=environment, input="", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
    assert (", as approved" in done.stdout, "s1-a service.start" in (tmp_path / "calls").read_text()) == (True, True)
