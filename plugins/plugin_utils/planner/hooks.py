# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The user's task files around a node's rollout, and the pauses between batches."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import seconds, text
from ...module_utils.structured import odd_space
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Plan
from ..model.rollouts import AFTER, BEFORE, CONFIRM, DRAINED, Hooks, Rollout

_ACTIONS = {"restart": "restart", "renew": "restart", "reboot": "reboot", "stop": "stop"}


def attach(plan: Plan, folders: Sequence[str], only_owed: bool = False) -> None:
    """Give each rollout its hooks, and each batch its pause. A relative path starts at one of `folders`.

    `only_owed` is for a restore, whose nodes are all out of service already.
    """
    files = read(plan.cluster.selected, folders, plan.findings)
    nodes = {node.name: node for node in plan.cluster.selected}
    pause, went_down = _pause(plan.cluster.variables.get("k3s_roll_pause"), plan.findings), False
    for wave in plan.waves:
        goes_down = False
        for rollout in wave.rollouts:
            node = nodes[rollout.host]
            action = "" if only_owed else _action(node, rollout)
            goes_down |= bool(action)
            rollout.hooks = _hooks(node, rollout, action, files.pop(node.name, {}))
        wave.pause = pause if goes_down and went_down else None
        went_down |= goes_down
    for node in nodes.values():
        if node.owed_hook and not text(node.wanted.variables.get(AFTER)):
            plan.findings.warn(
                [node],
                f"An earlier run still owes it the tasks of {AFTER} ({node.owed_hook['file']}), so it may be out of "
                "service. Run site.yml with that variable set.",
            )


def _action(node: Node, rollout: Rollout) -> str:
    """Return what the rollout does to a node in service, or nothing if it does not take it down."""
    if rollout.change == "stop" and not node.running:
        return ""
    if rollout.change == "restart" and str(node.version) != rollout.version:
        return "upgrade"
    return _ACTIONS.get(rollout.change, "")


def _hooks(node: Node, rollout: Rollout, action: str, files: dict[str, str]) -> Hooks:
    # A stopped node is not ready, so it is owed its last hook until a run has started it again.
    if action:
        now = {name: path for name, path in files.items() if name != AFTER or action != "stop"}
        return Hooks(action, now, os.path.basename(files.get(AFTER, "")))
    if node.owed_hook and AFTER in files and rollout.change != "stop":
        return Hooks(node.owed_hook["action"], {AFTER: files[AFTER]})
    return Hooks()


def read(nodes: list[Node], folders: Sequence[str], findings: Findings) -> dict[str, dict[str, str]]:
    """Return, by host and variable, the full path of each hook that is set. Refuse those that cannot be run."""
    found: dict[str, dict[str, str]] = {}
    located: dict[str, str] = {}
    for node in nodes:
        for name in (BEFORE, DRAINED, AFTER):
            try:
                if given := _one_path(node.wanted.variables.get(name), name):
                    located[given] = located.get(given) or _checked(_locate(given, folders, name), name)
                    found.setdefault(node.name, {})[name] = located[given]
            except KeelsonError as error:
                findings.refuse("hook", [node], str(error))
    return found


def of_running(nodes: list[Node], name: str, folders: Sequence[str], findings: Findings) -> dict[str, str]:
    """Return, by host, one hook of the play's nodes on which k3s runs."""
    files = read([node for node in nodes if node.selected and node.survey and node.running], folders, findings)
    return {host: own[name] for host, own in files.items() if name in own}


def _one_path(value: Any, name: str) -> str:
    items = value if isinstance(value, list) else [] if value is None else [value]
    if len(items) > 1 or not all(isinstance(each, str) and "\n" not in text(each) for each in items):
        raise KeelsonError(f"{name} must be the path of one file of tasks. That file may include others.")
    return text(items[0]) if items else ""


def _locate(given: str, folders: Sequence[str], name: str) -> str:
    path = os.path.expanduser(given)
    places = dict.fromkeys(os.path.abspath(os.path.join(folder, path)) for folder in folders or ["."])
    there = {os.path.realpath(place): place for place in places if os.path.isfile(place)}
    if not there:
        raise KeelsonError(f"{name} names a file that is not on the controller. Looked for {', '.join(places)[:900]}.")
    if len(there) > 1:
        raise KeelsonError(f"{name} could mean {' or '.join(there.values())}. Give the whole path.")
    return there.popitem()[1]


def _checked(path: str, name: str) -> str:
    """Return the path if the file is a list of tasks. Ansible would find out only when a node is half done."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise KeelsonError(f"{name}: Could not read {path}: {error.strerror}.") from None
    if content.startswith(b"$ANSIBLE_VAULT"):
        return path
    try:
        # Composing builds no values, and so takes Ansible's own tags, such as !vault.
        tasks = yaml.compose(content, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}{odd_space(content.decode(errors='replace'), error)}" if mark else ""
        raise KeelsonError(f"{name}: {path} is not valid YAML{place}.") from None
    if tasks is None or tasks.value == "":
        return path
    if not isinstance(tasks, yaml.SequenceNode) or not all(isinstance(each, yaml.MappingNode) for each in tasks.value):
        raise KeelsonError(f"{name}: {path} must be a list of tasks, each beginning with `- name:`.")
    if any(key.value == "hosts" for task in tasks.value for key, _ in task.value):
        raise KeelsonError(f"{name}: {path} is a playbook. Keep only its list of tasks.")
    return path


def _pause(value: Any, findings: Findings) -> int | str | None:
    word = text(value).lower()
    if word in ("", "0", "0s", "0m", "false"):
        return None
    try:
        return CONFIRM if word == CONFIRM else seconds(word, "k3s_roll_pause")
    except KeelsonError:
        findings.refuse("variable", [], f"k3s_roll_pause is {word[:40]!r}. Write a time, such as 90 or 5m, or confirm.")
        return None
