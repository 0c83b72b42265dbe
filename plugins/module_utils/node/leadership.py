"""Hands etcd's leadership on before a restart. Otherwise the whole API stalls until the others elect a leader."""

from __future__ import annotations

import contextlib
import json
from typing import Any

from ..errors import KeelsonError
from . import web
from .profile import Profile

# Newer k3s serves etcd's HTTP side on a port of its own.
_URLS = ("https://127.0.0.1:2382", "https://127.0.0.1:2379", "https://[::1]:2382")


def step_down(profile: Profile) -> None:
    """This only shortens a pause, so a failure is no reason to hold up the restart."""
    for url in _URLS:
        with contextlib.suppress(KeelsonError, ValueError, KeyError):
            status = _post(profile, f"{url}/v3/maintenance/status", {})
            own = status["header"]["member_id"]
            members = _post(profile, f"{url}/v3/cluster/member/list", {})["members"] if status["leader"] == own else []
            for member in members:
                if member["ID"] != own and not member.get("isLearner") and answers(profile, member["peerURLs"][0]):
                    _post(profile, f"{url}/v3/maintenance/transfer-leadership", {"targetID": member["ID"]})
                    break
            return


def answers(profile: Profile, peer_url: str) -> bool:
    folder = f"{profile.tls_dir}/etcd"
    try:
        context = web.tls(f"{folder}/peer-ca.crt", f"{folder}/peer-server-client")
        return web.request(f"{peer_url}/version", context)[0] == 200
    except web.NoAnswer:
        return False


def _post(profile: Profile, url: str, body: dict[str, str]) -> Any:
    folder = f"{profile.tls_dir}/etcd"
    context = web.tls(f"{folder}/server-ca.crt", f"{folder}/client")
    return json.loads(web.request(url, context, method="POST", body=json.dumps(body).encode())[1])
