# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What MIC and NMI may do: only what their code uses."""

from __future__ import annotations

from collections.abc import Iterable

from ..kube.objects import Key, Object, new
from . import crds
from .wanted import Wanted

API = "rbac.authorization.k8s.io/v1"


def rule(group: str, resources: str, verbs: str) -> Object:
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


def grant(name: str, namespace: str | None, account: Key, rules: list[Object]) -> list[Object]:
    """Return a role and its binding; for the whole cluster if there is no namespace."""
    kind = "Role" if namespace else "ClusterRole"
    binding = {
        "roleRef": {"apiGroup": API.partition("/")[0], "kind": kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": account[0], "name": account[1]}],
    }
    return [new(API, kind, name, namespace, rules=rules), new(API, f"{kind}Binding", name, namespace, **binding)]


def for_mic(wanted: Wanted) -> list[Object]:
    account = wanted.namespace, "mic"
    rules = [
        rule("", "pods nodes", "list watch"),
        rule("", "events", "create patch"),
        rule(crds.GROUP, "azureidentities azureidentitybindings", "list watch"),
        rule(crds.GROUP, "azureassignedidentities", "list watch create update patch delete"),
    ]
    lock = [rule("", "endpoints", "get create update")]
    made = grant("keelson-mic-election", wanted.options["leader_election_namespace"], account, lock)
    if wanted.options["enable_type_upgrade"]:
        rules.append(
            rule(crds.GROUP, "azureidentities azureidentitybindings azurepodidentityexceptions", "list update")
        )
        made += grant("keelson-mic-upgrade", wanted.namespace, account, [rule("", "configmaps", "get create update")])
    return [*grant("keelson-mic", None, account, rules), *made]


def for_nmi(wanted: Wanted, secrets: Iterable[Key]) -> list[Object]:
    account = wanted.namespace, "nmi"
    rules = [
        rule("", "pods", "list watch"),
        rule(crds.GROUP, "azureassignedidentities azurepodidentityexceptions", "list watch"),
    ]
    made = grant("keelson-nmi", None, account, rules)
    names: dict[str, list[str]] = {}
    for namespace, name in sorted(set(secrets)):
        names.setdefault(namespace, []).append(name)
    for namespace, own in names.items():
        made += grant("keelson-nmi-secrets", namespace, account, [{**rule("", "secrets", "get"), "resourceNames": own}])
    return made
