# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From the variables to the values of the two charts, for the version at hand."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Mapping
from typing import Any

from ....module_utils.kube.objects import dig
from ....module_utils.rancher import features
from ....module_utils.rancher.feature_table import lacks
from ....module_utils.rancher.semver import SemVer
from ..host.proxy import download_environment
from ..shared.programs import merged
from .tls import Tls
from .variables import Variables

Values = dict[str, Any]
BOOTSTRAP_SECRET = "bootstrap-secret"
_AUDIT_FILE = "rancher-api-audit.log"


def needs_cert_manager(values: Values) -> bool:
    exposure = dig(values, "networkExposure", "type") or "ingress"
    if values.get("tls") == "external" or exposure == "none":
        return False
    if exposure == "gateway":
        return bool(dig(values, "gateway", "gatewayClass", "tls", "source") != "secret")
    return bool(dig(values, "ingress", "tls", "source") != "secret")


def rancher_values(
    variables: Variables, version: SemVer, hostname: str, tls: Tls, registry: str, flags: dict[str, bool]
) -> Values:
    values: Values = {
        "hostname": hostname,
        "replicas": variables.number("replicas", -99, 99),
        "debug": variables.flag("debug"),
        "ingress": {"tls": {"source": tls.source}},
        "privateCA": bool(tls.private_ca),
        "additionalTrustedCAs": bool(tls.additional_ca),
        "useBundledSystemChart": bool(variables.raw("chart_archive")),
        "auditLog": _audit_log(variables, version),
    }
    if not values["replicas"]:
        variables.refuse("replicas", "is 0, which the chart takes for 1. Write 1 or more.")
    # One name that it lacks makes Rancher ignore them all.
    if usable := {name: on for name, on in flags.items() if not lacks(version, name)}:
        values["features"] = features.argument(usable)
    if tls.source == "letsEncrypt":
        values["letsEncrypt"] = {"email": tls.email, "ingress": {"class": "traefik"}}
    if registry:
        values["systemDefaultRegistry"] = registry
        if version.minor >= (2, 13):
            values["image"] = {"registry": registry}
        else:
            values["rancherImage"] = f"{registry}/rancher/rancher"
        # Later charts put the registry before the audit sidecar's image themselves.
        if version.numbers < (2, 12, 3):
            values["auditLog"]["image"] = {"repository": f"{registry}/rancher/mirrored-bci-micro"}
    values = merged(values, variables.mapping("values"))
    if values["hostname"] != hostname:
        variables.refuse("values", "sets another hostname than rancher_hostname. Keep only that variable.")
    if "bootstrapPassword" in values:
        variables.refuse("values", "has bootstrapPassword, which is no Secret there. Use rancher_bootstrap_password.")
    # Until 2.9.6 and 2.10.2, Rancher overwrites the Secret with a password of its own unless this variable is set.
    if variables.raw("bootstrap_password") and version.minor < (2, 11):
        source = {"name": BOOTSTRAP_SECRET, "key": "bootstrapPassword", "optional": True}
        _add_environment(values, {"name": "CATTLE_BOOTSTRAP_PASSWORD", "valueFrom": {"secretKeyRef": source}})
    _follow_trust(variables, values, version, tls)
    _refuse_what_the_chart_lacks(variables)
    return values


def cert_manager_values(version: SemVer, registry: str, extra: Values) -> Values:
    values: Values = {"crds": {"enabled": True}} if version.minor >= (1, 15) else {"installCRDs": True}
    if registry:
        prefix = f"{registry}/quay.io/jetstack/cert-manager"
        values["image"] = {"repository": f"{prefix}-controller"}
        for part in ("webhook", "cainjector", "acmesolver", "startupapicheck"):
            image = "ctl" if part == "startupapicheck" and version.minor < (1, 14) else part
            values[part] = {"image": {"repository": f"{prefix}-{image}"}}
    return merged(values, extra)


def pod_proxy(variables: Mapping[str, Any]) -> dict[str, str]:
    """Return k3s_proxy for a pod, by cert-manager's names. The kubelet fills in the API's address."""
    found = {name: value for name, value in download_environment(variables).items() if name.islower()}
    if found:
        found["no_proxy"] += ",$(KUBERNETES_SERVICE_HOST),.svc,.cluster.local"
    return found


def _audit_log(variables: Variables, version: SemVer) -> Values:
    """Return the chart's values for the audit log.

    Levels 1 to 3 log the same in every version; from 2.12, it is `enabled` and not level 0 that turns it off.
    """
    audit: Values = {
        "level": variables.number("audit_level", 0, 3),
        "maxAge": variables.number("audit_log_maxage", 0, 36500),
        "maxBackup": variables.number("audit_log_maxbackup", 0, 100000),
        "maxSize": variables.number("audit_log_maxsize", 1, 100000),
    }
    if version.minor >= (2, 12):
        audit["enabled"] = audit["level"] > 0
    path = variables.text("audit_log_path")
    folder = posixpath.dirname(path) if posixpath.basename(path) == _AUDIT_FILE else path
    # The chart writes the path into YAML without quotes.
    if path and (folder.endswith(".log") or not re.fullmatch(r"/[\w./+@-]+", folder)):
        variables.refuse(
            "audit_log_path",
            f"is {path[:80]!r}. The chart always names the file {_AUDIT_FILE}; give the absolute path of its folder "
            "on the nodes, without spaces.",
        )
    elif path:
        audit.update(destination="hostPath", hostPath=folder)
    return audit


def _follow_trust(variables: Variables, values: Values, version: SemVer, tls: Tls) -> None:
    own_ca = values.get("tls") != "external" and dig(values, "ingress", "tls", "source") == "rancher"
    no_cacerts = not (own_ca or values["privateCA"])
    # From 2.9, agents trust only the CA that Rancher publishes, and here it publishes none.
    if no_cacerts and version.minor >= (2, 9):
        values.setdefault("agentTLSMode", "system-store")
    if variables.raw("no_cacerts") != "" and variables.flag("no_cacerts") != no_cacerts:
        variables.refuse(
            "no_cacerts",
            f"cannot be {str(not no_cacerts).lower()} here: the chart publishes a CA exactly when the source is "
            "rancher or there is a rancher_private_ca. Change those, or drop this variable.",
        )
    # The CAs are mounted by subPath, which a running pod never sees change.
    if tls.private_ca or tls.additional_ca:
        digest = hashlib.sha256(f"{tls.private_ca}/{tls.additional_ca}".encode()).hexdigest()
        _add_environment(values, {"name": "KEELSON_CA_DIGEST", "value": f"sha256-{digest}"})


def _add_environment(values: Values, variable: Values) -> None:
    if isinstance(given := values.get("extraEnv") or [], list):
        values["extraEnv"] = [*given, variable]


def _refuse_what_the_chart_lacks(variables: Variables) -> None:
    if variables.flag("trace"):
        variables.refuse("trace", "cannot be set: the chart has no trace option. Use rancher_debug.")
    if variables.text("bind_host"):
        variables.refuse("bind_host", "cannot be set: in its pod, Rancher listens on every address. Drop it.")
    for name, fixed in (("http_listen_port", "80"), ("https_listen_port", "443")):
        if variables.text(name) not in ("", fixed):
            variables.refuse(name, f"cannot be changed: the chart fixes it at {fixed}, behind the ingress. Drop it.")
    if variables.text("add_local").lower() != "auto" and not variables.flag("add_local"):
        variables.refuse(
            "add_local", "cannot be false: Rancher refuses to start so. Limit access to `local` with its roles instead."
        )
