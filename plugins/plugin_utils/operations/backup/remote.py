# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Moving large private files between the controller and a host, and the base of the stages that do."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ....module_utils.errors import KeelsonError
from ....module_utils.node.backup import storage
from ....module_utils.replies import Listing
from ...run.stages import BaseStages
from . import s3
from .location import Location
from .storage import Folder, Storage


class BackupStages(BaseStages):
    def workroom(self) -> str:
        return self.state.folder("backup-files")

    def storage(self, location: Location, s3_options: dict[str, str]) -> Storage:
        if location.bucket:
            return s3.Bucket(location.bucket, s3_options)
        return HostFolder(self) if location.host else Folder()

    def upload(self, path: str) -> str:
        with self._copying(path, self.action.remote_folder()):
            return self.action.send_file(path, "incoming")

    def fetch(self, remote: str, path: str) -> None:
        with self._copying(remote, path):
            self.action.fetch_file(remote, path)

    @contextlib.contextmanager
    def _copying(self, source: str, target: str) -> Iterator[None]:
        try:
            yield
        except AnsibleConnectionFailure:
            raise
        except AnsibleError as error:
            raise KeelsonError(
                f"Could not copy {source} to {target} between the controller and {self.host}. If that disk is full, "
                f"free some space, or move ansible_remote_tmp or ANSIBLE_LOCAL_TEMP. {str(error).strip()[-300:]}"
            ) from None


class HostFolder:
    def __init__(self, stages: BackupStages) -> None:
        self._stages = stages

    def look(self, path: str) -> Listing:
        return self._stages.call(storage.look, path=path)

    def put(self, source: str, path: str) -> None:
        self._stages.call(storage.put, source=self._stages.upload(source), path=path)

    def get(self, path: str, target: str) -> None:
        offered = self._stages.call(storage.offer, path=path, outbox=self._stages.action.remote_folder())
        self._stages.fetch(offered["path"], target)

    def remove(self, path: str) -> None:
        self._stages.call(storage.remove, path=path)
