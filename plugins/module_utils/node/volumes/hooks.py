# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A pod's own commands around a backup, from the annotations that Velero reads."""

from __future__ import annotations

import contextlib
import json
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...errors import KeelsonError
from ...kube.objects import ref
from ...parse import SECOND, go_duration
from .. import bin_dir
from ..api import Api
from ..commands import run
from ..profile import Profile

_PREFIX = "{}.hook.backup.velero.io/"
_DEFAULT_SECONDS = 30


@dataclass(frozen=True)
class Hook:
    what: str
    command: list[str]
    # Its ID. Empty if it does not run.
    container: str
    seconds: float
    may_fail: bool


# The one before the copy, and the one after it.
Pair = tuple["Hook | None", "Hook | None"]


def on_node(profile: Profile) -> dict[str, Pair]:
    """Return the hooks of this node's pods, by UID. Without the API there are none, and so the pods are paused."""
    try:
        query = f"fieldSelector=spec.nodeName%3D{profile.registered_name()}"
        return {pod["metadata"]["uid"]: read(pod) for pod in Api.as_kubelet(profile).items("/api/v1/pods", query)}
    except (KeelsonError, OSError):
        return {}


def read(pod: dict[str, Any]) -> Pair:
    """Return a pod's hooks. Those with fsfreeze are left out, since they would freeze the node's own file system."""
    before, after = _hook(pod, "pre"), _hook(pod, "post")
    return (None, None) if before and "fsfreeze" in " ".join(before.command) else (before, after)


def _hook(pod: dict[str, Any], phase: str) -> Hook | None:
    annotations = pod["metadata"].get("annotations", {})
    text, container, on_error, timeout = (
        annotations.get(_PREFIX.format(phase) + key, "").strip()
        for key in ("command", "container", "on-error", "timeout")
    )
    if not text:
        return None
    command = [text]
    with contextlib.suppress(ValueError):
        command = list(map(str, json.loads(text))) if text.startswith("[") else command
    name = container or pod["spec"]["containers"][0]["name"]
    ids = {each["name"]: each.get("containerID", "") for each in pod.get("status", {}).get("containerStatuses", [])}
    seconds = max(go_duration(timeout) or 0, 0) / SECOND or _DEFAULT_SECONDS
    what = f"The {phase} hook of pod {ref(pod)}"
    return Hook(what, command, ids.get(name, "").rpartition("/")[2], seconds, on_error.lower() == "continue")


@contextlib.contextmanager
def around(pair: Pair, data_dir: str, warnings: list[str]) -> Iterator[bool]:
    """Run the first hook, and yield whether it has made the volume fit to be copied. Run the second in any case."""
    # Without pipelining, the end of the run hangs up on this process.
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        yield _run(pair[0], data_dir, warnings)
    finally:
        _run(pair[1], data_dir, warnings)
        signal.signal(signal.SIGHUP, before)


def _run(hook: Hook | None, data_dir: str, warnings: list[str]) -> bool:
    if not hook:
        return False
    # Its output may hold a dump or a password, and so is not shown.
    trouble = "names a container that does not run"
    if hook.container:
        argv = [bin_dir.binary(), "crictl", "exec", hook.container, *hook.command]
        environment = {"CRI_CONFIG_FILE": f"{data_dir}/agent/etc/crictl.yaml"}
        try:
            if not run(*argv, env=environment, timeout=hook.seconds, check=False).returncode:
                return True
            trouble = "failed. Run it with kubectl exec to see why"
        except KeelsonError:
            trouble = f"did not end within its timeout of {hook.seconds:g} seconds"
    if not hook.may_fail:
        raise KeelsonError(f"{hook.what} {trouble}.")
    warnings.append(f"{hook.what} {trouble}.")
    return False
