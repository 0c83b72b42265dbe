"""Two runs with different settings that never meet on a node."""

import json
import subprocess

import pytest

from tests.lab.base import wait_for
from tests.scenarios.driver import CONFIG, Site, flat

pytestmark = pytest.mark.long


def test_a_run_fails_if_another_undid_its_work_on_an_earlier_node(lab_up):
    lab = lab_up("server-1", "agent-1")
    site = Site(lab, ["server-1"], ["agent-1"])
    site.run()
    arrived, go_on, hook = (lab.folder / name for name in ("arrived", "go-on", "hold.yml"))
    hold = f"touch {arrived}; until [ -e {go_on} ]; do sleep 1; done"
    hook.write_text(json.dumps([{"shell": hold, "delegate_to": "localhost", "become": False}]))
    site.host_vars = {"agent-1": {"k3s_before_node": str(hook)}}
    argv = ["ansible-playbook", "--inventory", site.inventory(k3s_config={"kubelet-arg": ["max-pods=101"]}), "site.yml"]
    with lab.popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as first:
        try:
            assert wait_for(arrived.exists, 150)
            site.host_vars = {}
            site.run()
        finally:
            go_on.touch()
        output = first.communicate(timeout=300)[0]
    assert ["max-pods" in host.run(f"cat {CONFIG}").stdout for host in lab.hosts.values()] == [False, True]
    assert first.returncode and "Another run has replaced its kubelet-arg" in flat(output), output
