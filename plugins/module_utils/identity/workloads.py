# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""MIC's Deployment and Secret, and NMI's DaemonSet."""

from __future__ import annotations

import hashlib
import hmac
import json
from typing import Any

from ..kube.objects import Object, new
from . import flags
from .credentials import PROXY, VARIABLES
from .wanted import Wanted

SECRET = "aadpodidentity-admin-secret"
CREDENTIALS_MARK = "keelson.k3s/credentials"
# The kubelet fills in the API's address. The metadata service speaks HTTP, for which no proxy is set.
_NO_PROXY = "$(KUBERNETES_SERVICE_HOST),10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,fc00::/7"
_NMI_RESOURCES = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"cpu": "200m", "memory": "512Mi"}}
CONFINED = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
NOT_ROOT = {"runAsNonRoot": True, "runAsUser": 65532, "runAsGroup": 65532}


def pod_labels(component: str) -> dict[str, str]:
    return {"app.kubernetes.io/name": "aad-pod-identity", "app.kubernetes.io/component": component}


def secret(wanted: Wanted) -> Object:
    return new("v1", "Secret", SECRET, wanted.namespace, type="Opaque", stringData=wanted.secret)


def mic(wanted: Wanted, secret_uid: str) -> Object:
    """Return MIC's Deployment.

    It is named mic because NMI lets only such pods of MIC's namespace use the VM's own identity.
    """
    options = wanted.options
    files = {name: options[name] for name in ("cloudconfig", "kubeconfig") if options[name]}
    container = _container("mic", wanted, options, flags.mic_arguments(options), wanted.resources)
    container["env"] = [
        from_field("MIC_POD_NAMESPACE", "metadata.namespace"),
        from_field("MIC_POD_NAME", "metadata.name"),
    ]
    if files and not options["cloudconfig"]:
        # MIC then watches its working folder, and the image's is closed to a root without capabilities.
        container["workingDir"] = "/"
    # Files of the host that hold credentials belong to root.
    container["securityContext"] = {**CONFINED, **({"runAsUser": 0} if files else NOT_ROOT)}
    template = _template("mic", wanted, container, options, affinity=spread(pod_labels("mic")))
    if wanted.tolerations:
        template["spec"]["tolerations"] = wanted.tolerations
    _mount(template, {name: (path, "File", True) for name, path in files.items()})
    _give_secret(template, wanted.secret, secret_uid)
    spec = {"replicas": wanted.replicas, "selector": {"matchLabels": pod_labels("mic")}, "template": template}
    return new("apps/v1", "Deployment", "mic", wanted.namespace, spec=spec)


def nmi(wanted: Wanted, secret_uid: str) -> Object:
    arguments = flags.nmi_arguments(wanted.nmi_options, wanted.namespace, wanted.options["force_namespaced"])
    container = _container("nmi", wanted, wanted.nmi_options, arguments, _NMI_RESOURCES)
    for port in container["ports"]:
        port["hostPort"] = port["containerPort"]
    container["env"] = [from_field("NODE_NAME", "spec.nodeName")]
    capabilities = {"drop": ["ALL"], "add": ["DAC_READ_SEARCH", "NET_ADMIN", "NET_RAW"]}
    container["securityContext"] = {"runAsUser": 0, "capabilities": capabilities}
    template = _template(
        "nmi",
        wanted,
        container,
        wanted.nmi_options,
        hostNetwork=True,
        dnsPolicy="ClusterFirstWithHostNet",
        tolerations=[{"operator": "Exists"}],
        priorityClassName="system-node-critical",
    )
    # NMI exits unless it can read the kubelet's defaults. k3s has none, and an empty file will do.
    files = {"xtables-lock": ("/run/xtables.lock", False), "kubelet-defaults": ("/etc/default/kubelet", True)}
    _mount(template, {name: (path, "FileOrCreate", read_only) for name, (path, read_only) in files.items()})
    _give_secret(template, {PROXY: wanted.proxy} if wanted.proxy else {}, secret_uid)
    spec = {"selector": {"matchLabels": pod_labels("nmi")}, "template": template}
    return new("apps/v1", "DaemonSet", "nmi", wanted.namespace, spec=spec)


def from_field(variable: str, path: str) -> Object:
    return {"name": variable, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": path}}}


def spread(labels: dict[str, str]) -> Object:
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"}
    preferred = [{"weight": 100, "podAffinityTerm": term}]
    return {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}


def probe(path: str, delay: int, period: int, **more: int) -> Object:
    return {"httpGet": {"path": path, "port": "health"}, "initialDelaySeconds": delay, "periodSeconds": period, **more}


def named_ports(**ports: int) -> list[Object]:
    return [{"name": name, "containerPort": port, "protocol": "TCP"} for name, port in ports.items()]


def _container(name: str, wanted: Wanted, options: Object, arguments: list[str], resources: Object) -> Object:
    return {
        "name": name,
        "image": wanted.images[name],
        "imagePullPolicy": "IfNotPresent",
        "args": arguments,
        "ports": named_ports(health=options["http_probe_port"], metrics=options["prometheus_port"]),
        "livenessProbe": probe("/healthz", 10, 5),
        "readinessProbe": probe("/healthz", 2, 5),
        "resources": resources,
        # So that a pod that dies at its start says why in its status.
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _template(name: str, wanted: Wanted, container: Object, options: Object, **more: Any) -> Object:
    scrape = {"prometheus.io/scrape": "true", "prometheus.io/port": str(options["prometheus_port"])}
    spec = {"serviceAccountName": name, "nodeSelector": wanted.node_selector, "containers": [container], **more}
    if wanted.pull_secrets:
        spec["imagePullSecrets"] = [{"name": each} for each in wanted.pull_secrets]
    return {"metadata": {"labels": pod_labels(name), "annotations": scrape}, "spec": spec}


def _give_secret(template: Object, stored: dict[str, str], secret_uid: str) -> None:
    """Put these keys of the Secret into the pod's environment, so that a new value rolls the pods."""
    environment = template["spec"]["containers"][0]["env"]
    environment += [
        {"name": VARIABLES[key], "valueFrom": {"secretKeyRef": {"name": SECRET, "key": key}}} for key in stored
    ]
    if PROXY in stored:
        environment.append({"name": "NO_PROXY", "value": _NO_PROXY})
    if stored:
        # Keyed, so that those who may read the workload but not the Secret cannot try guesses against it.
        mark = hmac.new(secret_uid.encode(), json.dumps(stored, sort_keys=True).encode(), hashlib.sha256)
        template["metadata"]["annotations"][CREDENTIALS_MARK] = mark.hexdigest()[:32]


def _mount(template: Object, files: dict[str, tuple[str, str, bool]]) -> None:
    for name, (path, kind, read_only) in files.items():
        mount = {"name": name, "mountPath": path, **({"readOnly": True} if read_only else {})}
        template["spec"].setdefault("volumes", []).append({"name": name, "hostPath": {"path": path, "type": kind}})
        template["spec"]["containers"][0].setdefault("volumeMounts", []).append(mount)
