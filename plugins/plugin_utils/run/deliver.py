# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Bringing a release's files to one host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ...module_utils.errors import KeelsonError
from ...module_utils.node import binary
from ..releases.assets import Asset
from ..releases.version import Version
from .action import Action


def deliver(
    action: Action, assets: list[Asset], version: Version, data_dir: str, environment: Mapping[str, str]
) -> bool:
    """Stage what the host lacks, and say whether it lacked anything. In check mode, only say so.

    It costs one module call if nothing is lacking, and else two. `environment` is for a node's own download.
    """
    wanted = [{"kind": asset.kind, "name": asset.name, "sha256": asset.sha256} for asset in assets]
    lacking = action.call(binary.missing_files, assets=wanted, data_dir=data_dir, tidy=not action.check_mode)
    if lacking["names"] and not action.check_mode:
        sourced = [
            {
                **entry,
                **({"upload": _upload(action, asset.path, asset.name)} if asset.path else {"url": str(asset.url)}),
            }
            for asset, entry in zip(assets, wanted)
            if asset.name in lacking["names"]
        ]
        action.call(
            binary.stage,
            assets=sourced,
            version=str(version),
            data_dir=data_dir,
            environment=dict(environment),
        )
    return bool(lacking["names"])


def _upload(action: Action, path: str, name: str) -> str:
    directory = action.remote_folder()
    try:
        return action.send_file(path, name)
    except AnsibleConnectionFailure:
        raise
    except AnsibleError as error:
        raise KeelsonError(
            f"Could not send {name} to {directory} on {action.host}. If that disk is full, free some space or set"
            f" ansible_remote_tmp to a folder on another. {str(error).strip()[-500:]}"
        ) from None


@dataclass
class Delivery:
    """What one host is to be sent."""

    assets: list[Asset]
    version: Version
    data_dir: str
    # For a node's own download.
    environment: dict[str, str]
