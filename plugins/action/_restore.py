"""The steps of a restore that change a host."""

from __future__ import annotations

import shutil
import time
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.utils.display import Display

from ..module_utils.errors import KeelsonError
from ..module_utils.node.backup import restore
from ..plugin_utils import progress, store
from ..plugin_utils.backup import bundle
from ..plugin_utils.backup.remote import Steps
from ..plugin_utils.calls import Call, call
from ..plugin_utils.config.document import render
from ..plugin_utils.operations import restore_plan
from ..plugin_utils.plan.findings import listed

_AGAIN = "The old data is kept. Run keelson.k3s.restore again to go on."


class ActionModule(Steps):
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        self._job = store.get("restore", "job")
        self._own = self._job["hosts"].get(self.host)
        return super().perform(args) if self._own else {}

    @property
    def _data_dir(self) -> str:
        return str(self._own["planned"]["profile"]["data_dir"] if "planned" in self._own else self._own["data_dir"])

    def step_send(self) -> dict[str, Any]:
        self.call(
            restore.receive,
            upload=self.send(self._job["path"]),
            sha256=self._job["note"]["backup"],
            data_dir=self._data_dir,
        )
        shutil.rmtree(self.workroom())
        store.put("restore", "stamp", bundle.stamp(time.time()))
        return {"changed": True}

    def step_stop(self) -> dict[str, Any]:
        return self._each(call(restore.stop, role=self._own["role"], note=self._job["note"]))

    def step_clear(self) -> dict[str, Any]:
        if store.get("restore", ("lost", self.host)):
            return {}
        data_dirs, stamp = [self._data_dir, self._own["data_dir"]], store.get("restore", "stamp")
        return self._each(call(restore.clear, role=self._own["role"], data_dirs=data_dirs, stamp=stamp))

    def step_put_in_place(self) -> dict[str, Any]:
        turn = self._job["starters"][self.host]
        try:
            self.call(
                restore.put_in_place,
                data_dir=self._data_dir,
                version=turn["version"],
                config=render(turn["config"]),
                kind=self._job["kind"],
                files=self._job["files"],
            )
        except KeelsonError as error:
            raise KeelsonError(f"{progress.scrub(str(error))}\n{_AGAIN}") from None
        return {"changed": True}

    def step_admit(self) -> dict[str, Any]:
        for host in self._job["starters"]:
            if failure := progress.failure(host):
                raise KeelsonError(f"{host}: {failure}\n{_AGAIN}")
        nodes = dict(map(restore_plan.node_of, self._job["hosts"].values()))
        reply = self.call(restore.admit, profile=self._job["starters"][self.host]["profile"], hosts=nodes)
        if reply["removed"]:
            Display().display(f"Removed the Nodes of former hosts: {listed(reply['removed'])}.")
        if reply["absent"]:
            Display().warning(
                f"The backup has Nodes that are not in this run: {listed(reply['absent'])}. Remove any that is gone "
                "for good with keelson.k3s.remove_node."
            )
        return {"changed": True}

    def step_mark(self) -> dict[str, Any]:
        return self.call(restore.advance, stage="serving")

    def step_finish(self, remaining: list[str], last: bool) -> dict[str, Any]:
        """The first server's note goes last, since it is the one that keeps a later run from starting over."""
        servers = [name for name, own in self._job["hosts"].items() if own["role"] == "server"]
        if failed := [name for name in servers if name not in remaining]:
            raise KeelsonError(f"The restore is half done, since {listed(failed)} failed. {_AGAIN}")
        if self.host not in servers or last != (self.host == self._job["first"]):
            return {}
        for folder in self.call(restore.finish, data_dir=self._data_dir)["aside"]:
            Display().display(f"Old data: {self.host}:{folder}")
        return {}

    def _each(self, wanted: Call) -> dict[str, Any]:
        """An agent's trouble does not hold up the servers."""
        try:
            self.send_call(wanted)
        except (KeelsonError, AnsibleConnectionFailure) as error:
            if self._own["role"] == "server":
                raise
            store.put("restore", ("lost", self.host), True)
            Display().warning(f"{self.host}: {str(error).strip()[-300:]} Restart k3s-agent there after the restore.")
            return {}
        return {"changed": True}
