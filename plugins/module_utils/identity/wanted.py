# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""All that the user wants of MIC, checked without a look at the cluster."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from ..download import checked_url
from ..errors import KeelsonError
from ..kube.objects import Key, Object
from ..parse import seconds, truth
from . import credentials, declared, flags, values
from .credentials import Credentials
from .values import BadValueError, Fields

VERSION = "v1.8.17"
REGISTRY = "mcr.microsoft.com"
NAMESPACE = "aad-pod-identity"
KEYS = (
    *("namespace", "state", "deploy", "azure", "options", "nmi_options", "images", "replicas", "resources"),
    *("node_selector", "tolerations", "identities", "bindings", "exceptions", "prune", "wait", "wait_timeout"),
    "proxy",
)
IMAGE_KEYS = ("registry", "mic", "nmi", "pull_secrets")
TOLERATION_KEYS = ("key", "operator", "value", "effect")
_RESOURCES = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"cpu": "200m", "memory": "1Gi"}}


@dataclass(frozen=True)
class Wanted:
    namespace: str
    present: bool
    deploy: bool
    credentials: Credentials
    options: dict[str, Any]
    nmi_options: dict[str, Any]
    images: dict[str, str]
    pull_secrets: list[str]
    replicas: int
    resources: Object
    node_selector: dict[str, str]
    tolerations: list[Object]
    objects: list[Object]
    # The identities that are confined to their namespace only because that is the default.
    confined_by_default: set[Key]
    # None, the role's default, prunes unless all three lists are empty.
    prune: bool | None
    wait: bool
    timeout: int
    proxy: str = field(repr=False)

    @property
    def secret(self) -> dict[str, str]:
        """The content of MIC's Secret. A proxy's URL may hold a password."""
        return {**self.credentials.secret, **({credentials.PROXY: self.proxy} if self.proxy else {})}


def read(given: Fields) -> Wanted:
    """Read the options of MIC and NMI. What is wrong goes to `given.problems`."""
    namespace = given.get("namespace", values.namespace_name, NAMESPACE)
    present = given.get("state", values.one_of("present", "absent"), "present") == "present"
    deploy = given.get("deploy", values.flag, True)
    options = flags.read(given.child("options", flags.MIC), flags.MIC)
    options["leader_election_namespace"] = options["leader_election_namespace"] or namespace
    images = given.child("images", IMAGE_KEYS)
    folder = f"{images.get('registry', values.image, REGISTRY)}/oss/azure/aad-pod-identity"
    azure = given.child("azure", credentials.KEYS)
    objects, confined_by_default = declared.read(given)
    return Wanted(
        namespace=namespace,
        present=present,
        deploy=deploy,
        credentials=credentials.read(azure, bool(options["cloudconfig"]), present and deploy),
        options=options,
        nmi_options=flags.read(given.child("nmi_options", flags.NMI), flags.NMI),
        images={name: images.get(name, values.image, f"{folder}/{name}:{VERSION}") for name in ("mic", "nmi")},
        pull_secrets=images.get("pull_secrets", values.list_of(values.object_name), []),
        replicas=given.get("replicas", values.whole(1, 100), 2),
        resources=read_resources(given, _RESOURCES),
        node_selector={"kubernetes.io/os": "linux", **given.get("node_selector", values.labels, {})},
        tolerations=[_toleration(fields) for fields in given.children("tolerations", TOLERATION_KEYS)],
        objects=objects,
        confined_by_default=confined_by_default,
        prune=given.get("prune", values.flag, None),
        wait=given.get("wait", values.flag, True),
        timeout=given.get("wait_timeout", timeout, 300),
        proxy=given.get("proxy", _proxy, ""),
    )


def _proxy(value: Any) -> str:
    url = values.line(value)
    if url.lower() == "none" or truth(url) is False:
        return ""
    try:
        if truth(url) is None:
            return checked_url(url if "://" in url else f"http://{url}", "")
    except KeelsonError:
        pass
    raise BadValueError("is not a proxy's URL. Write it like http://host:3128, and percent-encode any password.")


def timeout(value: Any) -> int:
    word = values.text(value)
    try:
        return seconds(word, "")
    except KeelsonError as error:
        raise BadValueError(str(error).lstrip()) from None


def read_resources(given: Fields, defaults: dict[str, dict[str, str]]) -> Object:
    resources = given.child("resources", defaults)
    made = {}
    for part, amounts in defaults.items():
        fields = resources.child(part, amounts)
        made[part] = {name: fields.get(name, _quantity, amount) for name, amount in amounts.items()}
    for name, request in made["requests"].items():
        if _amount(request) > _amount(limit := made["limits"][name]):
            resources.refuse(f"requests.{name}", f"is {request}, above the limit of {limit}. Raise that too.")
    return made


_QUANTITY = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,3})?)(m|k|M|G|Ki|Mi|Gi|)")
_SCALES = {"m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}


def _quantity(value: Any) -> str:
    if not _QUANTITY.fullmatch(values.text(value)):
        raise BadValueError(f"is {values.shown(value)}. Write a quantity such as 200m or 512Mi.")
    return values.text(value)


def _amount(quantity: str) -> float:
    ((number, unit),) = _QUANTITY.findall(quantity)
    return float(number) * _SCALES[unit]


def _toleration(fields: Fields) -> Object:
    made = {
        "key": fields.get("key", lambda key: next(iter(values.labels({values.text(key): ""}))), ""),
        "operator": fields.get("operator", values.one_of("Equal", "Exists"), "Equal" if "key" in fields else "Exists"),
        "value": fields.get("value", values.label_value, ""),
        "effect": fields.get("effect", values.one_of("NoSchedule", "PreferNoSchedule", "NoExecute"), ""),
    }
    if made["operator"] == "Exists":
        fields.forbid(("value",), "without a key, or with the operator Exists, no value is compared")
    elif "key" not in fields:
        fields.refuse("key", "is missing. The operator Equal needs one.")
    return {name: value for name, value in made.items() if value}
