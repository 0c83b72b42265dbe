"""k3s's deploy controller: apply each file in `server/manifests`, and record it in an Addon.

It deletes the objects of a file that is disabled, and those that have left a file.
"""

from __future__ import annotations

import hashlib
import json
import socket

import yaml

from .helm_kinds import drop_unknown_fields
from .runtime import BINARIES, command

OWNER, HASH = "objectset.rio.cattle.io/owner-name", "objectset.rio.cattle.io/hash"
ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
ADDONS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "addons.k3s.cattle.io"},
    "spec": {
        "group": "k3s.cattle.io",
        "scope": "Namespaced",
        "names": {"kind": "Addon", "plural": "addons"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": ANYTHING}],
    },
}


def _reference(item):
    kind = f"{item['kind']}.{item['apiVersion'].rpartition('/')[0]}".rstrip(".")
    return [kind, item["metadata"].get("namespace", "default"), item["metadata"]["name"]]


class Deployer:
    """Call it to apply what has changed. Like k3s, it applies everything once after a start."""

    def __init__(self, settings):
        self.settings, self.folder, self.applied = settings, settings.root / "manifests", {}
        self.kubectl = [BINARIES / "kubectl", f"--kubeconfig={settings.cred}/admin.kubeconfig", "--cache-dir="]

    def __call__(self):
        failures = []
        for path in sorted(self.folder.glob("[!.]*")):
            if path.suffix in (".yaml", ".yml", ".json"):
                try:
                    (self._withdraw if path.stem in self.settings.disabled else self._deploy)(path)
                except (OSError, yaml.YAMLError) as error:
                    failures.append(f"failed to process {path}: {error}")
        if failures:
            raise OSError("; ".join(failures))

    def _deploy(self, path):
        content = path.read_bytes()
        checksum = hashlib.sha256(content).hexdigest()
        if self.applied.get(path) == checksum:
            return
        documents = [document for document in yaml.safe_load_all(content) if document]
        objects = [item for document in documents for item in document.get("items", [document])]
        owner = f"k3s.cattle.io/v1, Kind=Addon{path.stem}kube-system"
        for item in objects:
            item["metadata"].setdefault("annotations", {})[OWNER] = path.stem
            labels = item["metadata"].get("labels") or {}
            item["metadata"]["labels"] = {**labels, HASH: hashlib.sha1(owner.encode()).hexdigest()}
            drop_unknown_fields(item)
        self._apply(ADDONS, *objects)
        metadata = {"name": path.stem, "namespace": "kube-system"}
        spec = {"source": str(path), "checksum": checksum, "objects": list(map(_reference, objects))}
        self._prune(path.stem, spec["objects"])
        self._apply({"apiVersion": "k3s.cattle.io/v1", "kind": "Addon", "metadata": metadata, "spec": spec})
        self.applied[path] = checksum

    def _prune(self, addon, kept):
        """Delete what the Addon had and its file now lacks, unless another has taken it over."""
        for kind, namespace, name in (
            self._get("addons.k3s.cattle.io", "kube-system", addon).get("spec", {}).get("objects", [])
        ):
            if [kind, namespace, name] not in kept:
                notes = self._get(kind, namespace, name).get("metadata", {}).get("annotations", {})
                if notes.get(OWNER) == addon:
                    command(*self.kubectl, "delete", "--ignore-not-found", "--wait=false", "-n", namespace, kind, name)

    def _get(self, kind, namespace, name):
        text = command(*self.kubectl, "get", "--ignore-not-found", "--output=json", "-n", namespace, kind, name)
        return json.loads(text or "{}")

    def _withdraw(self, path):
        """Delete a disabled manifest, with its objects and its Addon."""
        delete = [*self.kubectl, "delete", "--ignore-not-found", "--wait=false"]
        command(*delete, f"--filename={path}")
        command(*delete, "--namespace=kube-system", f"addons.k3s.cattle.io/{path.stem}")
        path.unlink()

    def _apply(self, *objects):
        options = ["--server-side", "--force-conflicts", "--validate=false", "--filename=-"]
        options.append(f"--field-manager=deploy@{socket.gethostname()}")
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        command(*self.kubectl, "apply", *options, text=listed)
