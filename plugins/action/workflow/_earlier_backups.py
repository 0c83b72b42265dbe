# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Looks in k3s_backup_to for backups of a cluster that is about to be founded. It never fails: the plan judges."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import host_names
from ...plugin_utils.model.plan import EarlierBackups
from ...plugin_utils.operations.backup import bundle, s3
from ...plugin_utils.operations.backup.location import Location
from ...plugin_utils.operations.backup.remote import BackupStages
from ...plugin_utils.run import surveys


class ActionModule(BackupStages):
    def stage_look(self, servers: Any, hosts: list[str], **given: Any) -> dict[str, Any]:
        server = next(node for node in surveys.load(host_names(servers)) if node.survey and node.selected)
        try:
            folder = Location.parse(given["to"], "k3s_backup_to", hosts)
            place = self.storage(folder, s3.for_server(given["s3"], server) if folder.bucket else {})
            found = place.look(folder.path)["names"] or []
        except (KeelsonError, AnsibleConnectionFailure, OSError) as error:
            surveys.EARLIER_BACKUPS.put(EarlierBackups(trouble=str(error)))
            return {}
        ours = [name for name in found if bundle.is_named(name, server.wanted.cluster_name)]
        newest = max(ours, key=bundle.taken, default=None)
        surveys.EARLIER_BACKUPS.put(EarlierBackups(newest and str(folder / newest)))
        return {}
