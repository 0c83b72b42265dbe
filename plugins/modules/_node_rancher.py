# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_rancher
short_description: Look at a host on which Rancher runs outside the cluster
description: Reports the host's addresses, or waits for Rancher's health check. It changes nothing.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

import time
from typing import Any

from ..module_utils.errors import KeelsonError
from ..module_utils.node import web
from ..module_utils.node.facts import network
from ..module_utils.node.serve import serve


def wait_healthy(address: str, port: int, timeout: int) -> dict[str, Any]:
    """The request carries no credential, so the certificate, which names Rancher's hostname, is not checked."""
    url = f"{web.base_url(address, port)}/healthz"
    deadline = time.monotonic() + timeout
    while True:
        try:
            status, body = web.request(url, web.tls())
            if status == 200 and body.strip() == b"ok":
                return {}
            seen = f"status {status}, and not `ok`"
        except web.NoAnswer as error:
            seen = str(error)
        if time.monotonic() >= deadline:
            raise KeelsonError(
                f"Waited {timeout} s for Rancher at {url}: {seen}. Start it, or correct rancher_https_listen_port."
            )
        time.sleep(1)


def main() -> None:
    serve(network=network.collect, wait_healthy=wait_healthy)


if __name__ == "__main__":
    main()
