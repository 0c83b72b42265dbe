# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""backup: plans it, takes it on a server, stores it, and notes it on the server."""

from __future__ import annotations

import os
import shutil
import time
from dataclasses import dataclass, replace
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.utils.display import Display

from ....module_utils.errors import KeelsonError
from ....module_utils.node.backup import bundling
from ....module_utils.parse import flag, text
from ...access import work_tree
from ...model.findings import Findings
from ...model.plan import EarlierBackups, Operation, Plan
from ...planner.founding import discover
from ...run.planning import Run
from ...run.surveys import Surveys
from . import age, bundle, location, s3, source, storage, volumes
from . import plan as backup
from .location import Location
from .plan import check_restorable
from .remote import BackupStages


@dataclass
class Job:
    folder: Location
    name: str
    s3: dict[str, str]
    passphrase: str
    keep: int
    # Of the server that it is taken on.
    profile: dict[str, Any]
    facts: dict[str, Any]


def plan(run: Run) -> dict[str, Any]:
    """Choose the server that gives the backup, and the name under which it is stored."""
    given = run.variables
    folder = Location.parse(given["k3s_backup_to"], "k3s_backup_to", run.hosts)
    passphrase, keep = (
        location.passphrase(given["k3s_backup_passphrase"]),
        location.keep_count(given["k3s_backup_keep"]),
    )
    # Any server that can give a backup will do, whatever became of the others.
    request = replace(run.request, operation=Operation.BACKUP, failed=[])
    nodes = [node for node in run.nodes if node.selected or node.role == "server"]
    server, now = backup.choose_server(nodes, request), time.time()
    backup.check_sealed(folder, passphrase, flag(given["k3s_backup_unencrypted"], "k3s_backup_unencrypted"))
    for node in nodes:
        if not node.survey:
            Display().warning(f"{node.name}: {node.unreachable or node.error}")
    if folder.host == server.name:
        Display().warning(f"The backup is kept on {server.name} itself, and would be lost with it.")
    if run.request.in_awx and not (folder.host or folder.bucket):
        Display().warning(f"AWX discards the job's disk. Unless {folder} is a mounted volume, the backup is lost.")
    job = Job(
        folder=folder,
        name=bundle.file_name(text(given["k3s_cluster_name"]), server.ca or "", now, bool(passphrase)),
        s3=s3.for_server(given["k3s_backup_s3"], server) if folder.bucket else {},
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
    findings = Findings()
    if not (folder.host or folder.bucket or passphrase) and (exposure := work_tree.exposure((folder / job.name).path)):
        findings.refuse(work_tree.CHECK, [], exposure, waived_by=[server])
    run.hand_on(Plan(discover(nodes, 0, 0, Findings()), findings))
    run.state[Job].put(job)
    if run.check_mode:  # a real run reads them from the snapshot itself
        for warning in volumes.left_out(volumes.claimed(server.view.get("volumes", []))):
            Display().warning(warning)
    return {"server": server.name, "storage_host": folder.host or server.name}


class Stages(BackupStages):
    def reach(self) -> dict[str, Any]:
        job = self.state[Job].get()
        folder = job.folder
        if self.storage(folder, job.s3).look(folder.path)["is_file"]:
            raise KeelsonError(
                f"k3s_backup_to is {folder}, which is a file. Name a folder; each backup gets its own name."
            )
        if self.check_mode:
            Display().display(f"Would back up {job.facts['server']} to {folder / job.name}")
        return {"changed": self.check_mode}

    def take(self) -> dict[str, Any]:
        job = self.state[Job].get()
        made = self.call(bundling.export, profile=job.profile, facts=job.facts, outbox=self.action.remote_folder())
        self.fetch(made["path"], os.path.join(self.workroom(), "bundle"))
        return {}

    def store(self) -> dict[str, Any]:
        job, work = self.state[Job].get(), self.workroom()
        folder, path = job.folder, os.path.join(work, "bundle")
        try:
            if job.passphrase:
                with open(path, "rb") as clear, open(f"{path}.age", "wb") as sealed:
                    age.encrypt(clear, sealed, job.passphrase)
                os.replace(f"{path}.age", path)
            # The same checks as a restore's, on the very bytes that are stored.
            backup = bundle.open_backup(path, "The new backup", job.passphrase, work)
            os.unlink(backup.datastore.path)
            left_out = volumes.claimed(backup.datastore.volumes)
            for warning in (*check_restorable(backup, job.facts["server"]), *volumes.left_out(left_out)):
                Display().warning(warning)
            size = os.path.getsize(path)
            if not (folder.host or folder.bucket):
                work_tree.keep_out((folder / job.name).path, like=bundle.ANY_NAME)
            pruned = storage.deposit(self.storage(folder, job.s3), folder, path, job.name, job.keep)
        finally:
            shutil.rmtree(work)
        where = str(folder / job.name)
        Display().display(f"Backup: {where} ({size / 2**20:.1f} MiB, read back and checked)")
        facts = {key: value for key, value in job.facts.items() if key != "settings"}
        summary = {"location": where, "bytes": size, "encrypted": bool(job.passphrase), "pruned": pruned, **facts}
        return {"changed": True, "summary": {**summary, "volumes": volumes.rows(left_out)}}

    def note(self, where: str) -> dict[str, Any]:
        self.call(bundling.note_backup, location=where)
        return {}

    def look_for_earlier(self) -> dict[str, Any]:
        """Look for backups of a cluster that is about to be founded. It never fails: the plan judges."""
        surveys, given = Surveys(), self.action.variables
        to, reach = given["k3s_backup_to"], given["k3s_backup_s3"]
        server = next(node for node in surveys.load(given["k3s_servers"]) if node.survey and node.selected)
        try:
            folder = Location.parse(to, "k3s_backup_to", self.action.task_vars["groups"]["all"])
            place = self.storage(folder, s3.for_server(reach, server) if folder.bucket else {})
            found = place.look(folder.path)["names"] or []
        except (KeelsonError, AnsibleConnectionFailure, OSError) as error:
            surveys.earlier_backups.put(EarlierBackups(trouble=str(error)))
            return {}
        ours = [name for name in found if bundle.is_named(name, server.wanted.cluster_name)]
        newest = max(ours, key=bundle.taken, default=None)
        surveys.earlier_backups.put(EarlierBackups(newest and str(folder / newest)))
        return {}
