"""What is said of a host on which no module can run."""

import pytest
from ansible.errors import AnsibleConnectionFailure
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.site import plan as site
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.action import connection_trouble, python_trouble

from tests.unit.plan.world import World


@pytest.mark.parametrize(
    "raw",
    [
        {"msg": "MODULE FAILURE", "module_stderr": "SyntaxError: future feature annotations is not defined\n"},
        {"msg": "ansible-core requires a minimum of Python version 3.8. Current version: 3.7.3"},
        {"msg": "MODULE FAILURE", "module_stdout": "TypeError: 'type' object is not subscriptable\r\n"},
    ],
)
def test_an_old_python_is_named(raw):
    assert "Install 3.9 or later, and name it in ansible_python_interpreter" in python_trouble("s1", raw)


def test_another_failure_is_quoted():
    raw = {"msg": "MODULE FAILURE", "module_stderr": "No space left on device\n"}
    assert python_trouble("s1", raw) == "Could not run Python on s1: MODULE FAILURE No space left on device"


def test_a_prompt_that_never_came_points_to_the_other_sudo():
    timeout = "Timeout (12s) waiting for privilege escalation prompt: \r\n[sudo: authenticate] Password: "
    assert "ansible_become_exe: sudo.ws" in connection_trouble(AnsibleConnectionFailure(timeout))
    assert connection_trouble(AnsibleConnectionFailure("debug1: x\nNo route")) == "Unreachable: No route"


@pytest.mark.parametrize(
    ("said", "cure", "answers"),
    [
        ("ops@192.0.2.1: Permission denied (publickey,password).", "Check ansible_user", True),
        ("WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!\r\nHost key verification failed.", "ssh-keygen -R", True),
        ("Missing sudo password", "--ask-become-pass", True),
        ("ssh: Could not resolve hostname s1: Name or service not known", "ansible_host", False),
        ("ssh: connect to host 192.0.2.1 port 22: Connection refused", "ansible_port", False),
        ("ssh: connect to host 192.0.2.1 port 22: Permission denied", "port 22: Permission denied", False),
    ],
)
def test_a_host_that_cannot_be_used_is_named_with_its_reason_and_the_cure(said, cure, answers):
    world = World(1)
    (node,) = nodes = world.switch_off("s1").nodes()
    node.unreachable = connection_trouble(AnsibleConnectionFailure(said))
    (problem,) = site.make_plan(nodes, world.request(), world).findings.problems
    assert (said.splitlines()[-1].rstrip(".") in problem, cure in problem) == (True, True)
    assert ("Bring it back" in problem) != answers
