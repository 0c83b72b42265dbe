"""site.yml's own logic: which of its parts run. Its roles are played by ones that say their names."""

import json
import re
import shutil
import subprocess

import pytest

from tests.lab.base import CHECKOUT, TOOLS

ADD_ONS = ["rancher", "mic_identity", "workload_identity"]


@pytest.mark.parametrize(
    ("arguments", "server_failed", "expected"),
    [
        ([], False, ["k3s_common", *ADD_ONS]),
        ([], True, ["k3s_common"]),
        (["--tags=k3s"], False, ["k3s_common"]),
        (["--tags=identity"], False, ADD_ONS[1:]),
        (["--skip-tags=k3s,identity"], False, ADD_ONS[:1]),
    ],
)
def test_the_add_ons_follow_their_tags_and_no_failed_server(tmp_path, arguments, server_failed, expected):
    shutil.copy(CHECKOUT / "playbooks/site.yml", tmp_path)
    for role in ("k3s_common", *ADD_ONS):
        tasks = [{"debug": {"msg": f"ran {role}."}, "run_once": True}]
        if role == "k3s_common":
            tasks.append({"set_fact": {"k3s_common_result": {"server_failed": server_failed}}})
        folder = tmp_path / f"collections/ansible_collections/keelson/k3s/roles/{role}/tasks"
        folder.mkdir(parents=True)
        (folder / "main.yml").write_text(json.dumps(tasks))
    (tmp_path / "hosts").write_text(
        "[server]\ns1\ns2\n[agent]\n[all:vars]\n" + "".join(f"{n}_enabled=yes\n" for n in ADD_ONS)
    )
    argv = [TOOLS / "ansible-playbook", "-i", "hosts", "site.yml", *arguments]
    done = subprocess.run(argv, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    assert re.findall(r"ran (\w+)\.", done.stdout) == expected, done.stdout + done.stderr
