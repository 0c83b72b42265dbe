"""The manual's recipes for molecule and for handing over to Flux or Argo CD. Neither of those two is run."""

import json
import os
import shutil
import time

import pytest
import yaml

from tests.docs import recipes
from tests.lab import images, kube, pods
from tests.lab.base import TOOLS
from tests.packaging import tools
from tests.scenarios.driver import Site, flat, variables_of

pytestmark = pytest.mark.long
SHOP = """
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: shop, namespace: shop}
stringData: {key: kept}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shop, namespace: shop}
spec: {storageClassName: local-path, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
"""


def test_an_entry_that_is_handed_over_keeps_its_objects(lab_up, tmp_path):
    site = Site(lab_up("server-1"), ["server-1"])
    site.run(k3s_manifests=[{"name": "shop", "content": SHOP}])

    def identities():
        kinds = ("namespace/shop", "secret/shop", "pvc/shop")
        found = json.loads(site.kubectl("get", *kinds, "--namespace=shop", "--output=json"))["items"]
        return [(each["metadata"]["uid"], each["metadata"].get("deletionTimestamp")) for each in found]

    before = identities()
    assert "k3s_delete_data=" in flat(site.run(fails=True))
    shutil.copy(site.inventory(), tmp_path / "inventory.yml")
    shutil.copy(site.lab.kubeconfig, tmp_path / "k3s.kubeconfig")
    env = {"PATH": os.pathsep.join(map(str, [TOOLS, kube.binaries(kube.KUBECTL_VERSION), os.defpath]))}
    for script in recipes.hand_over()[:2]:
        site.lab.run(["bash", "-ec", script], check=True, cwd=tmp_path, env={**env, "HOME": tmp_path})
    # A start applies every file anew, and k3s looks for changed ones every 15 seconds.
    site.lab.hosts["server-1"].run("systemctl restart k3s")
    time.sleep(20)
    site.run()
    site.assert_settled()
    assert identities() == before


def test_a_role_passes_its_molecule_scenario_and_leaves_nothing(lab_up, release, tmp_path):
    if reason := pods.unavailable():
        pytest.skip(reason)
    lab = lab_up("test-1")
    pods.prepare(lab.hosts["test-1"])
    inventory = recipes.write_role(tmp_path / "role")
    variables = {**variables_of(pods.runnable(release)), **yaml.safe_load(inventory.read_text())["all"]["vars"]}
    variables |= {"k3s_verify_image": images.BUSYBOX, "k3s_server_config": {"disable": pods.WITHOUT_IMAGES}}
    shutil.copy(lab.inventory(["test-1"], vars=variables), inventory)
    installed = tools.install(tools.build(tmp_path), tmp_path)
    env = {**tools.strangers_settings(tmp_path, installed), "HOME": tmp_path}
    done = lab.run(["molecule", "test"], check=True, cwd=tmp_path / "role", env=env, timeout=900)
    output = flat(done.stdout + done.stderr)
    assert "test-1 ok" in output and "/k3s.kubeconfig" in output
    assert list(tmp_path.glob("role/**/*kubeconfig")) == []
    assert lab.hosts["test-1"].run("test -e /usr/local/bin/k3s", check=False).returncode
