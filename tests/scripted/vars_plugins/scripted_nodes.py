"""Answers every call to a node from the files of `Scripted`. Ansible loads it before any task, as a vars plugin."""

# ruff: noqa: E402
import json
import os
import time
from pathlib import Path

from ansible_collections.keelson.k3s.plugins.plugin_utils.run import overhead

# As in a real run, where the first lookup does it. Otherwise the imports below would be compiled each time.
overhead.prepare_main_process()

# isort: split
from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase
from ansible.plugins.vars import BaseVarsPlugin
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.run.action import Action

FOLDER = Path(os.environ["KEELSON_SCRIPT"])
if (FOLDER / "clusters").exists():
    from tests.scripted import living


def reply_of(host, function):
    with (FOLDER / "calls").open("a") as log:
        print(host, function, file=log)
    reply = json.loads((FOLDER / f"{host}.json").read_text()).get(function, {})
    if reply == "unreachable":
        raise AnsibleConnectionFailure("No route to host")
    return reply


def send_call(action, wanted):
    if (FOLDER / "clusters").exists():
        return living.answer(FOLDER, action.host, wanted)
    reply = reply_of(action.host, wanted.function)
    if isinstance(reply, str):
        raise KeelsonError(reply)
    if wanted.function == "survey.survey":
        reply["system"]["clock"] = time.time()
    return reply


def execute_module(action, *arguments, _real=ActionBase._execute_module, **options):
    if action._task.action != "ansible.builtin.setup":
        return _real(action, *arguments, **options)
    host = action._task.delegate_to or options["task_vars"]["inventory_hostname"]
    reply = living.facts(FOLDER, host) if (FOLDER / "clusters").exists() else reply_of(host, "setup")
    return {"failed": True, "msg": reply} if isinstance(reply, str) else {"ansible_facts": reply}


Action.send_call = send_call
ActionBase._execute_module = execute_module


class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader, path, entities, cache=True):
        return {}
