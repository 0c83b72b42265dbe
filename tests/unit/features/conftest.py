"""The plan's hosts in memory, with real files for what the add-ons write."""

import os
import shutil
from pathlib import Path

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils import files
from ansible_collections.keelson.k3s.plugins.module_utils.node import notes
from ansible_collections.keelson.k3s.plugins.module_utils.node.features import images as archives
from ansible_collections.keelson.k3s.plugins.module_utils.node.features import labels, load_balancer
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.manifests import deploy
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.shared import owned
from ansible_collections.keelson.k3s.plugins.plugin_utils.features import images
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.registries.options import DEFAULT_PATH

from tests.unit.plan.world import World


class Site(World):
    """`lan` is what each host finds out about the virtual IP, and `on_node` the TLS files that are its own."""

    def __init__(self, folder, monkeypatch, *counts, **variables):
        self._folder, self._monkeypatch, self.on_node = folder, monkeypatch, []
        self.lan = {"link": {"interface": "eth0", "network": "192.0.2.0/24"}, "neighbour": None, "program": None}
        self.lan["read_only"] = False
        # What a server's API says of the add-ons, and what each node lacks of its CNI.
        self.live, self.cni = {"cilium": None, "metallb": None}, {}
        self.without_btf, self.shares_bpf = set(), {}
        # Called with a server's `contents`, to add what has drifted.
        self.compare = lambda contents: {}
        super().__init__(*counts, **variables)

    def file(self, name, path):
        return self._folder / name / path.lstrip("/")

    def chart(self, addon, name="s1"):
        """The spec of a HelmChart among the server's manifests, with its values read."""
        text = self.file(name, f"/var/lib/rancher/k3s/server/manifests/keelson-{addon}.yaml").read_text()
        spec = list(yaml.safe_load_all(text))[-1]["spec"]
        return {**spec, "values": yaml.safe_load(spec["valuesContent"])}

    def _survey(self, name):
        self._monkeypatch.setattr(notes, "CONFIG_DIR", str(self._folder / name))
        groups, root = owned.groups(), str(self._folder / name)
        paths = [path for group in groups.values() for path in group.get("paths", [])]
        for group in groups.values():
            group["paths"] = [path.removeprefix(root) for path in group.get("paths", [])]
        text = files.read_text(root + DEFAULT_PATH)
        self[name]["contents"] = {
            "groups": groups,
            "files": {path.removeprefix(root): owned.describe(path) for path in paths},
            "manifests": {Path(path).stem: files.read_text(path) for path in paths if "/manifests/" in path},
            "archives": {path.removeprefix(root): sha256 for path, sha256 in archives.noted().items()},
            "registries": {"path": DEFAULT_PATH, "text": text, "tls_files": self.on_node},
            "vip": {"python": "/usr/bin/python3", "openrc": False, "running": "vip" in groups, **self.lan},
            "btf": name not in self.without_btf,
            "shares_bpf": self.shares_bpf.get(name),
            "error": None,
            "cni": self.cni.get(name),
            "live": self.live,
        }
        self[name]["contents"].update(self.compare(self[name]["contents"]))
        return super()._survey(name)

    def run(self):
        plan = self.plan()
        super().run()
        for node, assets in images.to_send(plan).items():
            folder = self.file(node.name, "/var/lib/rancher/k3s/agent/images")
            folder.mkdir(parents=True, exist_ok=True)
            for asset in assets:
                shutil.copy(asset.path, folder)
        for node in plan.cluster.nodes:
            for step in node.steps:
                if step.call.module == "_node_features":
                    self._do(node.name, step.call.function, **step.call.arguments)
        return self

    def _do(self, host, operation, /, files=(), folders=(), shared=None, **given):
        root = str(self._folder / host)
        self._monkeypatch.setattr(notes, "CONFIG_DIR", root)
        files, folders = {root + path: files[path] for path in files}, [root + each for each in folders]
        if operation == "owned.put":
            owned.put(given["group"], files, folders, shared and root + shared)
        elif operation == "images.settle":
            archives.settle({root + path: sha256 for path, sha256 in given["checksums"].items()})
        elif operation == "deploy.write":
            deploy.write(files, folders, given["objects"], given["versions"])
        elif operation == "deploy.settle":
            owned.note("manifests", objects=given["objects"], settled=bool(given["objects"]))
        elif operation in ("cni.wait", "cni.forget"):
            owned.note("cni", name="cilium" if operation == "cni.wait" else None)
        elif operation == "load_balancer.apply":
            self.live["pools"] = {"specs": load_balancer.shown(given["specs"]), "trouble": None}
        elif operation == "labels.set_labels_and_taints":
            entry = self.registered[given["name"]]
            entry.update(labels.outcome(entry, given["labels"], given["taints"]))
        elif operation == "keepalived.start":
            owned.put("vip", files)
            owned.note("vip", address=given["address"], started=1, settled=True)
            self.lan["program"] = "/usr/sbin/keepalived"
        elif operation == "keepalived.remove":
            owned.put("vip", {})
            owned.note("vip", address=None, started=None, settled=None)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """`site(3, 1, k3s_vip=...)` has three servers and an agent."""

    def make(*counts, **variables):
        return Site(tmp_path / f"site-{len(os.listdir(tmp_path))}", monkeypatch, *counts, **variables)

    return make


@pytest.fixture
def cluster(site, monkeypatch):
    """`cluster(holders, ...)` has run with those variables, and its API then shows these holders."""

    def make(holders, servers=1, **variables):
        made = site(servers, **variables).run()

        def survey(name):
            found = Site._survey(made, name)
            return {**found, "cluster": {**found["cluster"], "holders": holders}} if found["cluster"] else found

        monkeypatch.setattr(made, "_survey", survey)
        return made

    return make
