# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s_ca: certificate authorities of the user's own, which the founder of a new cluster starts with."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.node.certs import cert_pair
from ...module_utils.node.features.shared import owned
from ...module_utils.parse import is_unset, text
from ...module_utils.structured import tidy
from ...module_utils.wording import diff
from ..access import crypto
from ..inventory import reading
from ..model.calls import call
from ..model.cluster import OWN_CA, same_ca
from ..model.plan import Plan
from ..model.steps import Step
from ..planner import compose
from .shared import files

_NAME = "k3s_ca"
_AUTHORITIES = ("server-ca", "client-ca", "request-header-ca", "etcd/server-ca", "etcd/peer-ca")
_FILES = tuple(f"{name}.{ending}" for name in _AUTHORITIES for ending in ("crt", "key"))


def check(plan: Plan) -> None:
    cluster = plan.cluster
    if plan.restored:
        return  # the backup brings its own
    if not cluster.founding:
        for node in (node for node in cluster.servers if node.selected):
            with files.refusing(plan.findings, "ca", node):
                given = _read(node.wanted.variables.get(_NAME), cluster.search_path)
                if "server-ca.crt" in given and not same_ca(given["server-ca.crt"], cluster.ca or ""):
                    raise KeelsonError(f"{_NAME} is not this cluster's CA, and only a new cluster takes one. Unset it.")
        return
    with files.refusing(plan.findings, "ca"):
        _plan_founder(plan)


def _plan_founder(plan: Plan) -> None:
    cluster = plan.cluster
    founder = compose.likely_founder(plan.targets)
    if founder and (given := _read(founder.node.wanted.variables.get(_NAME), cluster.search_path)):
        _check_pairs(given)
        plan.secrets.update(content for name, content in given.items() if name.endswith(".key"))
        folder = f"{founder.effective['data_dir']}/server"
        wanted = {f"{folder}/tls/{name}": content for name, content in given.items()}
        place = call(owned.hand_over, group=OWN_CA, files=wanted, folders=[folder])
        shown = diff(_NAME, "", "".join(f"{path}\n" for path in wanted))
        founder.node.steps.append(Step("rollout", "place your CA", place, diff=shown))
    elif setters := [node for node in cluster.servers if node.selected and node.wanted.variables.get(_NAME)]:
        plan.findings.refuse("ca", setters, f"Has {_NAME}, but another server founds the cluster. Set it for all.")


def _read(value: Any, search_path: Sequence[str]) -> dict[str, str]:
    """Read a folder on the controller, or a mapping of file names to their PEM text."""
    if is_unset(value) or value == {}:
        return {}
    if isinstance(value, dict):
        given = reading.fields(value, _NAME, _FILES)
        found = {name: tidy(reading.string(given[name], f"{name} in {_NAME}")) for name in given}
    else:
        folder = reading.require(text(reading.string(value, _NAME)), search_path, _NAME)
        found = {name: reading.read_text(folder / name) for name in _FILES if (folder / name).exists()}
    if not found:
        raise KeelsonError(f"{_NAME} holds no CA. It must have server-ca.crt and server-ca.key, or another such pair.")
    return {name: f"{content.strip()}\n" for name, content in found.items()}


def _check_pairs(given: dict[str, str]) -> None:
    for name in _AUTHORITIES:
        certificate, key = (given.get(f"{name}.{ending}", "").encode() for ending in ("crt", "key"))
        if certificate and key:
            _check_pair(name, certificate, key)
        elif certificate or key:
            raise KeelsonError(f"{_NAME} lacks {name}.{'key' if certificate else 'crt'}. k3s needs both of a pair.")


def _check_pair(name: str, certificate: bytes, key: bytes) -> None:
    pair = cert_pair.examine(lambda: certificate, lambda: key)
    if reasons := cert_pair.reasons(pair, time.time(), cert_pair.RENEW_BEFORE):
        raise KeelsonError(f"{name} in {_NAME} cannot be used. {' '.join(reasons.values())}")
    if not ((first := crypto.first_certificate(certificate)) and crypto.is_ca(first)):
        raise KeelsonError(f"{name}.crt in {_NAME} does not begin with a CA's certificate. Issue one with CA:true.")
