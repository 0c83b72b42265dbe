"""The manual's recipe for handing over to Flux or Argo CD. The test plays k3s's deploy controller."""

import json
import os

import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.kube.client import CRD, NAMESPACE, SECRET, Kind, locate
from ansible_collections.keelson.k3s.plugins.module_utils.node.features.manifests import deploy, holders
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.manifests.deletions import Deletions

from tests.api.rancher.world import define, thing
from tests.api.server import NEWEST, eventually, oldest_is_long
from tests.docs import recipes
from tests.lab.base import run
from tests.lab.kube import binaries

CLAIM, CHART = Kind("v1", "PersistentVolumeClaim"), Kind("helm.cattle.io/v1", "HelmChart")
SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
HASH = "objectset.rio.cattle.io/hash"


@oldest_is_long
def test_the_entry_goes_and_its_objects_stay(cluster, api, tmp_path):
    client = cluster.client
    handed = [thing(NAMESPACE, "handed"), thing(CLAIM, "db", "handed", spec=SPEC), thing(SECRET, "handed")]
    handed.append(thing(CHART, "shop", "kube-system", spec={"targetNamespace": "handed"}))
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump_all(handed))
    (tmp_path / "k3s.kubeconfig").write_text(json.dumps(cluster.credentials("admin", ["system:masters"])))
    define(client, CHART, "Namespaced")
    made, listed = [], []
    for each in (*handed, thing(SECRET, "forgotten")):
        kind, name, namespace = locate(each)
        marks = {"annotations": {deploy.OWNER: "keelson-shop"}, "labels": {HASH: "0"}}
        marks |= {"finalizers": ["wrangler.cattle.io/on-helm-chart-remove"]} if kind == CHART else {}
        marks |= {"namespace": "default"} if kind == SECRET else {}
        made.append(client.create({**each, "metadata": {**each["metadata"], **marks}}))
        listed.append([kind.api_version.rpartition("/")[0], kind.name, namespace or "default", name])
    record = client.create(thing(SECRET, "shop.v1", "handed", {"owner": "helm", "name": "shop", "status": "deployed"}))
    deploy.write({}, [], noted := {"keelson-shop": listed})

    def losses():
        return {each.name for each in Deletions(holders.collect(api, []), noted, {}, ()).losses(True)}

    def follow(script):
        own = "".join(line for line in script.splitlines(keepends=True) if line.startswith("kubectl "))
        env = {"PATH": f"{binaries(NEWEST)}{os.pathsep}{os.defpath}", "HOME": str(tmp_path)}
        run(["bash", "-ec", own], cwd=tmp_path, env=env, timeout=60)

    def living():
        found = (client.get(*locate(each)) for each in made)
        return [each["metadata"] for each in found if each and "deletionTimestamp" not in each["metadata"]]

    try:
        _, remove_marks, let_go = recipes.hand_over()
        assert losses() == {"handed", "handed/db", "helm:handed/shop"}
        follow(remove_marks)
        assert losses() == set()
        assert deploy.settle({}, {}, 0, api) == {}
        assert [each["uid"] for each in living()] == [each["metadata"]["uid"] for each in made[:-1]]
        assert [each["name"] for each in living() if HASH in each.get("labels", {})] == []
        follow(let_go)
        assert not client.get(CHART, "shop", "kube-system")
    finally:
        for each in filter(lambda each: client.get(*locate(each)), [*made[1:], record]):
            client.patch(*locate(each), {"metadata": {"finalizers": None}})
            client.delete(*locate(each))
        client.delete(CRD, "helmcharts.helm.cattle.io")
        eventually(lambda: not client.get(CRD, "helmcharts.helm.cattle.io"))
