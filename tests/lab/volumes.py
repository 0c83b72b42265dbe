"""Claims of k3s's default storage class, made as a user makes them. They work on the stand-in and on real k3s."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from . import images
from .base import LabError, wait_for
from .workload import RESTRICTED

# Runs kubectl with these words, and `input` if given. It returns the output, or raises a LabError.
Kubectl = Callable[..., str]


def claim(kubectl: Kubectl, node: str, name: str, mounted: bool = False, seconds: float = 150) -> str:
    """Make the claim `NAMESPACE/CLAIM` on the node, wait until it is bound, and return its folder there.

    If `mounted`, a Deployment of the claim's name keeps a pod on it, with the volume at /data.
    """
    namespace, _, short = name.partition("/")
    # The scheduler writes this annotation for a claim's first pod. Written here, it needs no pod.
    metadata = {"name": short, "annotations": {"volume.kubernetes.io/selected-node": node}}
    spec = {
        "storageClassName": "local-path",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "64Mi"}},
    }
    objects = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec},
        *([deployment(short, ["sleep", "2147483647"])] if mounted else []),
    ]
    where = f"--namespace={namespace}"
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    kubectl(where, "apply", "--validate=false", "--filename=-", input=listed)

    def shows(kind: str, field: str) -> str:
        return kubectl(where, "get", kind, short, f"--output=jsonpath={{.status.{field}}}")

    if not wait_for(lambda: shows("persistentvolumeclaim", "phase") == "Bound", seconds, pause=0.5):
        pods = kubectl("--namespace=kube-system", "get", "pods", "--output=wide")
        raise LabError(f"After {seconds} s the claim {name} is not bound.\n{kubectl(where, 'get', 'events')}\n{pods}")
    if mounted and not wait_for(lambda: shows("deployment", "readyReplicas"), seconds, pause=0.5):
        raise LabError(f"After {seconds} s no pod runs on the claim {name}.\n{kubectl(where, 'get', 'events')}")
    return folder(kubectl, name)


def folder(kubectl: Kubectl, name: str) -> str:
    """Return the folder of the bound claim `NAMESPACE/CLAIM`, as its volume names it."""
    namespace, _, short = name.partition("/")
    found = json.loads(kubectl(f"--namespace={namespace}", "get", "persistentvolumeclaim", short, "--output=json"))
    spec = json.loads(kubectl("get", "persistentvolume", found["spec"]["volumeName"], "--output=json"))["spec"]
    return str((spec.get("local") or spec["hostPath"])["path"])


def deployment(name: str, command: list[str], image: str = images.BUSYBOX) -> dict[str, Any]:
    """Return a Deployment of one pod, which has the claim of the same name at /data."""
    container = {
        "name": name,
        "image": image,
        "command": command,
        "securityContext": RESTRICTED,
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    pod = {
        "terminationGracePeriodSeconds": 1,
        "containers": [container],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}],
    }
    spec = {
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    }
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
