# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Names Kubernetes objects by kind, and reads and writes them as plain dictionaries. rest.py sends the requests."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from ..errors import KeelsonError, NoAnswer
from .objects import Object
from .rest import ApiError, Rest


@dataclass(frozen=True)
class Kind:
    """A type of object. The default plural follows the usual English rule."""

    api_version: str
    name: str
    plural: str = ""

    @classmethod
    def of(cls, document: Object) -> Kind:
        return cls(document["apiVersion"], document["kind"])

    @property
    def resource(self) -> str:
        word = self.name.lower()
        if self.plural or word == "endpoints":
            return self.plural or word
        if word.endswith("y") and word[-2] not in "aeiou":
            return f"{word[:-1]}ies"
        return f"{word}es" if word.endswith("s") else f"{word}s"

    def path(self, name: str | None = None, namespace: str | None = None) -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"{root}/{self.api_version}{scope}/{self.resource}" + (f"/{quote(name, safe=':')}" if name else "")

    def label(self, name: str | None = None, namespace: str | None = None) -> str:
        """Return the likes of `Service cattle-system/rancher`, or `pods in kube-system`."""
        if not name:
            return self.resource + (f" in {namespace}" if namespace else "")
        return f"{self.name} {namespace}/{name}" if namespace else f"{self.name} {name}"


NAMESPACE = Kind("v1", "Namespace")
SECRET = Kind("v1", "Secret")
POD = Kind("v1", "Pod")
DEPLOYMENT = Kind("apps/v1", "Deployment")
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")


def locate(document: Object) -> tuple[Kind, str, str | None]:
    """Return the kind, name and namespace, as `get` and `delete` take them."""
    return Kind.of(document), document["metadata"].get("name", ""), document["metadata"].get("namespace")


class Client:
    """Requests by kind. It ignores check mode, so write through sync.Session."""

    def __init__(self, rest: Rest) -> None:
        self.rest = rest

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Object | None:
        """Return the object, or None if it or its CRD is not there."""
        return self.rest.get(kind.path(name, namespace), kind.label(name, namespace))

    def items(self, kind: Kind, namespace: str | None = None, labels: str = "", fields: str = "") -> Iterator[Object]:
        """Yield each object; nothing if the CRD is absent. No namespace means all of them."""
        query = urlencode(
            {key: value for key, value in (("labelSelector", labels), ("fieldSelector", fields)) if value}
        )
        listed = self.rest.items(kind.path(None, namespace), query, missing_ok=True, what=kind.label(None, namespace))
        return ({"apiVersion": kind.api_version, "kind": kind.name, **item} for item in listed)

    def serves(self, kind: Kind, subresource: str = "") -> bool:
        """Return whether the API knows this kind. A CRD is served a moment after it is created."""
        group = self.rest.get(kind.path().rpartition("/")[0], f"the API group {kind.api_version}") or {}
        return f"{kind.resource}/{subresource}".rstrip("/") in (each["name"] for each in group.get("resources") or [])

    def create(self, document: Object, quiet: bool = False) -> Object:
        kind, name, namespace = locate(document)
        return self.rest.send("POST", kind.path(None, namespace), document, kind.label(name, namespace), quiet=quiet)

    def replace(self, document: Object, quiet: bool = False, subresource: str = "") -> Object:
        """Write the whole object. A stale resourceVersion gives ApiError 409. Session.edit reads again and retries."""
        kind, name, namespace = locate(document)
        path = kind.path(name, namespace) + (f"/{subresource}" if subresource else "")
        return self.rest.send("PUT", path, document, kind.label(name, namespace), quiet=quiet)

    def patch(self, kind: Kind, name: str, namespace: str | None, changes: Object, subresource: str = "") -> Object:
        """Apply a JSON merge patch, in which None removes a key."""
        path = kind.path(name, namespace) + (f"/{subresource}" if subresource else "")
        return self.rest.send("PATCH", path, changes, kind.label(name, namespace))

    def delete(self, kind: Kind, name: str, namespace: str | None = None, uid: str | None = None) -> bool:
        """Delete the object, and return whether it was there. With `uid`, a newer one of the same name is spared."""
        return self.rest.delete(kind.path(name, namespace), kind.label(name, namespace), uid=uid, cascade=True)

    def wait_ready(self, timeout: float) -> None:
        """Wait for the API to come up. A refused credential or certificate fails at once."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                self.rest.text("/readyz", "its readiness")
                return
            except NoAnswer as error:
                if error.lasting or time.monotonic() >= deadline:
                    raise
            except ApiError as error:
                if error.status == 403:  # it answers, and the first real request will name the permission
                    return
                if error.status == 401 or error.status == 404:
                    raise
                if time.monotonic() >= deadline:
                    raise KeelsonError(
                        f"The Kubernetes API at {self.rest.url} answers but was not ready within {timeout:g} s "
                        f"(status {error.status}); see the log of its server."
                    ) from None
            time.sleep(max(0, min(1, deadline - time.monotonic())))
