"""What a plan's digest depends on, and what it does not."""

import hashlib
import json
from types import SimpleNamespace

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.calls import Call
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.plan import Plan
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.steps import Step
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup.bringing import Transfer
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.restore import proposing
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import hooks
from ansible_collections.keelson.k3s.plugins.plugin_utils.review import digest, document, markdown
from ansible_collections.keelson.k3s.plugins.plugin_utils.review.proposal import Proposal
from ansible_collections.keelson.k3s.plugins.plugin_utils.run import task_files
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.store import Stored

from tests.unit.features.conftest import Site
from tests.unit.plan.world import World, converged

SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: hunter2-of-the-db}\n"
CHART = {"name": "shop", "repo": "https://charts.example.org", "version": "1.4.2"}
VARIABLES = {
    "k3s_manifests": ["db.yaml"],
    "k3s_helm_charts": [{**CHART, "values": {"replicas": 2, "password": "hunter2-of-the-chart"}}],
    "k3s_registries": {"configs": {"registry.example.org": {"auth": {"username": "u", "password": "hunter2-pulls"}}}},
    "k3s_server_config": {"etcd-s3-secret-key": "hunter2-of-s3"},
    "k3s_service_environment": {"API_KEY": "hunter2-of-the-service"},
    "k3s_labels": {"zone": "a"},
    "k3s_vip": "192.0.2.100",
    "k3s_hardening": True,
    "k3s_before_node": "hook.yml",
}
FILES = {
    "db.yaml": SECRET,
    "hook.yml": "- include_tasks: inner.yml\n- include_role: {name: balancer}\n",
    "inner.yml": "- script: leave.sh --now\n- template: {src: note.j2, dest: /tmp/note}\n",
    "files/leave.sh": "true",
    "templates/note.j2": "away",
    "roles/balancer/tasks/main.yml": "- debug:\n",
    "roles/balancer/defaults/main.yml": "port: 80\n",
}


def checkout(folder):
    for name, content in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def proposed(world, folder=""):
    plan, folders = world.plan(search_path=[str(folder)]), [str(folder)]
    hooks.attach(plan, folders)
    assert plan.findings.problems == []
    proposal = Proposal(lambda path: task_files.checksum(path, str(folder), folders))
    proposal.add_plan(plan)
    return proposal


@pytest.fixture(params=["new", "running"])
def world(request, tmp_path, monkeypatch):
    made = Site(tmp_path / "nodes", monkeypatch, 3, 2)
    return (made.run() if request.param == "running" else made).set(**VARIABLES)


def test_it_is_the_same_in_another_folder_and_order_though_the_tokens_are_new(world, tmp_path):
    first = proposed(world, checkout(tmp_path / "job_1"))
    world.servers.reverse()
    world.agents.reverse()
    second = proposed(world, checkout(tmp_path / "job_2"))
    assert first.generated != second.generated
    assert first.fingerprint == second.fingerprint != ""


def test_each_secret_counts_and_none_is_written(world, tmp_path):
    first, written = proposed(world, checkout(tmp_path)), json.dumps(VARIABLES)
    plan = document.whole([document.part("site", "a1", [document.Entry("k3s", first)])])
    for shown in (json.dumps(plan), markdown.render(plan)):
        assert [
            each for each in ("hunter2", world["s1"]["identity"]["token"][-64:] or "hunter2") if each in shown
        ] == []
        assert [each for each in (*first.generated, *first.permits, first.fingerprint) if each in shown] == []
    for secret in ("of-the-chart", "pulls", "of-s3", "of-the-service"):
        world.set(**json.loads(written.replace(secret, "other")))
        assert proposed(world, tmp_path).fingerprint != first.fingerprint, secret


@pytest.mark.parametrize("name", FILES)
def test_each_file_counts(tmp_path, monkeypatch, name):
    world = Site(tmp_path / "nodes", monkeypatch).run()
    world.set(k3s_manifests=["db.yaml"], k3s_before_node="hook.yml", k3s_config={"debug": True})
    before = proposed(world, checkout(tmp_path)).fingerprint
    (tmp_path / name).write_text(FILES[name].replace("hunter2", "hunter3") + "\n# more\n" * (name != "db.yaml"))
    assert proposed(world, tmp_path).fingerprint != before


@pytest.mark.parametrize(
    "change",
    [
        {"k3s_version": "v1.32.12+k3s1"},
        {"k3s_drain": False},
        {"k3s_roll_pause": 30},
        {"k3s_drain_options": {"grace_period": 1}},
        {"k3s_agent_config": {"debug": True}},
    ],
    ids=str,
)
def test_another_way_to_upgrade_counts(change):
    world = converged(1, 2).set(k3s_version="v1.32.13+k3s1")
    assert proposed(world).fingerprint != proposed(world.set(**change)).fingerprint


def test_a_given_token_counts_and_so_does_the_cluster():
    assert len({proposed(World(k3s_token=token)).fingerprint for token in ("one", "other", "")}) == 3
    assert len({proposed(converged().set(k3s_labels={"zone": "a"})).fingerprint for _ in "12"}) == 2


def test_a_compaction_is_the_same_in_another_run_and_at_another_size():
    def fingerprint(run, size, member="s1"):
        calls = [
            Call("compaction.defragment", {"run": run}, ""),
            Call("compaction.rewrite", {"unless_below": size}, ""),
        ]
        plan, proposal = Plan(*World().observe()), Proposal(str)
        plan.assigned = {run: [Step("after", "", each, on=member) for each in calls]}
        proposal.add_plan(plan)
        return proposal.fingerprint

    assert fingerprint("one", 1) == fingerprint("other", 2) != fingerprint("one", 1, "s2")


def test_a_guess_costs_a_slow_hash_and_nothing_to_do_costs_none(monkeypatch):
    costs = []
    monkeypatch.setattr(hashlib, "scrypt", lambda quick, n, r, **_: costs.append(128 * n * r) or quick[::-1])
    assert proposed(converged()).fingerprint == ""
    assert (digest.of("site", []) != digest.of("reboot", []), costs) == (True, [])
    assert (digest.of("site", ["work"]) != digest.of("site", []), costs) == (True, [128 << 20])


def test_yaml_never_takes_a_digest_for_a_number(monkeypatch):
    monkeypatch.setattr(hashlib, "scrypt", lambda *_, **__: b"\x11" * 32)
    found = digest.of("site", ["work"])
    assert digest.read(yaml.safe_load(found)) == [found]


ONE, OTHER = "a" + "0123456789abcdef0123456789abcde", "a" + "1" * 31


@pytest.mark.parametrize(
    ("pasted", "meant"),
    [
        (f"\ufeff {ONE.upper()}\r\n", [ONE]),
        (f'"{ONE[:16]} {ONE[16:]}"', [ONE]),
        (f"`{ONE}`", [ONE]),
        (f"{ONE}, {OTHER}", [ONE, OTHER]),
        ([ONE, OTHER], [ONE, OTHER]),
        *((each, []) for each in ("", None, "null", False, int("1" * 32), ONE[:-1], ONE + "0", f"{ONE},null")),
    ],
)
def test_a_digest_is_read_as_people_paste_it(pasted, meant):
    assert digest.read(pasted) == meant


def test_a_restore_of_volumes_is_refused_with_another_snapshot():
    cluster, _ = converged().observe()

    class Given(dict):
        shared = SimpleNamespace(name="k3s")

    def settled(snapshot, expect):
        given = Given(k3s_plan_path=None, k3s_plan_expect=expect)
        action = SimpleNamespace(variables=given, task_vars={}, check_mode=False, is_unattended=True)
        Stored("reviewed").clear()
        transfers = [Transfer("shop/db", "pvc-1", "s1", "s1", "/data", snapshot)]
        return proposing.settle_volumes(action, cluster, "backups", transfers)["ansible_stats"]["data"]["k3s_plan"]

    with pytest.raises(KeelsonError, match="not the plan that was approved"):
        settled("later", settled("earlier", "any")["digest"])
