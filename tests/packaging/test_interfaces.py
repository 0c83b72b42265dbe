"""What validate-modules does not look at: the options of actions, and the summaries of playbooks."""

import importlib

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.spelling import near_misses
from ansible_collections.keelson.k3s.plugins.plugin_utils.inventory.table import TABLE
from ansible_collections.keelson.k3s.plugins.plugin_utils.run import stages

from tests.docs.roles import RESULTS
from tests.lab.base import CHECKOUT
from tests.packaging.playbooks import PLAYBOOKS, tasks_of

PLUGINS = "ansible_collections.keelson.k3s.plugins"
# Less those whose module takes the options itself.
ACTIONS = sorted({path.stem for path in CHECKOUT.glob("plugins/action/[!_]*.py")} - {"mic_identity", "rancher_service"})
ASPECTS = {"type": "str", "elements": None, "required": False, "default": None, "choices": None, "aliases": None}


def comparable(options):
    return {
        name: {
            **{aspect: option.get(aspect, default) for aspect, default in ASPECTS.items()},
            "options": comparable(option.get("options") or option.get("suboptions") or {}),
        }
        for name, option in options.items()
    }


@pytest.mark.parametrize("name", ACTIONS)
def test_an_actions_options_are_those_documented(name):
    documented = yaml.safe_load(importlib.import_module(f"{PLUGINS}.modules.{name}").DOCUMENTATION)["options"]
    accepted = importlib.import_module(f"{PLUGINS}.action.{name}").ActionModule.ARGUMENT_SPEC
    assert comparable(accepted) == comparable(documented)


def artifact_of(planner):
    """finish.yml publishes under the name of the operation that planned last, unless its caller gives another."""
    return stages.operation(planner).SPANNING.artifact


def published_by(playbook):
    published, planner = [], None
    for task, variables in tasks_of(playbook):
        planner = task.get("keelson.k3s.workflow._plan", {}).get("planner", planner)
        planner = variables["k3s_common_operation"] if planner == "{{ k3s_common_operation }}" else planner
        if stats := task.get("ansible.builtin.set_stats"):
            # Otherwise Ansible adds up the hosts' values, or AWX makes no artifact of them.
            assert (stats["aggregate"], stats.get("per_host", False)) == (False, False)
            shared = "k3s_common_result.stats" in stats["data"]
            published += [variables.get("k3s_common_stats") or artifact_of(planner)] if shared else stats["data"]
    return published


@pytest.mark.parametrize("playbook", PLAYBOOKS, ids=lambda path: path.stem)
def test_a_playbook_publishes_a_summary_under_its_name(playbook):
    name = f"k3s_{playbook.stem}"
    assert (f"{name}_result" if name in TABLE else name) in published_by(playbook)


@pytest.mark.parametrize("playbook", PLAYBOOKS, ids=lambda path: path.stem)
def test_no_summary_has_the_name_of_a_variable(playbook):
    """AWX hands a job's artifacts to the later jobs of a workflow, as extra variables."""
    assert set(published_by(playbook)) & {*TABLE, *(f"{role}_result" for role in RESULTS)} == set()
    assert near_misses(dict.fromkeys(published_by(playbook), "summary"), []) == {}
