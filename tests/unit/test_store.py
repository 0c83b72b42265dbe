"""The secrets that a killed run leaves on the controller go with the next run."""

import json
import os
import subprocess

from tests.lab.base import CHECKOUT, TOOLS, wait_for
from tests.scenarios.faults import kill_tree

TOKEN = "left-behind-s3cret"


def test_the_next_run_removes_a_killed_runs_folder_and_no_live_ones(tmp_path):
    def start(*more):
        # No connection is made, and the settings are stored all the same.
        survey = {"ansible.builtin.import_role": {"name": "keelson.k3s.k3s_common", "tasks_from": "survey.yml"}}
        nowhere = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_ssh_executable": "false"}
        play = tmp_path / f"{len(more)}.yml"
        play.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [survey, *more]}]))
        hosts = tmp_path / "hosts.json"
        hosts.write_text(json.dumps({"server": {"hosts": {"one": {**nowhere, "k3s_token": TOKEN}}}}))
        env = {**os.environ, "ANSIBLE_LOCAL_TEMP": str(tmp_path / "tmp")}
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.Popen([TOOLS / "ansible-playbook", "-i", hosts, play], cwd=CHECKOUT, env=env, **quiet)

    def holding_the_token():
        return [path for path in tmp_path.glob("tmp/*/keelson/survey/*") if TOKEN.encode() in path.read_bytes()]

    waiting = start({"ansible.builtin.pause": {"seconds": 300}})
    try:
        assert wait_for(holding_the_token, 120, pause=0.5)
        assert start().wait(120) == 0
        assert len(holding_the_token()) == 1
    finally:
        kill_tree(waiting.pid)
        waiting.wait()
    assert len(holding_the_token()) == 1
    assert start().wait(120) == 0
    assert holding_the_token() == []
