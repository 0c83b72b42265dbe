# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The APIs with a date of removal that clients have asked this server's apiserver for."""

from __future__ import annotations

import re
from typing import Any

from ...errors import KeelsonError
from ...kube.helm.release import OWNER
from ...wire import DeprecatedApi
from .. import web
from ..api import Api
from ..profile import Profile

_METRIC = re.compile(rb"^apiserver_requested_deprecated_apis\{(.*)\} 1$", re.MULTILINE)
# What k3s, Kubernetes or Traefik asks for itself on v1.21, and the last of them until v1.24. The metric does not say
# who asked, so these count only if another has written an object through them.
_ASKED_FOR_BY_K3S = {
    "apiextensions.k8s.io": ("customresourcedefinitions",),
    "apiregistration.k8s.io": ("apiservices",),
    "discovery.k8s.io": ("endpointslices",),
    "extensions": ("ingresses",),
    "networking.k8s.io": ("ingresses", "ingressclasses"),
    "rbac.authorization.k8s.io": ("clusterrolebindings", "clusterroles", "rolebindings"),
    "policy": ("podsecuritypolicies",),
}
_OWN_WRITERS = ("k3s", "kube-controller-manager", "traefik")
_OWN_ADDONS = ("auth-delegator", "auth-reader", "coredns", "local-storage", "metrics-apiservice")
_OWN_CRDS = (".k3s.cattle.io", ".helm.cattle.io")


def collect(profile: Profile) -> list[DeprecatedApi]:
    context = web.tls(f"{profile.tls_dir}/server-ca.crt", f"{profile.tls_dir}/client-admin")
    status, metrics = web.request(f"{profile.api_url}/metrics", context)
    if status != 200:
        raise KeelsonError(f"/metrics gave {status}")
    found = {}
    for match in _METRIC.finditer(metrics):
        labels = dict(re.findall(r'(\w+)="([^"]*)"', match[1].decode()))
        if (removed := labels["removed_release"].partition(".")[2]) and _has_other_clients(profile, labels):
            found[f"{labels['resource']} of {labels['group']}/{labels['version']}".replace(" /", " ")] = int(removed)
    return [{"name": name, "removed_in": minor} for name, minor in found.items()]


def _has_other_clients(profile: Profile, labels: dict[str, str]) -> bool:
    version = f"{labels['group']}/{labels['version']}"
    if labels["resource"] not in _ASKED_FOR_BY_K3S.get(labels["group"], ()):
        return True
    objects = Api.as_admin(profile).items(f"/apis/{version}/{labels['resource']}", only_metadata=True)
    return any(_is_written_by_another(each["metadata"], version) for each in objects)


def _is_written_by_another(metadata: dict[str, Any], version: str) -> bool:
    if metadata.get("annotations", {}).get(OWNER) in _OWN_ADDONS or metadata["name"].endswith(_OWN_CRDS):
        return False
    writes = metadata.get("managedFields", [])
    return any(each["apiVersion"] == version and each.get("manager") not in _OWN_WRITERS for each in writes)
