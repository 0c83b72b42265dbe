"""What a server does to Nodes: label its own, and clean up after any that is deleted."""

from __future__ import annotations

from . import web
from .runtime import log, now
from .supervisor import SECRETS

FINALIZER = "wrangler.cattle.io/node"
ETCD = "etcd.k3s.cattle.io"
ROLE = "node-role.kubernetes.io"


class NodeController:
    def __init__(self, settings, store, api):
        self.settings, self.store, self.api = settings, store, api

    def __call__(self, node):
        metadata = node["metadata"]
        path, finalizers = f"/api/v1/nodes/{metadata['name']}", metadata.get("finalizers", [])
        annotations = metadata.get("annotations", {})
        if "deletionTimestamp" in metadata:
            if FINALIZER in finalizers and self._remove_member(annotations):
                with web.tolerating(404):
                    self.api.read(f"{SECRETS}/{metadata['name']}.node-password.k3s", "DELETE")
                remaining = [name for name in finalizers if name != FINALIZER]
                self.api.send("PATCH", path, {"metadata": {"finalizers": remaining}}, "merge-patch+json")
            return
        if FINALIZER not in finalizers:
            self.api.patch(path, {"metadata": {"finalizers": [FINALIZER]}})
        if annotations.get(f"{ETCD}/remove") == "true":
            if f"{ETCD}/node-name" in annotations and self._remove_member(annotations):
                done = {f"{ETCD}/removed-node-name": annotations[f"{ETCD}/node-name"]}
                self.api.patch(path, {"metadata": {"annotations": {**done, f"{ETCD}/node-name": None}}})
        elif metadata["name"] == self.settings.host.name:
            self._describe_self(node, path)

    def _remove_member(self, annotations):
        """Tell whether the node has no member now. Too few healthy members raise an error, and so a new try."""
        if not self.store.managed or f"{ETCD}/node-name" not in annotations:
            return True
        members = self.store.client.members()
        for member in members:
            if member.get("name") == annotations[f"{ETCD}/node-name"]:
                if all(other is member or other.get("isLearner") for other in members):
                    log("error", "etcdserver: re-configuration failed due to not enough started members")
                    return False
                address = annotations.get(f"{ETCD}/node-address")
                log("info", f"Removing name={member['name']} id={member['ID']} address={address} from etcd")
                with web.tolerating(404):
                    self.store.client.member("remove", ID=member["ID"])
        return True

    def _describe_self(self, node, path):
        config, wanted = self.settings.config, {"labels": {}, "annotations": {}}
        if not config.on("disable-apiserver"):
            wanted["labels"][f"{ROLE}/control-plane"] = "true"
        if self.store.managed and not config.on("disable-etcd"):
            wanted["labels"][f"{ROLE}/etcd"] = "true"
            wanted["annotations"] = {
                f"{ETCD}/node-name": self.store.name,
                f"{ETCD}/node-address": self.settings.address,
            }
        if any(not values.items() <= node["metadata"].get(kind, {}).items() for kind, values in wanted.items()):
            self.api.patch(path, {"metadata": wanted})
        kinds = [condition["type"] for condition in node["status"].get("conditions", [])]
        if wanted["annotations"] and "EtcdIsVoter" not in kinds:
            condition = {
                "type": "EtcdIsVoter",
                "status": "True",
                "reason": "MemberNotLearner",
                "message": "Node is a voting member of the etcd cluster",
                "lastHeartbeatTime": now(),
                "lastTransitionTime": now(),
            }
            self.api.patch(f"{path}/status", {"status": {"conditions": [condition]}})
