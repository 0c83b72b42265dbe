"""Runs the real playbooks on the hosts of a `World`, whose replies are scripted. It needs no lab."""

import json
import os
import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from tests.lab.base import CHECKOUT, TOOLS

# So that a plan which needs a release never looks for it beyond this machine.
NO_MIRROR = "http://127.0.0.1:1"


class Run(NamedTuple):
    failed: bool
    output: str
    # Each is a host and a function, in the order in which they were sent.
    calls: list
    seconds: float

    def hosts_of(self, function):
        return [host for host, name in self.calls if name == function]


def without_reminders(output):
    """Drop the lines with which the callback `brief` breaks a silence, since a busy machine adds them anywhere."""
    return re.sub(r"(?m)^.* s so far( on .*)?\n", "", output)


def path_of(playbook):
    return str(CHECKOUT / f"playbooks/{playbook}.yml")


def script_of(survey):
    """The replies of a host with that survey, by function."""
    script = {"survey.survey": survey or "unreachable", "setup": "unreachable"}
    if survey:
        script["setup"] = {"ansible_default_ipv4": {"address": survey["network"]["default_addresses"][0]}}
        read = {"sources": survey["sources"], "network": survey["network"], "virtual_ip": None}
        script["config_file.read"] = {**read, "sources": {**read["sources"], "files": {}}, "version_output": None}
        script["service.start"] = {"since": 0, "crashes": 0}
        script["service.wait"] = script["service.wait_until_joinable"] = {"identity": survey["identity"]}
        script["service.roll_back"] = {"profile": None}
    return script


def play(world, folder, playbook, *arguments, replies=None, tools=TOOLS, groups=None):
    """`playbook` is one of the collection's, or a list of plays. `replies` are by host and function; a text fails.

    `groups` stand in the inventory instead of server and agent.
    """
    for name, entry in world.entries().items():
        script = script_of(entry["survey"])
        (folder / f"{name}.json").write_text(json.dumps({**script, **(replies or {}).get(name, {})}))
    groups = groups or {
        group: {"hosts": {name: world.host_variables.get(name) for name in names}}
        for group, names in (("server", world.servers), ("agent", world.agents))
    }
    variables = {"ansible_connection": "local", "ansible_become": False, "k3s_kubeconfig": ""}
    variables |= {"k3s_release_url": NO_MIRROR, "k3s_channel_url": NO_MIRROR, **world.variables}
    (folder / "hosts.yml").write_text(json.dumps({"all": {"vars": variables, "children": groups}}))
    return run(folder, playbook, *arguments, tools=tools)


def run(folder, playbook, *arguments, tools=TOOLS):
    """Run the playbook on the folder's hosts.yml."""
    (folder / "calls").write_text("")
    if not isinstance(playbook, str):
        (folder / "play.yml").write_text(json.dumps(playbook))
    environment = {
        **{name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
        "KEELSON_SCRIPT": str(folder),
        "ANSIBLE_COLLECTIONS_PATH": str(CHECKOUT / "collections"),
        "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(CHECKOUT)])),
        "ANSIBLE_VARS_PLUGINS": str(Path(__file__).with_name("vars_plugins")),
    }
    name = path_of(playbook) if isinstance(playbook, str) else "play.yml"
    began = time.monotonic()
    done = subprocess.run(
        [tools / "ansible-playbook", "--inventory=hosts.yml", name, *arguments],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    calls = [tuple(line.split()) for line in (folder / "calls").read_text().splitlines()]
    return Run(done.returncode != 0, done.stdout, calls, time.monotonic() - began)
