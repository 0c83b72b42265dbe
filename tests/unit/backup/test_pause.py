"""Pausing a pod, with real cgroups and mounts, and reading its hooks."""

import contextlib
import os
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.volumes import hooks, pause, taking

from tests.lab.base import wait_for

V1, V2 = Path("/sys/fs/cgroup/freezer"), [Path("/sys/fs/cgroup"), Path("/sys/fs/cgroup/unified")]
HIERARCHIES = [*[V1] * V1.exists(), *(each for each in V2 if (each / "cgroup.controllers").exists())]
WRITER = "import time\nwhile True: print(); time.sleep(0.01)"


@pytest.fixture(params=HIERARCHIES, ids=str)
def start_pod(request, tmp_path, monkeypatch):
    """Return a function that starts a writer in a pod's cgroup, with a folder mounted, and returns the pod's UID."""
    if os.geteuid():
        pytest.skip("cgroups need root")
    monkeypatch.setattr(pause, "_CGROUPS", str(V1.parent if request.param == V1 else request.param))
    (tmp_path / "inside").mkdir()
    with contextlib.ExitStack() as stack:

        def start(folder, options="rw"):
            uid = str(uuid.uuid4())
            group = request.param / f"keelson-test-pod{uid.replace('-', '_')}.slice/container"
            group.mkdir(parents=True)
            stack.callback(group.parent.rmdir)
            stack.callback(group.rmdir)
            script = f'mount --bind -o {options} "$1" inside && echo $$ > "$2" && exec python3 -uc "$3" > log-{uid}'
            argv = ["unshare", "--mount", "sh", "-c", script, "-", folder, group / "cgroup.procs", WRITER]
            stack.callback(stack.enter_context(subprocess.Popen(argv, cwd=tmp_path)).kill)
            assert wait_for(lambda: is_writing(tmp_path / f"log-{uid}"), 20)
            return uid

        yield start


def is_writing(log):
    before = log.exists() and log.stat().st_size
    time.sleep(0.3)
    return log.exists() and log.stat().st_size > before


def test_only_the_pods_that_can_write_are_paused_and_not_for_too_long(start_pod, tmp_path):
    for name in ("a volume/part", "a volume2"):
        (tmp_path / name).mkdir(parents=True)
    whole, part = start_pod("a volume"), start_pod("a volume/part")
    others = [start_pod("a volume", "ro"), start_pod("a volume2")]
    pods = pause.writers(str(tmp_path / "a volume"))
    assert {pod.uid for pod in pods} == {whole, part}
    with pause.paused(pods, 60):
        assert [uid for uid in (whole, part) if is_writing(tmp_path / f"log-{uid}")] == []
        assert all(wait_for(lambda uid=uid: is_writing(tmp_path / f"log-{uid}"), 20) for uid in others)
    assert not any(map(pause.is_paused, pods))
    with pause.paused(pods, 2):
        assert wait_for(lambda: is_writing(tmp_path / f"log-{whole}"), 20)


def test_a_changed_file_gets_a_new_ctime_but_nothing_behind_a_link_does(tmp_path):
    (tmp_path / "real").mkdir()
    (file := tmp_path / "real/rows").touch(0o640)
    (tmp_path / "link").symlink_to("real")
    before = file.stat()
    time.sleep(0.05)
    taking._mark_as_changed(f"{tmp_path}/link/rows")
    assert file.stat().st_ctime_ns == before.st_ctime_ns
    taking._mark_as_changed(str(file))
    after = file.stat()
    assert after.st_ctime_ns > before.st_ctime_ns
    assert (after.st_mtime_ns, after.st_mode) == (before.st_mtime_ns, before.st_mode)


def hooks_of(**given):
    annotations = {
        "{}.hook.backup.velero.io/{}".format(*key.replace("_", "-").split("-", 1)): value
        for key, value in given.items()
    }
    statuses = [{"name": name, "containerID": f"containerd://{name}-id"} for name in ("side", "db")]
    metadata = {"name": "db-0", "namespace": "shop", "annotations": annotations}
    spec = {"containers": [{"name": "db"}, {"name": "side"}]}
    return hooks.read({"metadata": metadata, "spec": spec, "status": {"containerStatuses": statuses}})


def test_hooks_are_read_as_velero_reads_them():
    before, after = hooks_of(
        pre_command=' ["sh", "-c", "dump > x"]\n',
        post_command="/undo",
        post_container="side",
        post_timeout="2m",
        post_on_error="continue",
    )
    assert (before.command, before.container, before.seconds, before.may_fail) == (
        ["sh", "-c", "dump > x"],
        "db-id",
        30,
        False,
    )
    assert (after.command, after.container, after.seconds, after.may_fail) == (["/undo"], "side-id", 120, True)
    assert (
        hooks_of()
        == hooks_of(pre_command='["/sbin/fsfreeze", "--freeze", "/data"]', post_command="/thaw")
        == (None, None)
    )
