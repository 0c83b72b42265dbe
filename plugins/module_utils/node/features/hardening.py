# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which workloads the `restricted` Pod Security standard would not let start again.

The apiserver can say so only of pods that run now, and in v1.22 only once it enforces the standard.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...kube import pods
from ...kube.objects import ref
from ...wire import Violation
from ..api import Api

_OWN_LEVEL = "pod-security.kubernetes.io/enforce"
_VOLUMES = {"name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image"}
_VOLUMES |= {"persistentVolumeClaim", "projected", "secret"}
_SELINUX_TYPES = ("", "container_t", "container_init_t", "container_kvm_t", "container_engine_t")
_SYSCTLS = {"kernel.shm_rmid_forced"} | {
    f"net.ipv4.{name}"
    for name in (
        *("ip_local_port_range", "ip_local_reserved_ports", "ip_unprivileged_port_start", "ping_group_range"),
        *("tcp_syncookies", "tcp_fin_timeout", "tcp_rmem", "tcp_wmem"),
        *("tcp_keepalive_time", "tcp_keepalive_intvl", "tcp_keepalive_probes"),
    )
}


def violations(api: Api, exempt: list[str]) -> list[Violation]:
    """Return one entry for each namespace that has such workloads, and neither an exemption nor a level of its own."""
    spared = {
        each["metadata"]["name"] for each in api.items("/api/v1/namespaces", f"labelSelector={_OWN_LEVEL}")
    }.union(exempt)
    found: dict[str, dict[str, list[str]]] = {}
    for namespace, name, pod in _templates(api):
        if namespace not in spared and (broken := breaches(pod)):
            found.setdefault(namespace, {})[name.replace(f" {namespace}/", " ")] = broken
    return [
        {"namespace": namespace, "workloads": sorted(own), "fields": sorted(set().union(*own.values()))}
        for namespace, own in sorted(found.items())
    ]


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


def breaches(pod: pods.Pod) -> list[str]:
    """Return the fields of a pod or template that the standard does not allow as they are."""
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
        "seLinuxOptions": any(
            each.get("user") or each.get("role") or each.get("type", "") not in _SELINUX_TYPES for each in selinux
        ),
        "procMount": any(each.get("procMount", "Default") != "Default" for each in own),
        "sysctls": any(each["name"] not in _SYSCTLS for each in shared.get("sysctls", [])),
    }
    return [field for field, is_broken in broken.items() if is_broken]
