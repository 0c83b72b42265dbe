# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the features have put on a node, or want to know of it."""

from __future__ import annotations

import os
from typing import Any

from ....errors import KeelsonError
from ....files import read_text
from ...api import Api
from ...init_system import init
from ...profile import Profile
from . import owned


def collect(data_dir: str, asked_for: dict[str, Any]) -> dict[str, Any]:
    """Return the features' files and notes. With `error`, the rest is incomplete."""
    found: dict[str, Any] = {"groups": {}, "files": {}, "registries": None, "vip": None, "error": None}
    found["btf"] = os.path.exists("/sys/kernel/btf/vmlinux")
    try:
        found["groups"] = groups = owned.groups()
        found["files"] = {path: owned.describe(path) for group in groups.values() for path in group.get("paths", [])}
        if asked_for.get("objects") and owned.MANIFESTS in groups:
            paths = groups[owned.MANIFESTS].get("paths", [])
            found["manifests"] = {
                os.path.basename(it).removesuffix(".yaml"): read_text(it, owned.LIMIT) for it in paths
            }
        if owned.IMAGES in groups:
            from .. import images

            found["archives"] = images.noted()
        if "cilium" in asked_for and init.is_openrc():  # systemd shares every mount
            from .. import cni

            with open("/proc/self/mountinfo", errors="replace") as mounts:
                found["shares_bpf"] = cni.shares_bpf(mounts.read())
        if asked := asked_for.get("registries"):
            there = [path for path in asked["tls_files"] if os.path.isfile(path)]
            found["registries"] = {"path": asked["path"], "text": read_text(asked["path"]), "tls_files": there}
        if owned.VIP in groups or "vip" in asked_for:
            from ..vip import survey as vip

            found["vip"] = vip.collect(data_dir, groups.get(owned.VIP, {}).get("address"), asked_for.get("vip"))
    except (KeelsonError, OSError) as error:
        found["error"] = str(error)
    return found


def collect_running(profile: Profile, found: dict[str, Any], asked_for: dict[str, Any]) -> dict[str, Any]:
    """Return what only a running node can add to `found`: what it lacks of its CNI, and a server's `live` view."""
    if found["error"]:
        return {}
    added: dict[str, Any] = {"cni": None, "live": {}}
    if owned.CNI in found["groups"]:
        from .. import cni

        added["cni"] = cni.not_ready_reason(profile)
    if profile.apiserver:
        from . import live

        added["live"] = live.collect(Api.as_admin(profile), found["groups"].get(owned.MANIFESTS, {}), asked_for)
    return added
