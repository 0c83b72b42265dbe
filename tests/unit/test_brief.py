"""What the operator sees under the callback `brief`, and under one that writes JSON. The nodes are scripted."""

import json
import re

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.access import terminal
from ansible_collections.keelson.k3s.plugins.plugin_utils.brief import origin
from ansible_collections.keelson.k3s.plugins.plugin_utils.brief.story import Story, Task

from tests.lab.base import CHECKOUT, TOOLS
from tests.packaging import runner, tools
from tests.scripted import play, run, without_reminders
from tests.scripted.fleet import NEWER, Fleet
from tests.scripted.living import Shop, releases
from tests.unit.backup.conftest import pack, write_sqlite
from tests.unit.plan.world import VERSION, converged

BRIEF = "keelson.k3s.brief"
NOISE = r"(?m)^(TASK \[keelson|PLAY |ok: |skipping: |included: |fatal: |\[ERROR\])"
PLAYBOOKS = sorted(path.stem for path in CHECKOUT.glob("playbooks/[!_]*.yml"))


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setenv("ANSIBLE_STDOUT_CALLBACK", BRIEF)
    monkeypatch.setenv("ANSIBLE_SHOW_CUSTOM_STATS", "false")
    monkeypatch.setenv("PYTHONWARNINGS", "ignore")


@pytest.fixture(params=[None, *(pytest.param(each, marks=pytest.mark.long) for each in (tools.OLDEST, tools.NEWEST))])
def programs(request):
    return tools.ansible_core(request.param) if request.param else TOOLS


def use_callback(folder, monkeypatch, name, source):
    (folder / "callbacks").mkdir()
    (folder / f"callbacks/{name}.py").write_text(source)
    monkeypatch.setenv("ANSIBLE_CALLBACK_PLUGINS", str(folder / "callbacks"))
    monkeypatch.setenv("ANSIBLE_STDOUT_CALLBACK", name)


def progress(done):
    print(done.output)
    found = re.findall(r"(?m)^(\S+: .*) (?:in|after) [\d min]+ s \((\d+ of \d+)\)$", done.output)
    return [" ".join(each) for each in found]


def test_a_run_with_nothing_to_do_fits_in_15_lines(tmp_path, programs):
    done = play(converged(3, 11), tmp_path, "site", "--forks=20", tools=programs)
    assert re.sub(r" +", " ", without_reminders(done.output)).lstrip().splitlines()[:-1] == [
        "NODE ROLE VERSION DONE",
        f"3 nodes server {VERSION} nothing to do",
        f"11 nodes agent {VERSION} nothing to do",
        "",
    ]
    assert re.search(r"^Finished in .* s: changed=0 failed=0\n\Z", done.output, re.M)


def test_a_roll_shows_each_node_the_hooks_the_diffs_and_its_failure_once(tmp_path, programs):
    (tmp_path / "hook.yml").write_text("- name: Tell the balancer\n  debug: {msg: 'back: {{ inventory_hostname }}'}\n")
    world = converged(1, 2).set(k3s_config={"debug": True}, k3s_agent_batch=1, k3s_after_node="hook.yml")
    replies = {"a1": {"service.start": "No space left on device.\nFrom its log: write error"}}
    done = play(world, tmp_path, "site", "--diff", replies=replies, tools=programs)
    assert (done.failed, progress(done)) == (True, ["s1: restarted 1 of 3", "a1: FAILED 2 of 3"]), done.output
    in_order = ["BATCH  PLAN", "s1: Write config.yaml\n--- before", "+debug: true", "Tell the balancer] **", "back: s1"]
    in_order += ["s1: restarted in", "a1: No space left", "write error", "VERSION       DONE", "FAILED after"]
    assert re.search(".*".join(map(re.escape, in_order)) + r"[^\n]*failed=1\n\Z", done.output, re.S), done.output
    assert (done.output.count("write error"), done.output.count("TASK ["), done.output.count("PLAY")) == (1, 1, 0)


def test_a_restore_shows_one_plan_and_counts_all_its_nodes(tmp_path):
    bundle = pack(tmp_path / "bundle.tar.gz", write_sqlite(tmp_path / "state.db"))
    world = converged(1, 1).set(k3s_config={"debug": True}, k3s_airgap_dir=releases(tmp_path, VERSION))
    world.set(k3s_restore_from=str(bundle), k3s_restore_confirm=True, k3s_restore_over_other_cluster=True)
    replies = {"restore.admit": {"removed": [], "absent": []}, "restore.finish": {"aside": []}}
    replies |= {"binary.missing_files": {"names": []}}
    done = play(world.set(k3s_airgap_images=False), tmp_path, "restore", replies=dict.fromkeys(world.hosts, replies))
    assert (done.failed, done.output.count("BATCH  PLAN"), re.findall(NOISE, done.output)) == (False, 1, [])
    assert progress(done) == ["s1: restored from the backup 1 of 2", "a1: restarted 2 of 2"]


def test_other_plays_are_shown_as_by_the_default_callback(tmp_path, monkeypatch, programs):
    tasks = [
        {"debug": {"msg": "{{ item }}"}, "loop": [1, 2], "when": "item > 1", "changed_when": True, "notify": "Note"},
        {"fail": {"msg": "{{ item }}"}, "loop": ["passed over"], "ignore_errors": True},
        {"include_tasks": "more.yml"},
    ]
    (tmp_path / "more.yml").write_text("- meta: flush_handlers\n- fail: {msg: the end}\n")
    (tmp_path / "hosts.yml").write_text("all: {hosts: {one: {ansible_connection: local}}}")
    plays = [{"hosts": "all", "gather_facts": False, "tasks": tasks, "handlers": [{"name": "Note", "debug": {}}]}]
    ours = run(tmp_path, plays, tools=programs).output
    monkeypatch.setenv("ANSIBLE_STDOUT_CALLBACK", "default")
    assert "the end" in ours and ours == run(tmp_path, plays, tools=programs).output


def test_every_playbook_is_known_as_ours():
    folder = CHECKOUT / "playbooks"
    files = [*folder.glob("*.yml"), *folder.glob("tasks/*.yml")]
    assert {origin._is_our_playbook(str(path)) for path in files} == {True}
    assert not any(origin._is_our_playbook(f"{folder}/{name}.yml") for name in ("mine", "fleet", "tasks/site"))


class Told:
    """A story with a clock of the test's."""

    def __init__(self, monkeypatch):
        self.now, self.shown_at = 0, 0
        monkeypatch.setattr(terminal, "last_shown", lambda: self.shown_at)
        monkeypatch.setattr(terminal, "shown", str)
        self.story = Story(25, lambda: self.now)

    def at(self, now):
        self.now = now
        return [line.text for line in self.story.tick()]


def test_a_silence_is_broken_but_not_a_prompt_or_another_play(monkeypatch):
    told = Told(monkeypatch)
    told.story.begin(Task("Reboot", "reboot"))
    told.story.start("a1")
    assert (told.at(24), told.at(25), told.at(49)) == ([], ["Reboot: 25 s so far on a1"], [])
    told.shown_at = 120  # by a task
    assert (told.at(144), told.at(145)) == ([], ["Reboot: 2 min 25 s so far on a1"])
    for task in (Task("Ask", "pause", asks=True), None):
        told.story.begin(task)
        assert told.at(told.now + 100) == []


def test_hosts_share_a_failure_and_a_later_one_shows_only_what_it_adds(monkeypatch):
    story = Told(monkeypatch).story

    def failures(action, **messages):
        story.begin(Task("Task", action))
        for host, message in messages.items():
            story.fail(host, message, False, {})
        return [line.text for line in story.begin(None)]

    assert failures("_stage", a1="No room.", a2="No room.") == ["a1, a2: No room."]
    assert failures("_stage", a3="No room.") == ["a3: Failed as above."]
    assert failures("fail", a1="No room.", a2="shop: a2: No room.") == []
    assert failures("fail", a1="a1: No room. Run it again.") == ["a1: Failed as above. Run it again."]


@pytest.mark.long
def test_a_long_call_is_named_while_it_lasts(tmp_path, monkeypatch, programs):
    source = "from ansible_collections.keelson.k3s.plugins.callback import brief\n"
    source += (
        "DOCUMENTATION = '{name: eager, extends_documentation_fragment: [default_callback, result_format_callback]}'\n"
    )
    use_callback(
        tmp_path, monkeypatch, "eager", source + "class CallbackModule(brief.CallbackModule): LONGEST_SILENCE = 1"
    )
    shop = Shop("a").run()
    shop.delays["verify.run"] = 4
    done = Fleet(tmp_path, [shop]).run("verify", tools=programs)
    assert len(re.findall(r"(?m)^Verify from a pod on each node: \d+ s so far on s1-a$", done.output)) > 1, done.output


@pytest.mark.long
def test_the_roles_in_a_users_play_are_brief_and_its_tasks_are_not(tmp_path, programs):
    plays = [{"hosts": "server", "gather_facts": False, "roles": ["keelson.k3s.k3s_server"]}]
    plays[0]["tasks"] = [{"name": "Mine", "debug": {}}]
    done = play(converged(1).set(k3s_config={"debug": True}), tmp_path, plays, tools=programs)
    assert re.findall(r"(?m)^(?:PLAY|TASK) \S+", done.output) == ["PLAY [server]", "TASK [Mine]", "PLAY RECAP"], (
        done.output
    )
    assert progress(done) == ["s1: restarted 1 of 1"]


@pytest.mark.long
def test_a_failure_that_the_users_play_ignores_is_still_shown(tmp_path):
    plays = [{"hosts": "server", "gather_facts": False, "ignore_errors": True, "roles": ["keelson.k3s.k3s_server"]}]
    assert "Did you mean tls-san?" in play(converged(1).set(k3s_config={"tls-sans": "a"}), tmp_path, plays).output


@pytest.mark.long
def test_with_v_the_collections_tasks_are_shown_too(tmp_path):
    done = play(converged(1).set(k3s_config={"debug": True}), tmp_path, "site", "-v")
    assert re.search(r"TASK \[.*Write config.yaml\].*\nchanged: \[s1\] =>(.|\n)*PLAY RECAP", done.output), done.output


@pytest.mark.long
def test_a_fleets_nodes_are_counted_together_and_its_idle_clusters_share_a_row(tmp_path):
    fleet = Fleet(tmp_path, [Shop(name, 1, name == "b").run() for name in "abcdefghijklmn"], k3s_cluster_batch=1)
    assert len(without_reminders(fleet.run("site").output).splitlines()) <= 15
    for name in "ab":
        fleet[name].set(k3s_version=NEWER)
    fleet["b"].errors["s1-b", "service.start"] = "No room.\nFrom its log: write error"
    done = fleet.run("site")
    assert progress(done) == [f"s1-a: upgraded to {NEWER} 1 of 3", "s1-b: FAILED 2 of 3"]
    assert (done.output.count("write error"), re.findall(NOISE, done.output)) == (1, [])
    assert re.search(r"(?m)^12 clusters +unchanged", done.output)


@pytest.mark.long
def test_ansible_runner_gets_every_event(tmp_path):
    def events(folder, *settings):
        def start(argv, **options):
            return tools.run([*argv[:2], *settings, *argv[2:]], **options)

        hosts = {"server": {"hosts": {"s1": {"ansible_ssh_executable": "false"}}}}
        job = runner.launch(start, folder, "site.yml", hosts, {})
        found = (each for each in job.events if each["event"].startswith(("playbook", "runner")))
        return sorted((each["event"], each["event_data"].get("task", "")) for each in found), job.output

    usual, whole = events(tmp_path / "usual")
    ours, short = events(tmp_path / "brief", f"ANSIBLE_STDOUT_CALLBACK={BRIEF}")
    assert ("runner_on_failed", "Plan") in ours and ours == usual
    assert ("TASK [" in whole, "TASK [" in short, "No host was changed" in short) == (True, False, True), short


def on_a_cluster(folder, playbook, shop):
    given = {
        "k3s_backup_to": str(folder / "backups"),
        "k3s_restore_from": str(folder / "backups"),
        "k3s_remove": "a1-a",
    }
    given |= dict.fromkeys(["k3s_reset_confirm", "k3s_restore_confirm", "k3s_recover_confirm"], True)
    return Fleet(folder, [shop]).run(playbook, **given)


@pytest.mark.long
@pytest.mark.parametrize("playbook", PLAYBOOKS)
def test_under_a_callback_that_writes_json_no_playbook_adds_to_standard_output(tmp_path, monkeypatch, playbook):
    source = "from ansible.plugins.callback import CallbackBase\nclass CallbackModule(CallbackBase):\n"
    source += "    CALLBACK_TYPE = 'stdout'\n    def v2_playbook_on_stats(self, stats): print('{}')\n"
    use_callback(tmp_path, monkeypatch, "as_json", source)
    monkeypatch.setattr("subprocess.STDOUT", None)
    assert json.loads(on_a_cluster(tmp_path, playbook, Shop("a", 1, 1).run()).output) == {}


@pytest.mark.long
@pytest.mark.parametrize("playbook", [each for each in PLAYBOOKS if each != "airgap"])
def test_every_playbook_gives_the_reason_and_the_cure_for_a_refused_login(tmp_path, playbook):
    shop = Shop("a", 1, 1).run().switch_off("s1-a", "a1-a")
    shop.errors = {(host, "ssh"): "ops@host: Permission denied (publickey)." for host in shop.hosts}
    output = on_a_cluster(tmp_path, playbook, shop).output
    print(output)
    assert "Permission denied (publickey). Check ansible_user" in " ".join(output.split())
    assert (re.findall(NOISE, output), "Bring it back" in output) == ([], False)
