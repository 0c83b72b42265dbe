# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The health of a Rancher that runs outside the cluster, as its own host sees it."""

from __future__ import annotations

import time

from ..errors import KeelsonError, NoAnswer
from ..node import web
from ..replies import Reply


def wait_healthy(address: str, port: int, timeout: int) -> Reply:
    """Wait for Rancher's /healthz. No credential is sent, so its certificate, for another name, is not checked."""
    url = f"{web.base_url(address, port)}/healthz"
    deadline = time.monotonic() + timeout
    while True:
        try:
            status, body = web.request(url, web.tls())
            if status == 200 and body.strip() == b"ok":
                return {}
            seen = f"status {status}, and not `ok`"
        except NoAnswer as error:
            seen = str(error)
        if time.monotonic() >= deadline:
            raise KeelsonError(
                f"Waited {timeout} s for Rancher at {url}: {seen}. Start it, or correct rancher_https_listen_port."
            )
        time.sleep(1)
