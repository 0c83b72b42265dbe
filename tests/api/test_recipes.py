"""The manual's recipe for a limited kubeconfig, run as it is written."""

import json
import os
import stat

from tests.api.server import NEWEST, eventually, oldest_is_long
from tests.docs.reader import blocks
from tests.lab.base import run
from tests.lab.kube import binaries
from tests.left_out import left_out


@oldest_is_long
def test_a_colleague_reads_one_namespace_until_that_is_taken_back(cluster, tmp_path):
    if cluster.version != NEWEST:
        left_out("the recipe is for v1.24 and later")
    (tmp_path / "k3s.kubeconfig").write_text(json.dumps(cluster.credentials("admin", ["system:masters"])))
    env = {"PATH": f"{binaries(NEWEST)}{os.pathsep}{os.defpath}", "HOME": str(tmp_path)}

    def shell(script, check=True):
        return run(["bash", "-ec", script], cwd=tmp_path, env=env, check=check)

    def refusal(words):
        return shell(f"kubectl --kubeconfig colleague.kubeconfig {words}", check=False).stderr

    (_, give), (_, take_back) = blocks("docs/recipes.md", "bash")
    shell(f"kubectl --kubeconfig k3s.kubeconfig create namespace shop || true\n{give}")
    assert stat.S_IMODE((tmp_path / "colleague.kubeconfig").stat().st_mode) == 0o600
    eventually(lambda: refusal("get serviceaccounts") == "")
    for words in ("get secrets", "get pods -n kube-system", "create configmap new"):
        assert "forbidden" in refusal(words)
    shell(take_back)
    eventually(lambda: refusal("get serviceaccounts") != "")
