"""Sends a host the release files that it lacks. They wait there until its turn."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.errors import KeelsonError
from ..plugin_utils import store
from ..plugin_utils.action import Action, connection_trouble
from ..plugin_utils.release.assets import Asset
from ..plugin_utils.release.deliver import deliver
from ..plugin_utils.version import Version


class ActionModule(Action):
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        release = store.get("release", self.host)
        assets = [Asset(**asset) for asset in release["assets"]]
        try:
            return {
                "changed": deliver(
                    self, assets, Version.parse(release["version"]), release["data_dir"], release["environment"]
                )
            }
        except AnsibleConnectionFailure as error:
            raise KeelsonError(connection_trouble(error)) from None
