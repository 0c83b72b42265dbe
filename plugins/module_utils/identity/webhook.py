# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Workload Identity's admission webhook, under the names that the program expects."""

from __future__ import annotations

from ..kube.objects import Object, new
from . import rbac
from .federation import PREFIX
from .successor import Successor
from .workloads import CONFINED, NOT_ROOT, from_field, named_ports, probe, spread

NAMESPACE = "azure-workload-identity-system"
DEPLOYMENT = "azure-wi-webhook-controller-manager"
CONFIGURATION = "azure-wi-webhook-mutating-webhook-configuration"
HOOK = "mutation.azure-workload-identity.io"
ADMISSION = "admissionregistration.k8s.io"
_ACCOUNT = "azure-wi-webhook-admin"
_SECRET = "azure-wi-webhook-server-cert"
_SERVICE = "azure-wi-webhook-webhook-service"
_LABELS = {"azure-workload-identity.io/system": "true"}


def manifests(wanted: Successor, ca_bundle: str | None) -> list[Object]:
    """Return the webhook's objects, the Deployment last. The webhook fills in the Secret and `ca_bundle` itself."""
    account = NAMESPACE, _ACCOUNT
    cluster_rules = [
        rbac.rule("", "serviceaccounts", "get list watch"),
        rbac.rule(ADMISSION, "mutatingwebhookconfigurations", "get list watch"),
        {**rbac.rule(ADMISSION, "mutatingwebhookconfigurations", "update"), "resourceNames": [CONFIGURATION]},
    ]
    own_rules = [rbac.rule("", "secrets", "get list watch create update patch delete")]
    service = {"selector": _LABELS, "ports": [{"port": 443, "targetPort": 9443}]}
    budget = {"maxUnavailable": 1, "selector": {"matchLabels": _LABELS}}
    return [
        new("v1", "ServiceAccount", _ACCOUNT, NAMESPACE),
        *rbac.grant("keelson-workload-identity", None, account, cluster_rules),
        *rbac.grant("keelson-workload-identity", NAMESPACE, account, own_rules),
        new("v1", "Secret", _SECRET, NAMESPACE),
        new("v1", "Service", _SERVICE, NAMESPACE, spec=service),
        new("policy/v1", "PodDisruptionBudget", DEPLOYMENT, NAMESPACE, spec=budget),
        new(f"{ADMISSION}/v1", "MutatingWebhookConfiguration", CONFIGURATION, webhooks=[_hook(ca_bundle)]),
        _deployment(wanted),
    ]


def _hook(ca_bundle: str | None) -> Object:
    target = {"service": {"name": _SERVICE, "namespace": NAMESPACE, "path": "/mutate-v1-pod"}}
    return {
        "name": HOOK,
        "admissionReviewVersions": ["v1"],
        "clientConfig": {**target, **({"caBundle": ca_bundle} if ca_bundle else {})},
        # Only pods that ask for an identity wait for the webhook.
        "objectSelector": {"matchLabels": {f"{PREFIX}/use": "true"}},
        "failurePolicy": "Fail",
        "reinvocationPolicy": "IfNeeded",
        "sideEffects": "None",
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    }


def _deployment(wanted: Successor) -> Object:
    container = {
        "name": "manager",
        "image": wanted.image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["/manager"],
        "env": [
            from_field("POD_NAMESPACE", "metadata.namespace"),
            {"name": "AZURE_TENANT_ID", "value": wanted.tenant},
            {"name": "AZURE_ENVIRONMENT", "value": wanted.cloud},
            *({"name": name, "value": image} for name, image in wanted.proxy_images.items()),
        ],
        "ports": named_ports(webhook=9443, metrics=8095, health=9440),
        "livenessProbe": probe("/healthz", 15, 20, failureThreshold=6),
        "readinessProbe": probe("/readyz", 5, 5),
        # It caches every ServiceAccount of the cluster.
        "resources": {"requests": {"cpu": "100m", "memory": "32Mi"}, "limits": {"memory": "256Mi"}},
        "securityContext": {**CONFINED, **NOT_ROOT},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": "cert", "mountPath": "/certs", "readOnly": True}],
    }
    pod = {
        "serviceAccountName": _ACCOUNT,
        "priorityClassName": "system-cluster-critical",
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "affinity": spread(_LABELS),
        "imagePullSecrets": [{"name": name} for name in wanted.pull_secrets],
        "containers": [container],
        "volumes": [{"name": "cert", "secret": {"secretName": _SECRET}}],
    }
    template = {"metadata": {"labels": _LABELS}, "spec": pod}
    spec = {"replicas": wanted.replicas, "selector": {"matchLabels": _LABELS}, "template": template}
    return new("apps/v1", "Deployment", DEPLOYMENT, NAMESPACE, spec=spec)
