# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes annotations on a Node, from a server."""

from __future__ import annotations

from urllib.parse import quote

from ....errors import KeelsonError
from ....kube.rest import ApiError
from ....replies import Reply
from ... import record
from ...api import Api
from ...profile import Profile


def write(node: str, annotations: dict[str, str | None]) -> Reply:
    started = record.load().get("started")
    if not started:
        raise KeelsonError(f"k3s has not been started on this server, so Node {node} is out of reach. Run again.")
    api = Api.as_admin(Profile(**started["profile"]))
    try:
        api.send("PATCH", f"/api/v1/nodes/{quote(node)}", {"metadata": {"annotations": annotations}})
    except ApiError as error:
        if error.status != 404:  # it failed to join, which is reported elsewhere
            raise
    return {}
