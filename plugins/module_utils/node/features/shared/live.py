# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a server's API says of the charts, the ingress, the CNI and the load balancer, as far as the plan uses it."""

from __future__ import annotations

import contextlib
from typing import Any
from urllib.parse import quote

from ....errors import KeelsonError
from ....kube.helm import jobs, release
from ...api import Api
from .. import load_balancer

# How each program is recognised, whether a chart, its own installer or a plain manifest put it there.
_WORKLOADS = {
    "cilium": [("daemonsets", "k8s-app=cilium")],
    "metallb": [("deployments", "app.kubernetes.io/name=metallb"), ("deployments", "app=metallb")],
}


def collect(api: Api, noted: dict[str, Any], asked_for: dict[str, Any]) -> dict[str, Any]:
    """Return what the cluster runs of the features. `noted` is the manifests' note. An unreadable part is left out."""
    found: dict[str, Any] = {}
    with contextlib.suppress(KeelsonError):
        found.update(jobs.survey(api, noted.get("objects", ()) if asked_for.get("objects") else ()))
    with contextlib.suppress(KeelsonError):
        found["default_ingress"] = any(map(_is_default, api.items("/apis/networking.k8s.io/v1/ingressclasses")))
    for name in _WORKLOADS:
        if name in asked_for and name not in noted.get("versions", {}):
            with contextlib.suppress(KeelsonError):
                found[name] = _installation(api, name)
    if "metallb" in noted.get("versions", {}):
        with contextlib.suppress(KeelsonError):
            found["pools"] = {
                "specs": load_balancer.shown(load_balancer.present(api)),
                "trouble": load_balancer.trouble(api),
            }
    return found


def _is_default(ingress_class: dict[str, Any]) -> bool:
    notes = ingress_class["metadata"].get("annotations", {})
    return bool(notes.get("ingressclass.kubernetes.io/is-default-class") == "true")


def _installation(api: Api, name: str) -> dict[str, str] | None:
    """Return the Addon that owns the program's HelmChart and that chart's version, both empty if it came otherwise."""
    if chart := api.get(f"{release.GROUP}/namespaces/{release.HOME}/helmcharts/{name}"):
        addon = chart["metadata"].get("annotations", {}).get(release.OWNER, "")
        return {"addon": addon, "version": chart["spec"].get("version", "")}
    for plural, selector in _WORKLOADS[name]:
        if any(api.items(f"/apis/apps/v1/{plural}", f"labelSelector={quote(selector)}")):
            return {"addon": "", "version": ""}
    return None
