# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which workloads the `restricted` Pod Security standard would not let start again.

The apiserver can say so only of pods that run now, and in v1.22 only once it enforces the standard.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...kube import pods
from ...kube.objects import dig, ref
from ...wire import Violation
from ..api import Api

_OWN_LEVEL = "pod-security.kubernetes.io/enforce"
_VOLUMES = {"name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"}
_VOLUMES |= {"persistentVolumeClaim", "projected", "secret"}
_NEVER = 999
# Each with the first minor of Kubernetes whose standard allows it.
_SELINUX_TYPES = {"": 0, "container_t": 0, "container_init_t": 0, "container_kvm_t": 0, "container_engine_t": 31}
_SYSCTLS = {"kernel.shm_rmid_forced": 0} | {
    f"net.ipv4.{name}": minor
    for minor, names in {
        0: ("ip_local_port_range", "ip_unprivileged_port_start", "ping_group_range", "tcp_syncookies"),
        27: ("ip_local_reserved_ports",),
        29: ("tcp_fin_timeout", "tcp_keepalive_time", "tcp_keepalive_intvl", "tcp_keepalive_probes"),
        32: ("tcp_rmem", "tcp_wmem"),
        37: ("tcp_slow_start_after_idle", "tcp_notsent_lowat"),
    }.items()
    for name in names
}
_ROOT_IN_USER_NAMESPACE = 35
_PROBES_HOST = "host of a probe or hook"
# The first minor that forbids a field, where that is not the standard's first.
_FORBIDDEN_FROM = {"runAsUser": 23, _PROBES_HOST: 34}
LAST_TIGHTENED = max(_FORBIDDEN_FROM.values())


def violations(api: Api, exempt: list[str]) -> list[Violation]:
    """Return such workloads of the namespaces that have neither an exemption nor a level of their own."""
    spared = {
        each["metadata"]["name"] for each in api.items("/api/v1/namespaces", f"labelSelector={_OWN_LEVEL}")
    }.union(exempt)
    found: dict[tuple[str, str], dict[str, int]] = {}
    for namespace, name, pod in _templates(api):
        if namespace not in spared and (broken := breaches(pod)):
            found[namespace, name.replace(f" {namespace}/", " ")] = broken
    return [{"namespace": key[0], "workload": key[1], "fields": found[key]} for key in sorted(found)]


def forbidden(fields: dict[str, int], minor: int) -> set[str]:
    """Return those of a pod's `breaches` that count in this minor of Kubernetes."""
    return {field for field, allowed_from in fields.items() if _FORBIDDEN_FROM.get(field, 0) <= minor < allowed_from}


def _templates(api: Api) -> Iterator[tuple[str, str, pods.Pod]]:
    """Yield the live pods, as admission changed them, and the templates of workloads that have none just now."""
    for pod in api.items("/api/v1/pods"):
        if pods.is_live(pod) and pods.kind(pod) != "Node":
            yield pod["metadata"]["namespace"], pods.workload(pod) or f"Pod {ref(pod)}", pod
    for kind in ("Deployment", "StatefulSet"):
        for each in api.items(f"/apis/apps/v1/{kind.lower()}s"):
            if not each["status"].get("replicas"):
                yield each["metadata"]["namespace"], f"{kind} {ref(each)}", each["spec"]["template"]
    for each in api.items("/apis/batch/v1/cronjobs"):
        template = each["spec"]["jobTemplate"]["spec"]["template"]
        yield each["metadata"]["namespace"], f"CronJob {ref(each)}", template


def breaches(pod: pods.Pod) -> dict[str, int]:
    """Return the fields of a pod or template that some minor's standard forbids, each with the first that allows it."""
    spec = pod["spec"]
    shared = spec.get("securityContext") or {}
    containers = [*spec.get("initContainers", []), *spec["containers"]]
    own = [container.get("securityContext") or {} for container in containers]
    every = [shared, *own]

    def inherited(key: str) -> list[Any]:
        return [each.get(key, shared.get(key)) for each in own] + ([shared[key]] if key in shared else [])

    capabilities = [each.get("capabilities", {}) for each in own]
    selinux = [each.get("seLinuxOptions", {}) for each in every]
    annotations = pod.get("metadata", {}).get("annotations", {})
    broken = {
        **{key: spec.get(key) for key in ("hostNetwork", "hostPID", "hostIPC")},
        "hostPort": any(port.get("hostPort") for each in containers for port in each.get("ports", [])),
        "volumes": any(set(volume) - _VOLUMES for volume in spec.get("volumes", [])),
        "privileged": any(each.get("privileged") for each in own),
        "allowPrivilegeEscalation": any(each.get("allowPrivilegeEscalation") is not False for each in own),
        "capabilities": any(
            "ALL" not in each.get("drop", []) or set(each.get("add", [])) - {"NET_BIND_SERVICE"}
            for each in capabilities
        ),
        "runAsNonRoot": not all(inherited("runAsNonRoot")),
        "runAsUser": any(each.get("runAsUser") == 0 for each in every),
        "seccompProfile": any(not each or each["type"] == "Unconfined" for each in inherited("seccompProfile")),
        "appArmorProfile": any(each.get("appArmorProfile", {}).get("type") == "Unconfined" for each in every)
        or any(".apparmor." in key and value == "unconfined" for key, value in annotations.items()),
        "seLinuxOptions": any(each.get("user") or each.get("role") for each in selinux),
        "procMount": any(each.get("procMount", "Default") != "Default" for each in own),
        _PROBES_HOST: any(map(_names_a_host, containers)),
    }
    relaxed = ("runAsNonRoot", "runAsUser") if spec.get("hostUsers") is False else ()
    allowed_from = {
        "seLinuxOptions": max(_SELINUX_TYPES.get(each.get("type", ""), _NEVER) for each in selinux),
        "sysctls": max((_SYSCTLS.get(each["name"], _NEVER) for each in shared.get("sysctls", [])), default=0),
        **{field: _ROOT_IN_USER_NAMESPACE if field in relaxed else _NEVER for field in broken if broken[field]},
    }
    return {field: minor for field, minor in allowed_from.items() if minor}


def _names_a_host(container: dict[str, Any]) -> bool:
    probes = [container.get(f"{kind}Probe") for kind in ("liveness", "readiness", "startup")]
    hooks = [dig(container, "lifecycle", moment) for moment in ("postStart", "preStop")]
    return any(dig(each, way, "host") for each in (*probes, *hooks) for way in ("httpGet", "tcpSocket"))
