# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a server adds to its survey: its datastore, and the cluster as its API shows it."""

from __future__ import annotations

import contextlib
from typing import Any

from ...errors import KeelsonError
from ...wire import Survey
from ..api import Api
from ..features.manifests import holders
from ..profile import Profile
from ..workloads import survey as workloads
from . import cluster, datastore, deprecated_apis, volumes


def add(found: Survey, profile: Profile | None, named: dict[str, Any], asked_for: dict[str, Any]) -> None:
    """Add the `datastore` and, with the `profile` of a running k3s, the `cluster`."""
    found["datastore"] = datastore.collect(found["identity"]["data_dir"])
    if found["not_ready_reason"] and found["identity"]["datastore"] == "etcd":
        from ..backup import survivor

        found["applied"] = survivor.applied(found["identity"]["data_dir"])
    # A server that is ready has no alarm, so most runs need not ask.
    if found["identity"]["datastore"] and (named.get("usage") or found["not_ready_reason"]):
        with contextlib.suppress(KeelsonError):
            found["usage"] = datastore.usage(found["identity"]["data_dir"])
    if not profile:
        return
    found["cluster"] = view = cluster.collect(profile)
    installed = found["binary"] and found["binary"]["version"]
    may_upgrade = named.get("upgrade_to") not in (None, installed)
    if profile.apiserver and may_upgrade:
        with contextlib.suppress(KeelsonError):
            view["deprecated_apis"] = deprecated_apis.collect(profile)
    if "nodes" in view and named.get("disabled") is not None:
        with contextlib.suppress(KeelsonError):
            view["holders"] = holders.collect(Api.as_admin(profile), named["disabled"])
    if "nodes" in view and named.get("leaving"):
        with contextlib.suppress(KeelsonError):  # the old files then count as data that would be lost
            view["moves"] = volumes.moves(Api.as_admin(profile))
    workloads.add(view, profile, asked_for, installed if may_upgrade and installed else None)
