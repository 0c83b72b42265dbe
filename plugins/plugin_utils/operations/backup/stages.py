# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The steps of a backup: plan it, take it on a server, store it, and note it on the server."""

from __future__ import annotations

import os
import shutil
import time
from dataclasses import dataclass
from typing import Any

from ansible.utils.display import Display

from ....module_utils.errors import KeelsonError
from ....module_utils.node.backup import bundling
from ....module_utils.parse import flag, host_names, text
from ...access import work_tree
from ...model.plan import Operation, Request
from . import age, bundle, location, s3, source, storage, volumes
from . import plan as backup
from .location import Location
from .plan import check_restorable
from .remote import BackupStages
from ...run import surveys
from ...run.store import Stored


@dataclass
class _Plan:
    folder: Location
    name: str
    s3: dict[str, str]
    passphrase: str
    keep: int
    # Of the server that it is taken on.
    profile: dict[str, Any]
    facts: dict[str, Any]


_PLAN: Stored[_Plan] = Stored("backup")


def _check_kept_from_git(path: str, server: Node) -> None:
    findings = Findings()
    if exposure := work_tree.exposure(path):
        findings.refuse(work_tree.CHECK, [], exposure, waived_by=[server])
    if findings.checks:
        raise KeelsonError(refusal(findings.problems))


class ActionModule(BackupStages):
    def stage_plan(
        self, servers: Any, agents: Any, selected: list[str], hosts: list[str], awx: bool, **given: Any
    ) -> dict[str, Any]:
        folder = Location.parse(given["to"], "k3s_backup_to", hosts)
        passphrase, keep = location.passphrase(given["passphrase"]), location.keep_count(given["keep"])
        request = Request(host_names(servers), host_names(agents), sliced=given["sliced"], operation=Operation.BACKUP)
        request.relaunched = surveys.relaunched(self.task_vars)
        nodes = surveys.load([*request.servers, *selected])
        surveys.clear()
        server, now = backup.choose_server(nodes, request), time.time()
        backup.check_sealed(folder, passphrase, flag(given["unencrypted"], "k3s_backup_unencrypted"))
        for node in nodes:
            if not node.survey:
                Display().warning(f"{node.name}: {node.unreachable or node.error}")
        if folder.host == server.name:
            Display().warning(f"The backup is kept on {server.name} itself, and would be lost with it.")
        if awx and not (folder.host or folder.bucket):
            Display().warning(f"AWX discards the job's disk. Unless {folder} is a mounted volume, the backup is lost.")
        plan = _Plan(
            folder=folder,
            name=bundle.file_name(text(given["cluster_name"]), server.ca or "", now, bool(passphrase)),
            s3=s3.for_server(given["s3"], server) if folder.bucket else {},
            passphrase=passphrase,
            keep=keep,
            profile=server.survey["profile"] or {},
            facts={
                "created": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now)),
                "server": server.name,
                "k3s_version": server.version and str(server.version),
                "datastore": server.datastore,
                "settings": source.fixed_settings(server),
            },
        )
        if not (folder.host or folder.bucket or passphrase):
            _check_kept_from_git((folder / plan.name).path, server)
        _PLAN.put(plan)
        if self.check_mode:  # a real run reads them from the snapshot itself
            for warning in volumes.left_out(volumes.claimed(server.survey["cluster"].get("volumes", []))):
                Display().warning(warning)
        return {"server": server.name, "storage_host": folder.host or server.name}

    def stage_reach(self) -> dict[str, Any]:
        plan = _PLAN.get()
        folder = plan.folder
        if self.storage(folder, plan.s3).look(folder.path)["is_file"]:
            raise KeelsonError(
                f"k3s_backup_to is {folder}, which is a file. Name a folder; each backup gets its own name."
            )
        if self.check_mode:
            Display().display(f"Would back up {plan.facts['server']} to {folder / plan.name}")
        return {"changed": self.check_mode}

    def stage_take(self) -> dict[str, Any]:
        plan = _PLAN.get()
        made = self.call(bundling.export, profile=plan.profile, facts=plan.facts, outbox=self.remote_folder())
        self.fetch(made["path"], os.path.join(self.workroom(), "bundle"))
        return {}

    def stage_store(self) -> dict[str, Any]:
        plan, work = _PLAN.get(), self.workroom()
        folder, path = plan.folder, os.path.join(work, "bundle")
        try:
            if plan.passphrase:
                with open(path, "rb") as clear, open(f"{path}.age", "wb") as sealed:
                    age.encrypt(clear, sealed, plan.passphrase)
                os.replace(f"{path}.age", path)
            # The same checks as a restore's, on the very bytes that are stored.
            backup = bundle.open_backup(path, "The new backup", plan.passphrase, work)
            os.unlink(backup.datastore.path)
            left_out = volumes.claimed(backup.datastore.volumes)
            for warning in (*check_restorable(backup, plan.facts["server"]), *volumes.left_out(left_out)):
                Display().warning(warning)
            size = os.path.getsize(path)
            if not (folder.host or folder.bucket):
                work_tree.keep_out((folder / plan.name).path, like=bundle.ANY_NAME)
            pruned = storage.deposit(self.storage(folder, plan.s3), folder, path, plan.name, plan.keep)
        finally:
            shutil.rmtree(work)
        where = str(folder / plan.name)
        Display().display(f"Backup: {where} ({size / 2**20:.1f} MiB, read back and checked)")
        facts = {key: value for key, value in plan.facts.items() if key != "settings"}
        summary = {"location": where, "bytes": size, "encrypted": bool(plan.passphrase), "pruned": pruned, **facts}
        return {"changed": True, "summary": {**summary, "volumes": volumes.rows(left_out)}}

    def stage_note(self, where: str) -> dict[str, Any]:
        self.call(bundling.note_backup, location=where)
        return {}
