# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives a Node its host's new addresses. k3s notes them at its start, but copies them only once a minute."""

from __future__ import annotations

import contextlib

from ...errors import KeelsonError
from ..api import Api
from ..facts import network
from ..profile import Profile

_NOTED = "k3s.io/internal-ip"


def set_on(api: Api, node: str, addresses: list[str]) -> None:
    """Set the addresses, and k3s's note of them, from which it would put the old ones back."""
    path, fresh = f"/api/v1/nodes/{node}", [{"type": "InternalIP", "address": address} for address in addresses]
    known = (api.get(path) or {}).get("status", {}).get("addresses", [])
    status = {"addresses": fresh + [each for each in known if each["type"] != "InternalIP"]}
    api.send("PATCH", f"{path}/status", {"metadata": {"annotations": {_NOTED: ",".join(addresses)}}, "status": status})


def take_noted(profile: Profile) -> None:
    """Give this host's Node the addresses that k3s has noted on it."""
    with contextlib.suppress(KeelsonError, KeyError):
        api, name = Api.as_kubelet(profile), profile.registered_name()
        noted = (api.get(f"/api/v1/nodes/{name}") or {})["metadata"]["annotations"][_NOTED].split(",")
        if noted[0] in network.own_addresses():
            set_on(api, name, noted)
