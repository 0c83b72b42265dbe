"""Moving large private files between the controller and a host, and the base of the actions that do."""

from __future__ import annotations

import os
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ...module_utils.errors import KeelsonError
from .. import store
from ..action import Action, connection_trouble
from ..plan.settings import text
from . import s3
from .location import Location
from .shelves import Folder, Shelf


class Steps(Action):
    """An operation whose tasks each name a `step`: a method that takes the task's `options`."""

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {"step": {"type": "str", "required": True}, "options": {"type": "raw"}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        try:
            result: dict[str, Any] = getattr(self, f"step_{args['step']}")(**(args["options"] or {}))
        except AnsibleConnectionFailure as error:
            raise KeelsonError(f"{self.host}: {connection_trouble(error)}") from None
        except OSError as error:
            raise KeelsonError(f"On the controller, {error.filename or store.folder()}: {error.strerror}.") from None
        return result

    def workroom(self) -> str:
        path = os.path.join(store.folder(), "backup-files")
        os.makedirs(path, mode=0o700, exist_ok=True)
        return path

    def shelf(self, location: Location, s3_options: dict[str, str]) -> Shelf:
        if location.bucket:
            return s3.Bucket(location.bucket, s3_options)
        return HostFolder(self) if location.host else Folder()

    def outbox(self) -> str:
        """The login user's temporary folder on the host, which Ansible removes after the task."""
        return text(self._connection._shell.tmpdir or self._make_tmp_path())

    def send(self, path: str) -> str:
        remote = f"{self.outbox().rstrip('/')}/incoming"
        self._transfer(self._transfer_file, path, remote)
        return remote

    def fetch(self, remote: str, path: str) -> None:
        self._transfer(self._connection.fetch_file, remote, path)

    def _transfer(self, how: Any, source: str, target: str) -> None:
        try:
            how(source, target)
        except AnsibleConnectionFailure:
            raise
        except AnsibleError as error:
            raise KeelsonError(
                f"Could not copy {source} to {target} between the controller and {self.host}. If that disk is full, "
                f"free some space, or move ansible_remote_tmp or ANSIBLE_LOCAL_TEMP. {str(error).strip()[-300:]}"
            ) from None


class HostFolder:
    def __init__(self, action: Steps) -> None:
        self._action = action

    def look(self, path: str) -> dict[str, Any]:
        return self._action.call("_node_backup", "look", path=path)

    def put(self, source: str, path: str) -> None:
        self._action.call("_node_backup", "put", source=self._action.send(source), path=path)

    def get(self, path: str, target: str) -> None:
        offered = self._action.call("_node_backup", "offer", path=path, outbox=self._action.outbox())
        self._action.fetch(offered["path"], target)

    def remove(self, path: str) -> None:
        self._action.call("_node_backup", "remove", path=path)
