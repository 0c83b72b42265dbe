# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the survey is to read of the workloads."""

from __future__ import annotations

import contextlib
from typing import Any

from ...module_utils.errors import KeelsonError
from ..inventory.settings import Settings
from ..releases.version import Version


def asked_for(purpose: str, settings: Settings) -> dict[str, Any]:
    """Ask for the drains' forecast only where a drain may come, since it reads every pod."""
    drain: dict[str, Any] = {"certain": purpose in ("reboot", "stop", "remove_node") or settings.upgrade}
    with contextlib.suppress(KeelsonError):  # a channel
        drain["version"] = str(Version.parse(settings.version))
    return {"drain": drain if settings.drain else {}, "workloads": purpose in ("status", "health")}
