# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The steps in which a server waits for k3s to apply manifests and install charts. Each waits up to `seconds`."""

from __future__ import annotations

import time
from collections.abc import Callable

from ....kube.helm import jobs
from ....kube.rest import Rest
from ....replies import Reply
from ..shared.access import own_api, waits_for_api
from .deploy import is_applied


def wait_until_applied(checksums: dict[str, str], seconds: float = 5, api: Rest | None = None) -> Reply:
    """Wait until k3s has applied the files that have these checksums, each named by its Addon."""

    def look(api: Rest) -> Reply:
        for addon, checksum in checksums.items():
            if not is_applied(api, addon, checksum):
                return {"waiting_for": f"k3s to apply {addon}.yaml"}
        return {}

    return _poll(look, seconds, api)


def retry(names: list[str] | None, seconds: float = 5, api: Rest | None = None) -> Reply:
    return _poll(lambda api: jobs.retry(api, names), seconds, api)


def wait(names: list[str] | None, seconds: float = 5, api: Rest | None = None) -> Reply:
    return _poll(lambda api: jobs.progress(api, names), seconds, api)


@waits_for_api
def _poll(look: Callable[[Rest], Reply], seconds: float, api: Rest | None) -> Reply:
    api, deadline = api or own_api(), time.monotonic() + seconds
    while "waiting_for" in (reply := look(api)) and time.monotonic() < deadline:
        time.sleep(1)
    return reply
