"""Reading a playbook as Ansible expands it before a run."""

import yaml

from tests.lab.base import CHECKOUT

PLAYBOOKS = sorted(CHECKOUT.glob("playbooks/[!_]*.yml"))


def tasks_of(playbook):
    """Yield each task that is imported, or in an included role or restore, with its parents' variables."""
    for play in yaml.safe_load(playbook.read_text()):
        if imported := play.get("ansible.builtin.import_playbook"):
            yield from tasks_of(playbook.parent / imported)
        names = [role["role"] if isinstance(role, dict) else role for role in play.get("roles", [])]
        roles = [{"ansible.builtin.import_role": {"name": name}} for name in names]
        yield from _walk(roles + play.get("tasks", []), playbook.parent, {})


def _walk_file(path, variables):
    return _walk(yaml.safe_load(path.with_suffix(".yml").read_text()), path.parent, variables)


def _walk(tasks, folder, variables):
    for task in tasks:
        known = {**task.get("vars", {}), **variables}
        if role := task.get("ansible.builtin.import_role") or task.get("ansible.builtin.include_role"):
            own = CHECKOUT / "roles" / role["name"].removeprefix("keelson.k3s.") / "tasks"
            yield from _walk_file(own / role.get("tasks_from", "main"), known)
        elif imported := task.get("ansible.builtin.import_tasks"):
            yield from _walk_file(folder / imported, known)
        elif task.get("ansible.builtin.include_tasks", "").startswith("restore_"):
            yield from _walk_file(folder / task["ansible.builtin.include_tasks"], known)
        elif "block" in task:
            yield from _walk(task["block"] + task.get("always", []), folder, known)
        else:
            yield task, known
