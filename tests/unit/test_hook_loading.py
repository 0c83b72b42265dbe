"""Hooks are loaded in the plan as Ansible will load them in a node's turn."""

import json
import os
import re
import subprocess
import sys

import pytest
from ansible_collections.keelson.k3s.plugins.plugin_utils.model.findings import Findings
from ansible_collections.keelson.k3s.plugins.plugin_utils.planner import hooks

from tests.lab.base import CHECKOUT
from tests.scripted import play
from tests.unit.plan.world import converged

BAD = "- name: Update\n  ansible.builtin.aptt:\n    password: hunter2\n"
FILES = {
    "hooks/bad.yml": BAD,
    "hooks/good.yml": "- ping:\n- include_tasks: good.yml\n  when: again\n",
    "roles/fine/tasks/main.yml": "- own_module:\n- import_tasks: more.yml\n",
    "roles/fine/tasks/more.yml": "- ping:\n",
    "roles/fine/tasks/broken.yaml": BAD,
    "roles/fine/library/own_module.py": "",
}
# Each hook, with whether it is certain to fail and words of the message; or with None if it loads.
CASES = {
    BAD: (True, "'Update'.*couldn't resolve module/action 'ansible.builtin.aptt'"),
    "- no.such.module:": (True, "no.such.module"),
    "- ping:\n  wehn: a": (True, "wehn"),
    "- name: Nothing": (True, "no module/action"),
    "- shell: echo hunter2 {{ a": (True, "unbalanced"),
    "- block: [{ping: }]\n  rescue: [{pnig: }]\n  when: a": (True, "pnig"),
    "- block: [{ping: }]\n  loop: [1]": (True, "loop"),
    "- import_tasks: bad.yml\n  when: a": (True, "bad.yml.*aptt"),
    "- include_tasks: {file: bad.yml}": (True, "bad.yml.*aptt"),
    "- include_tasks: absent.yml": (True, "absent.yml"),
    "- import_role: {name: absent}": (True, "absent"),
    "- include_role: {name: fine, tasks_from: broken}": (True, "broken.yaml.*aptt"),
    "- include_tasks: bad.yml\n  when: a": (False, "aptt"),
    "- block: [{include_role: {name: absent}}]\n  when: a": (False, "absent"),
    "- block: [{ping: }]\n  rescue: [{include_tasks: bad.yml}]": (False, "aptt"),
    "- import_tasks: good.yml\n- include_tasks: hooks/good.yml\n- import_role: {name: fine}": None,
    "- import_tasks: '{{ own }}.yml'\n- include_role: {name: '{{ own }}'}\n- action: '{{ own }}'": None,
    "- local_action: command true\n  with_items: [1]\n- meta: end_host\n- k3s_server_config:": None,
    "- block: [{ping: }]\n  module_defaults: {group/keelson.k3s.kubernetes: {}}": None,
    "- debug:\n    msg: !vault |\n      $ANSIBLE_VAULT;1.1;AES256\n      00\n- debug: {msg: !unsafe '{{'}": None,
    "- include_role: {name: keelson.k3s.node_certs}": None,
    "# nothing yet": None,
}
LOAD = """
import json, sys
from ansible.plugins.loader import init_plugin_loader
init_plugin_loader()
from ansible_collections.keelson.k3s.plugins.plugin_utils.run import task_files
print(json.dumps([task_files.faults(path, sys.argv[1], []) for path in sys.argv[2:]]))
"""


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hooks")
    own = {f"hooks/{number}.yml": text for number, text in enumerate(CASES)}
    for name, text in {**FILES, **own}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    argv = [sys.executable, "-I", "-c", LOAD, folder, *(folder / name for name in own)]
    environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections")}
    done = subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True)
    return dict(zip(CASES, json.loads(done.stdout)))


@pytest.mark.parametrize("text", CASES)
def test_what_ansible_cannot_load_is_found(loaded, text):
    if CASES[text] is None:
        assert loaded[text] == []
        return
    ((message, is_certain),) = loaded[text]
    assert is_certain == CASES[text][0] and re.search(CASES[text][1], message) and "hunter2" not in message, message


@pytest.mark.parametrize(
    ("playbook", "variables"),
    [
        ("reboot", {}),
        pytest.param("site", {"k3s_config": {"debug": True}}, marks=pytest.mark.long),
        pytest.param("remove_node", {"k3s_remove": "a1"}, marks=pytest.mark.long),
        pytest.param("reset", {"k3s_reset_confirm": True, "k3s_before_node": "bad.yml"}, marks=pytest.mark.long),
    ],
)
def test_such_a_hook_is_refused_before_any_node_is_touched(tmp_path, playbook, variables):
    (tmp_path / "bad.yml").write_text(BAD)
    run = play(converged(1, 1).set(k3s_while_drained="bad.yml", **variables), tmp_path, playbook)
    assert run.failed and "No host was changed" in run.output and "unloadable-hook" in run.output, run.output
    assert {name for _, name in run.calls} == {"survey.survey"}


@pytest.mark.long
def test_a_run_that_does_not_need_the_hook_only_warns(tmp_path):
    (tmp_path / "bad.yml").write_text(BAD)
    run = play(converged(1, 0).set(k3s_while_drained="bad.yml"), tmp_path, "site")
    assert not run.failed and "ansible.builtin.aptt" in run.output, run.output


def test_a_tab_in_a_hook_is_named(tmp_path):
    (tmp_path / "tab.yml").write_text("- name: a\n\tping:\n")
    findings = Findings()
    hooks.read(converged(k3s_before_node="tab.yml").nodes(), [str(tmp_path)], findings)
    assert "Line 2 is indented with a tab" in findings.problems[0]
