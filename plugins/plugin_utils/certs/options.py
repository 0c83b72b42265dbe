"""The variables of the role node_certs, cleaned, and each node's findings on their way between its tasks."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import flag, seconds, text
from .. import store
from ..plan.endpoint import Endpoint
from .member import Member
from .window import duration


@dataclass(frozen=True)
class Options:
    renew: bool
    fail_below: int | None
    textfile: str
    timeout: int
    endpoint: Endpoint | None
    kubeconfig: str
    merge_into: str
    cluster_name: str

    @classmethod
    def read(cls, given: dict[str, Any]) -> Options:
        textfile, endpoint = text(given["textfile"]), text(given["api_endpoint"])
        textfile = textfile and os.path.abspath(os.path.expanduser(textfile))
        if os.path.isdir(textfile):
            raise KeelsonError(f"node_certs_textfile is the folder {textfile}. Name a file in it, such as k3s.prom.")
        return cls(
            renew=flag(given["renew"], "node_certs_renew"),
            fail_below=duration(given["fail_below"], "node_certs_fail_below"),
            textfile=textfile,
            timeout=seconds(given["timeout"], "k3s_timeout"),
            endpoint=Endpoint.parse(endpoint, "k3s_api_endpoint") if endpoint else None,
            kubeconfig=text(given["kubeconfig"]),
            merge_into=text(given["kubeconfig_merge_into"]),
            cluster_name=text(given["cluster_name"]) or "k3s",
        )


def keep(member: Member) -> None:
    store.put("certs", member.name, asdict(member))


def kept(name: str) -> Member:
    entry = store.get("certs", name)
    if entry is None:
        raise KeelsonError(f"{name} was not looked at before the report. The role needs the linear strategy.")
    return Member(**entry)
