"""What is said of a host on which no module can run."""

import pytest
from ansible.errors import AnsibleConnectionFailure
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.action import connection_trouble, python_trouble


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
