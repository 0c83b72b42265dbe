# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The objects of a verification: a web server on every node, a Service for them, and a Job that owns both.

The Job's pod is never scheduled. If the run is killed, the Job runs out of time and is deleted with all it owns.
"""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

LABEL = "keelson.k3s/verify"
SERVER = "keelson.k3s/verify-server"
PORT = 8080
GREETING = "keelson-verify"
JOBS = "/apis/batch/v1/namespaces/kube-system/jobs"
DAEMON_SETS = "/apis/apps/v1/namespaces/kube-system/daemonsets"
# The large page fills some twenty packets of the usual size, and several of a network with jumbo frames.
_SERVE = (
    f"echo {GREETING} > /www/small && printf '%32768s' . > /www/large && echo {GREETING} && "
    f"exec httpd -f -p {PORT} -h /www"
)
# k3s's archive has it for the helper pod of local-storage.
_BUSYBOX = re.compile(r"[^\s\"']*rancher/(?:mirrored-)?library-busybox:[\w.-]+")
_LATEST_BUSYBOX = "rancher/mirrored-library-busybox:1.37.0"


def choose_image(nodes: list[dict[str, Any]], helper_pod: str, registry: str) -> str:
    """Return the BusyBox that most nodes have; or else the one in local-storage's `helper_pod`, or else the latest."""
    names = (
        name for node in nodes for image in node["status"].get("images") or [] for name in image.get("names") or []
    )
    if present := Counter(filter(_BUSYBOX.fullmatch, names)).most_common(1):
        return str(present[0][0])
    named = _BUSYBOX.search(helper_pod)
    return named[0] if named else "/".join(filter(None, [registry, _LATEST_BUSYBOX]))


def job(name: str, image: str, lifetime: int) -> dict[str, Any]:
    """Return the Job that owns the other objects.

    It needs a pod, since older controllers start no clock for a Job without one.
    """
    pod = {**_pod(image), "restartPolicy": "Never", "schedulerName": "keelson-none"}
    template = {"metadata": {"labels": {LABEL: name}}, "spec": pod}
    spec = {"activeDeadlineSeconds": lifetime, "ttlSecondsAfterFinished": 0}
    return {"metadata": {"name": name, "labels": {LABEL: name}}, "spec": {**spec, "template": template}}


def daemon_set(owner: dict[str, Any], image: str, left_out: list[str]) -> dict[str, Any]:
    """Return the DaemonSet of the test pods.

    `left_out` are the nodes that are not Ready or are going, where a pod could not be deleted again.
    """
    metadata, pod = _owned_by(owner), _pod(image)
    if left_out:
        term = {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [name]} for name in left_out]}
        pod["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        }
    template = {"metadata": {"labels": metadata["labels"]}, "spec": pod}
    return {"metadata": metadata, "spec": {"selector": {"matchLabels": metadata["labels"]}, "template": template}}


def service(owner: dict[str, Any]) -> dict[str, Any]:
    metadata = _owned_by(owner)
    spec = {"selector": metadata["labels"], "ports": [{"port": PORT}], "ipFamilyPolicy": "PreferDualStack"}
    return {"metadata": metadata, "spec": spec}


def _owned_by(owner: dict[str, Any]) -> dict[str, Any]:
    name, uid = owner["metadata"]["name"], owner["metadata"]["uid"]
    reference = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "blockOwnerDeletion": True}
    return {"name": name, "labels": {LABEL: name, SERVER: "true"}, "ownerReferences": [reference]}


def _pod(image: str) -> dict[str, Any]:
    """Return a pod that meets the `restricted` standard, tolerates every taint and displaces nothing."""
    container = {
        "name": "verify",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", _SERVE],
        "volumeMounts": [{"name": "www", "mountPath": "/www"}],
        "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"memory": "64Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
    }
    return {
        "containers": [container],
        "volumes": [{"name": "www", "emptyDir": {"medium": "Memory"}}],
        "securityContext": {"runAsNonRoot": True, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"operator": "Exists"}],
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
    }
