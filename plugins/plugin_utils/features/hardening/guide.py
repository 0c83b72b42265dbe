# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The settings and files of k3s's CIS hardening guide."""

from __future__ import annotations

import re
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.layout import CONFIG_DIR
from ...inventory.reading import dump
from ...releases import history
from ...releases.version import Version
from ..host.options import words
from ..shared.files import HEADER, Files, file

ADMISSION = f"{CONFIG_DIR}/hardening/admission.yaml"
AUDIT = f"{CONFIG_DIR}/hardening/audit.yaml"
# With protect-kernel-defaults, the kubelet exits on other values instead of setting these.
SYSCTLS = {"vm.panic_on_oom": "0", "vm.overcommit_memory": "1", "kernel.panic": "10", "kernel.panic_on_oops": "1"}
_CIPHERS = ",".join(
    f"TLS_ECDHE_{signature}_WITH_{cipher}"
    for cipher in ("AES_256_GCM_SHA384", "AES_128_GCM_SHA256", "CHACHA20_POLY1305")
    for signature in ("ECDSA", "RSA")
)
KUBELET = {"streaming-connection-idle-timeout": "5m", "tls-cipher-suites": _CIPHERS}
CONTROLLER_MANAGER = {"terminated-pod-gc-threshold": "100"}
# Rancher's own pods do not meet the restricted standard.
RANCHER_NAMESPACES = (
    "cattle-system",
    "cattle-fleet-system",
    "cattle-fleet-local-system",
    "cattle-provisioning-capi-system",
    "cattle-capi-system",
    "cattle-turtles-system",
    "cattle-ui-plugin-system",
    "fleet-default",
    "fleet-local",
)
_LISTS = ("enable-admission-plugins", "feature-gates")


def apiserver(data_dir: str) -> dict[str, str]:
    return {
        "enable-admission-plugins": "NodeRestriction,EventRateLimit",
        "admission-control-config-file": ADMISSION,
        "audit-policy-file": AUDIT,
        "audit-log-path": f"{data_dir}/server/logs/audit.log",
        "audit-log-maxage": "30",
        "audit-log-maxbackup": "10",
        "audit-log-maxsize": "100",
        "service-account-extend-token-expiration": "false",
    }


def add_arguments(config: dict[str, Any], key: str, ours: dict[str, str]) -> list[str]:
    """Add to a component's arguments. The user's own win; return the names of those that differ from ours."""
    given = config.get(key, [])
    if not isinstance(given, list):
        return []  # the configuration's own check reports it
    arguments, beaten = list(given), []
    places = {str(item).lstrip("-").partition("=")[0]: place for place, item in enumerate(given)}
    for name, value in ours.items():
        if name not in places:
            arguments.append(f"{name}={value}")
            continue
        theirs = str(given[places[name]]).partition("=")[2]
        if name in _LISTS:
            joined = dict.fromkeys(filter(None, [*value.split(","), *theirs.split(",")]))
            arguments[places[name]] = f"{name}={','.join(joined)}"
        elif theirs != value:
            beaten.append(name)
    config[key] = arguments
    return beaten


def namespaces(value: Any) -> list[str]:
    name = "k3s_hardening_exempt_namespaces"
    found = [word.lower() for word in words(value, name)]
    for word in found:
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", word):
            raise KeelsonError(f"{name} holds {word[:70]!r}. Give whole names of namespaces, with no wildcard.")
    return found


def policy_files(version: Version, exempt: list[str], enforce: bool = True) -> Files:
    if not history.POD_SECURITY.within(version):
        raise KeelsonError(
            f"k3s_hardening needs Pod Security admission, which {version} lacks. Use {history.POD_SECURITY} or later."
        )
    stages = {"v1": history.POD_SECURITY_STABLE, "v1beta1": history.POD_SECURITY_BETA}
    api = next((name for name, change in stages.items() if change.within(version)), "v1alpha1")
    defaults = {}
    for mode in ("enforce", "audit", "warn"):
        level = "restricted" if enforce or mode != "enforce" else "privileged"
        defaults.update({mode: level, f"{mode}-version": "latest"})
    pod_security = {
        "apiVersion": f"pod-security.admission.config.k8s.io/{api}",
        "kind": "PodSecurityConfiguration",
        "defaults": defaults,
        "exemptions": {"namespaces": sorted({"kube-system", *exempt})},
    }
    # The apiserver does not start if this plugin is on and has no limits.
    event_rate = {
        "apiVersion": "eventratelimit.admission.k8s.io/v1alpha1",
        "kind": "Configuration",
        "limits": [{"type": "Server", "qps": 5000, "burst": 20000}],
    }
    admission = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [
            {"name": "PodSecurity", "configuration": pod_security},
            {"name": "EventRateLimit", "configuration": event_rate},
        ],
    }
    audit = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata"}]}
    return {ADMISSION: file(HEADER + dump(admission)), AUDIT: file(HEADER + dump(audit))}
