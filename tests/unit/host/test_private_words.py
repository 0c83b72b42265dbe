"""What the kubelet repeats of a workload, in its log and its events, reaches neither a message nor the archive."""

from types import SimpleNamespace

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.kube import pods
from ansible_collections.keelson.k3s.plugins.module_utils.node import diagnosis
from ansible_collections.keelson.k3s.plugins.module_utils.node.rollout import logs

HEAD = "E0101 00:00:00.1 8 kuberuntime_manager.go:1] container &Container{Name:c,Image:shop:1,Command:[],Args:["
TAIL = "],Env:[]EnvVar{EnvVar{Name:DB,Value:hidden,ValueFrom:nil,},},} start failed in pod web_shop(1): ErrImagePull"


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        ([f"{HEAD}--set-string dbKey=hidden{TAIL}"], "{Name:c,Image:shop:1,} start failed in pod web_shop(1): Err"),
        ([f"{HEAD}sh -c", "\tlogin hidden || echo rejected", f"\t{TAIL}"], "Image:shop:1,} start failed in pod web"),
        ([f"{HEAD}--key hidden", "\thidden", "E0101 then this", f"{HEAD}{TAIL}"], "then this"),
        (["\tlogin hidden", f"\t{TAIL}", "E0101 then this"], "ErrImagePull"),
        (['E0101 1 remote.go:1] "ExecSync cmd from runtime service failed" err="late" cmd=["login","hidden"]'], "late"),
        (['I0101 1 prober.go:1] "Probe failed" pod="shop/web" output=<', "\thidden", " >"], "shop/web"),
        (['E0101 1 handlers.go:1] "Exec lifecycle hook for Container in Pod failed" execCommand=["hidden"]'], "hook"),
    ],
)
def test_a_log_keeps_the_failure_and_not_the_containers_settings(lines, kept, monkeypatch, tmp_path):
    monkeypatch.setattr(diagnosis, "init", SimpleNamespace(log=lambda role, since: lines))
    monkeypatch.setattr(diagnosis, "_COMMANDS", ())
    monkeypatch.setattr(diagnosis, "NODE_DIR", str(tmp_path))
    files = diagnosis.collect("agent", str(tmp_path), None, False)["files"]
    assert kept in files["k3s.log"]
    assert "hidden" not in "".join([*files.values(), *logs.telling_lines(lines)])


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Readiness probe failed: postgres://app:hidden@db\nis down", "Readiness probe failed"),
        ("Liveness probe errored: dial hidden", "Liveness probe errored"),
        ("Readiness probe warning: Probe terminated redirects, Response body: hidden", "Readiness probe warning"),
        ("Startup probe failed: HTTP probe failed with statuscode: 503", None),
        ("Readiness probe failed: dial tcp 10.42.0.5:80: connect: connection refused", None),
        (
            'Readiness probe failed: Get "http://10.42.0.5:80/up?key=hidden": context deadline exceeded',
            'Readiness probe failed: Get "http://10.42.0.5:80/up": context deadline exceeded',
        ),
        ('Exec lifecycle hook ([login hidden]) for Container "c" failed - message: "hidden"', "Exec lifecycle hook"),
        ('MountVolume.SetUp failed for volume "a"', None),
    ],
)
def test_a_pods_warning_has_the_kubelets_words_and_not_the_workloads(message, shown):
    api = SimpleNamespace(items=lambda path, query: [{"type": "Warning", "message": message}])
    assert pods.last_warning(api, "shop", "1") == (shown or message)
