# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Stopping k3s with its containers. Files and data stay, and so the node can start again as after a reboot."""

from __future__ import annotations

import time
from typing import Any

from ...replies import Stopped
from ..init_system import init
from ..profile import Profile
from ..rollout import service
from ..rollout.guard import Guard
from . import leftovers, uninstall


def stop(profile: dict[str, Any], guard: dict[str, Any] | None, grace_period: int) -> Stopped:
    """Stop k3s and its containers, and return what was `stopped`.

    Return `waiting_for` instead if the cluster cannot spare this server now.
    """
    node, stopped = Profile(**profile), []
    uninstall.refuse_if_shared()
    if init.state(node.role).running:
        if reason := service.obstacle(profile, guard):
            return {"waiting_for": reason}
        # First, or the kubelet would start each container again.
        init.stop(node.role)
        stopped.append("k3s")
        if guard:
            Guard(node, **guard).leave()
    return {"stopped": [*stopped, *end_containers(node.data_dir, grace_period)]}


def end_containers(data_dir: str, grace_period: int) -> list[str]:
    """Ask a stopped k3s's containers to end, and then remove all that is left of the pods. Return what there was."""
    asked, deadline = leftovers.terminate_containers([data_dir]), time.monotonic() + grace_period
    while asked.intersection(leftovers.processes([data_dir])) and time.monotonic() < deadline:
        time.sleep(0.2)
    return uninstall.end_pods([data_dir])
