"""k3s_server_config through a real ansible-playbook."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.action.k3s_server_config import ActionModule
from ansible_collections.keelson.k3s.plugins.modules import k3s_server_config
from ansible_collections.keelson.k3s.plugins.plugin_utils.config.problems import WAIVABLE

ROOT = Path(__file__).parents[3]
CONFIG = {"token": "{{ secret }}", "tls_san": "a.example.org, b.example.org", "write-kubeconfig-mode": 0o640}
DOCUMENTED = yaml.safe_load(k3s_server_config.DOCUMENTATION)["options"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One play with a task for each behaviour; gives the folder, the results by task, and the -vvv --diff output."""
    folder = tmp_path_factory.mktemp("module")
    for name, text in {"kept": "debug: yes # mine\n", "broken": "tokn: 'hunter1", "refused": "v: 1\n"}.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o644)
    (folder / "refused.d").mkdir()
    (folder / "refused.d/a.yaml").write_text("token: hunter4")
    steps = {
        "checked": {"path": "checked", "config": CONFIG},
        "created": {"path": "new/config.yaml", "config": CONFIG},
        "again": {"path": "new/config.yaml", "config": CONFIG},
        "rotated": {"path": "new/config.yaml", "config": {**CONFIG, "token": "{{ secret }}3"}},
        "mode_only": {"path": "kept", "config": "debug: true", "k3s_version": None, "hostname": None},
        "broken": {
            "path": "broken",
            "config": {"server": "https://a:6443", "token": "{{ secret }}", "node-ip": "203.0.113.9"},
            "role": "agent",
        },
        "refused": {"path": "refused", "config": {**CONFIG, "agent-tokn": "{{ secret }}", "cluster-cidr": "x"}},
        "bad_waiver": {"path": "absent", "config": {}, "waive": "sans"},
    }
    common = {"k3s_version": "v1.31", "hostname": "Node1", "addresses": ["198.18.0.11"]}
    tasks = [
        {
            "keelson.k3s.k3s_server_config": {
                key: value
                for key, value in {**common, **args, "path": str(folder / args["path"])}.items()
                if value is not None
            },
            "register": name,
            "check_mode": name == "checked",
            "ignore_errors": True,
        }
        for name, args in steps.items()
    ]
    results = "{{ {" + ", ".join(f"'{name}': {name}" for name in steps) + "} | to_json }}"
    tasks.append({"ansible.builtin.copy": {"content": results, "dest": str(folder / "results.json")}, "diff": False})
    (folder / "play.yml").write_text(yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    (folder / "secret.json").write_text(json.dumps({"secret": "hunter2", "ansible_python_interpreter": sys.executable}))
    done = subprocess.run(
        [
            Path(sys.executable).with_name("ansible-playbook"),
            "-vvv",
            "-D",
            "-inode,",
            "-clocal",
            "-e@secret.json",
            "play.yml",
        ],
        cwd=folder,
        env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections"), "ANSIBLE_PIPELINING": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return folder, json.loads((folder / "results.json").read_text()), done.stdout + done.stderr


def test_check_mode_reports_and_writes_nothing(run):
    folder, results, _ = run
    assert results["checked"]["changed"]
    assert results["checked"]["diff"]["after"] == results["created"]["diff"]["after"]
    assert not (folder / "checked").exists()


def test_writes_the_clean_form_privately_and_once(run):
    folder, results, _ = run
    path = folder / "new/config.yaml"
    expected = {"token": "hunter23", "tls-san": ["a.example.org", "b.example.org"], "write-kubeconfig-mode": "0640"}
    assert (yaml.safe_load(path.read_text()), path.stat().st_mode & 0o777) == (expected, 0o600)
    assert [results[name]["changed_keys"] for name in ("created", "again", "rotated")] == [
        sorted(expected),
        [],
        ["token"],
    ]
    assert [results[name]["changed"] for name in ("created", "again", "rotated")] == [True, False, True]
    assert {"node1", "198.18.0.11", "b.example.org"} <= set(results["again"]["effective"]["sans"])


def test_a_file_with_the_same_meaning_is_only_made_private(run):
    folder, results, _ = run
    assert (results["mode_only"]["changed"], results["mode_only"]["changed_keys"]) == (True, [])
    assert ((folder / "kept").read_text(), (folder / "kept").stat().st_mode & 0o777) == ("debug: yes # mine\n", 0o600)


def test_a_refusal_lists_every_problem_and_keeps_the_file(run):
    folder, results, _ = run
    problems = results["refused"]["problems"]
    assert [problem["check"] for problem in problems] == ["unknown-key", "override", "range"]
    assert all(problem["message"] in results["refused"]["msg"] for problem in problems)
    assert (folder / "refused").read_text() == "v: 1\n"
    assert "'sans'" in results["bad_waiver"]["msg"]


def test_warnings_are_shown(run):
    assert "node-ip has 203.0.113.9" in run[2]


def test_no_secret_is_shown_or_returned(run):
    _, results, output = run
    assert '+token: "*** (changed)"' in output
    assert "Not valid YAML" in output
    assert "hunter" not in output + json.dumps(results)


def test_the_documentation_matches(run):
    for name, spec in ActionModule.ARGUMENT_SPEC.items():
        assert {key: value for key, value in DOCUMENTED[name].items() if key != "description"} == spec
    assert DOCUMENTED.keys() == ActionModule.ARGUMENT_SPEC.keys()
    returned = yaml.safe_load(k3s_server_config.RETURN)["effective"]["contains"]
    assert returned.keys() == run[1]["created"]["effective"].keys()
    manual = (ROOT / "docs/configuration.md").read_text()
    assert [name for name in WAIVABLE if f"| `{name}` |" not in manual] == []
