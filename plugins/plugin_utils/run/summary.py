# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The end of a run: what each host did, and the operator's kubeconfig."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from ansible.utils.display import Display

from ...module_utils.errors import KeelsonError
from ..access import kubeconfig
from ..planner.access import Access
from .progress import Progress


@dataclass
class Kubeconfig:
    access: Access
    path: str
    merge_into: str
    cluster_name: str


@dataclass
class Planned:
    """What the plan leaves for the summary."""

    rows: list[dict[str, str]]
    kubeconfig: Kubeconfig | None = None


def row_of(progress: Progress, planned: dict[str, str], check_mode: bool) -> dict[str, str]:
    host = planned["node"]
    outcome = progress.outcome(host)
    # A node gets its new binary when it is started, and keeps it even if it then fails.
    was_stopped_short = (outcome.failure or planned["rollout"]) and not (outcome.start_result or outcome.ready)
    version = planned["version_before" if was_stopped_short else "version"]
    if outcome.failure:
        done = f"FAILED: {outcome.failure.splitlines()[0][:100]}"
    elif planned["rollout"] and not outcome.ready:
        done = "not started, since an earlier node failed"
    elif outcome.owes_hook:
        done = "left the play before the end of k3s_after_node"
    elif left := progress.steps_left(host):
        done = f"stopped before: {'; '.join(step['what'] for step in left)}"
    elif any(start_result.needless for start_result in outcome.start_result.values()):
        done = planned["done_if_needless"]
    else:
        done = planned["planned" if check_mode else "done"] or "nothing to do"
    return {"node": host, "role": planned["role"], "version": version, "done": done}


def write_kubeconfig(progress: Progress, wanted: Kubeconfig | None, check_mode: bool, required: bool) -> dict[str, Any]:
    """Write the operator's kubeconfig, and return the task's result.

    With no healthy server to take credentials from, it is an error if `required`.
    """
    if not (wanted and wanted.access.admin):
        return {}
    path = os.path.abspath(os.path.expanduser(wanted.path))
    admin = next(filter(None, (_fresh_admin(progress, host) or old for host, old in wanted.access.admin.items())), None)
    if not admin:
        if required and not check_mode:
            raise KeelsonError(f"No server that runs the API is healthy, so {path} was not written.")
        return {"changed": check_mode}
    outcome = kubeconfig.deliver(
        admin,
        path=path,
        name=wanted.cluster_name or "k3s",
        candidates=wanted.access.candidates,
        sans=wanted.access.sans,
        merge_into=wanted.merge_into,
        check_mode=check_mode,
    )
    for warning in outcome.warnings:
        Display().warning(warning)
    Display().display(f"Kubeconfig: {path} ({outcome.server})")
    return {"changed": outcome.changed, "kubeconfig": path}


def _fresh_admin(progress: Progress, host: str) -> str | None:
    return next((each["kubeconfig"] for each in reversed(progress.outcome(host).ready.values()) if each), None)
