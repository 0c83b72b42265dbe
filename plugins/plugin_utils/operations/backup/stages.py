# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""backup: plans it, takes it on a server, stores it, and notes it on the server."""

from __future__ import annotations

import os
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.utils.display import Display

from ....module_utils.errors import KeelsonError
from ....module_utils.node.backup import bundling, survivor
from ....module_utils.parse import flag, seconds, text
from ....module_utils.replies import Taken
from ....module_utils.wording import size
from ...access import terminal, work_tree
from ...model.findings import Findings
from ...model.plan import EarlierBackups, Operation, Plan
from ...planner.founding import discover
from ...run.fleet import Spanning
from ...run.planning import Run
from ...run.stages import Returned
from ...run.state import RunState
from ...run.summary import Ending, Report
from ...run.surveys import Surveys
from ...run.variables import Shared
from . import age, bundle, location, repository, s3, source, storage, volumes
from . import plan as backup
from .copying import CopyingStages
from .location import Location
from .plan import check_restorable
from .selection import Selection
from .state import Job, Result


def _same_bundles(run: Run) -> str:
    name, folder = text(run.variables["k3s_cluster_name"]), text(run.variables["k3s_backup_to"])
    return folder and (
        f"would all back up to {folder} as {name or 'k3s'}, and a restore onto new hosts could not tell which bundle "
        "is whose. Give each its own k3s_cluster_name, or its own folder."
    )


SPANNING = Spanning("k3s_backup", "backup.yml", clash=_same_bundles)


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
    selection = Selection.read(given["k3s_backup_volumes"], "k3s_backup_volumes")
    nodes = [node for node in run.nodes if node.role == "server"]
    server, now = backup.choose_server(nodes, request), time.time()
    from_file = not backup.can_snapshot(server)
    hosts, out_of_reach = backup.hosts_of_nodes(run.nodes, server)
    backup.check_sealed(folder, passphrase, flag(given["k3s_backup_unencrypted"], "k3s_backup_unencrypted"))
    for node in nodes:
        if not node.survey:
            run.output.warn(f"{node.name}: {node.unreachable or node.error}")
    if folder.host == server.name:
        run.output.warn(f"The backup is kept on {server.name} itself, and would be lost with it.")
    if run.request.in_awx and not (folder.host or folder.bucket):
        run.output.warn(f"AWX discards the job's disk. Unless {folder} is a mounted volume, the backup is lost.")
    job = Job(
        folder=folder,
        name=bundle.file_name(text(given["k3s_cluster_name"]), server.ca or "", now, bool(passphrase)),
        s3=s3.for_server(given["k3s_backup_s3"], server) if folder.bucket else {},
        passphrase=passphrase,
        keep=0 if from_file else keep,
        from_file=from_file,
        profile=server.survey["profile"] or {},
        facts={
            **source.facts(server, now),
            "volumes_wanted": True if selection.named is None else list(selection.named),
        },
        selection=selection,
        longest_pause=seconds(given["k3s_backup_pause"], "k3s_backup_pause"),
        hosts=hosts,
        out_of_reach=out_of_reach,
        live=volumes.claimed(server.view.get("volumes", [])),
        last_copies=backup.last_copies(nodes),
    )
    findings = Findings()
    if not (folder.host or folder.bucket or passphrase) and (exposure := work_tree.exposure((folder / job.name).path)):
        findings.refuse(work_tree.CHECK, [], exposure, waived_by=[server])
    run.hand_on(Plan(discover(nodes, 0, 0, Findings()), findings))
    run.state[Job].put(job)
    run.state[Returned].clear()
    if run.check_mode:  # a real run reads them from the snapshot itself
        wanted = [each for each in volumes.takeable(job.live) if each["claim"] in selection]
        for warning in volumes.left_out([each for each in job.live if each not in wanted]):
            run.output.warn(warning)
        for each in wanted:
            run.output.show(f"Would back up the volume {each['claim']} on {each['node']}")
    places = {"server": server.name, "storage_host": folder.host or server.name}
    return {**places, "busy": run.selected, "tasks": "backup_datastore.yml"}


def sum_up(end: Ending) -> Report:
    returned = end.state[Returned]
    noted, pruned = returned.find("backup.note"), returned.find("backup.prune_repository") or Returned()
    if not noted:
        return Report(failure="" if end.check_mode else "The backup was not finished.")
    summary = noted["summary"]
    cells = {"VOLUMES": str(sum("snapshot" in each for each in summary["volumes"])), "BACKUP": summary["location"]}
    return Report(summary, noted.get("failure") or pruned.get("failure", ""), cells=cells)


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        Display().warning(warning)


class Stages(CopyingStages):
    def reach(self) -> dict[str, Any]:
        job = self.state[Job].get()
        folder = job.folder
        if self.storage(folder, job.s3).look(folder.path)["is_file"]:
            raise KeelsonError(
                f"k3s_backup_to is {folder}, which is a file. Name a folder; each backup gets its own name."
            )
        if self.check_mode:
            terminal.show(f"Would back up {job.facts['server']} to {folder / job.name}")
        return {"changed": self.check_mode}

    def take(self) -> dict[str, Any]:
        job = self.state[Job].get()
        if job.from_file:
            as_of = source.as_of(self.call(survivor.look, profile=job.profile, peer_urls=[])["last_write"])
            Display().warning(
                f"No etcd member serves, so this backup has {self.host}'s own data, {as_of}. The others may have "
                "had newer, and no older backup is pruned."
            )
        outbox = self.action.remote_folder()
        made = self.call(bundling.export, profile=job.profile, facts=job.facts, outbox=outbox, from_file=job.from_file)
        self.fetch(made["path"], os.path.join(self.workroom(), "bundle"))
        return {}

    def store(self) -> dict[str, Any]:
        """Store the datastore's bundle. Return whether the volumes' repository is needed, and which hosts add to it."""
        job = self.state[Job].get()
        made, count = self._deposit(job)
        _warn(check_restorable(made, job.facts["server"]))
        known = volumes.claimed(made.datastore.volumes) or job.live
        wanted = [each for each in volumes.takeable(known) if each["claim"] in job.selection]
        result = Result(made, count, known, wanted)
        terminal.show(f"Backup: {job.folder / job.name} ({count / 2**20:.1f} MiB, read back and checked)")
        _warn(volumes.left_out([each for each in known if each not in wanted]))
        if trouble := job.selection.unmatched((each["claim"] for each in volumes.takeable(known)), "the cluster has"):
            result.failures[""] = trouble
        if not wanted:
            self._end(job, result)
        self.state[Result].put(result)
        needed = bool(wanted or result.pruned) and self._name_repository(job, bool(wanted))
        hosts = [job.hosts[each["node"]][0] for each in wanted if each["node"] in job.hosts]
        return {"shown": True, "changed": True, "repository": needed, "hosts": sorted(set(hosts))}

    def _deposit(self, job: Job) -> tuple[bundle.Backup, int]:
        """Seal, check and store the bundle in the workroom. Return it, with its size."""
        path = os.path.join(self.workroom(), "bundle")
        if job.passphrase:
            with open(path, "rb") as clear, open(f"{path}.age", "wb") as sealed:
                age.encrypt(clear, sealed, job.passphrase)
            os.replace(f"{path}.age", path)
        # The same checks as a restore's, on the very bytes that are stored.
        made = bundle.open_backup(path, "The new backup", job.passphrase, self.workroom())
        check_restorable(made, job.facts["server"])
        if not (job.folder.host or job.folder.bucket):
            work_tree.keep_out((job.folder / job.name).path, like=bundle.ANY_NAME)
        storage.deposit(self.storage(job.folder, job.s3), job.folder, path, job.name)
        return made, os.path.getsize(path)

    def _name_repository(self, job: Job, adding: bool) -> bool:
        """Work out the repository's place and password. Return whether it is to be opened."""
        (cluster,) = bundle.by_cluster([job.name])
        password = repository.password_for(job.passphrase, cluster)
        place = job.folder / repository.name_for(cluster, password)
        self.state[repository.Repository].put(repository.Repository(place, job.s3, password))
        if adding and not (place.host or place.bucket):
            work_tree.keep_out(place.path)
        return adding or self.storage(place, job.s3).look((place / "config").path)["is_file"]

    def record(self) -> dict[str, Any]:
        """Store the bundle again, with what became of its volumes."""
        job, result, found = self.state[Job].get(), self.state[Result].get(), self.state[repository.Repository].get()
        if not result.wanted:
            return {}
        reports = self.state[Taken].all()
        no_folder = [each for each in result.wanted if any(each["claim"] in taken["no_folder"] for taken in reports)]
        result.wanted = [each for each in result.wanted if each not in no_folder]
        result.copies = {claim: copy for taken in reports for claim, copy in taken["copies"].items()}
        reasons = {claim: why for taken in reports for claim, why in taken["failures"].items()}
        _warn([*volumes.left_out(no_folder), *(warning for taken in reports for warning in taken["warnings"])])
        for each in result.wanted:
            claim, node = each["claim"], each["node"]
            if copy := result.copies.get(claim):
                how = f"paused for {copy['pause']} s" if copy["how"] == "paused" else copy["how"]
                terminal.show(f"Volume {claim} on {node}: {size(copy['bytes'])}, {how}")
            else:
                why = reasons.get(claim) or job.out_of_reach.get(node) or "That node is down, or no host of this run."
                result.failures[claim] = f"{claim} on {node}: {why}"
        made = result.backup
        texts = {bundling.TOKEN: f"{made.token}\n", **made.texts, bundling.VOLUMES_PASSWORD: found.password}
        facts = {**job.facts, "repository": Path(found.location.path).name, "volumes": result.rows()}
        with open(os.path.join(self.workroom(), "bundle"), "wb") as file:
            bundling.pack(file, made.datastore.path, texts, facts)
        result.bytes = self._deposit(job)[1]
        try:
            kept = {copy["snapshot"] for copy in result.copies.values()}
            self.forget([each for taken in reports for each in taken["spare"] if each not in kept])
        except KeelsonError as error:
            Display().warning(f"The copies from before the pause stay in the repository. {error}")
        self._end(job, result)
        self.state[Result].put(result)
        return {}

    def _end(self, job: Job, result: Result) -> None:
        """Prune the older bundles, but none that may have the last copy of a volume which this one lacks."""
        shutil.rmtree(self.workroom())
        if not result.failures:
            place = self.storage(job.folder, job.s3)
            lacking = {each["name"] for each in volumes.takeable(result.volumes) if each not in result.wanted}
            result.spared = [name for volume, name in job.last_copies.items() if volume in lacking]
            result.pruned, result.oldest_kept = storage.prune(place, job.folder, job.name, job.keep, result.spared)

    def note(self) -> dict[str, Any]:
        """Note the backup on the server, as far as it has got. Return its summary, and its `failure` if it has one."""
        job, result = self.state[Job].get(), self.state[Result].get()
        where, copies = str(job.folder / job.name), result.copies
        self.call(
            bundling.note_backup,
            location=where,
            taken={each["name"]: copies[each["claim"]]["bytes"] for each in result.wanted if each["claim"] in copies},
            missed=[each["claim"] for each in result.wanted if each["claim"] not in copies],
        )
        facts = {key: value for key, value in job.facts.items() if key not in ("settings", "volumes_wanted")}
        summary = {"location": where, "bytes": result.bytes, "encrypted": bool(job.passphrase), "pruned": result.pruned}
        heading = "The datastore is backed up, but not every volume. No older backup was pruned."
        advice = "\nIf one is not needed, delete its claim, or list the others in k3s_backup_volumes."
        failure = {"failure": "\n- ".join([heading, *result.failures.values()]) + advice} if result.failures else {}
        return {"summary": {**summary, **facts, "volumes": result.rows()}, **failure}

    def look_for_earlier(self, host: str) -> dict[str, Any]:
        """Look for backups of the host's cluster, which is about to be founded. It never fails: the plan judges."""
        cluster = RunState.of(host)[Shared].get(self.action.task_vars["ansible_play_name"])
        surveys, given = Surveys(), self.action.variables.of(cluster)
        server = next(node for node in surveys.load(cluster.roles.servers) if node.survey and node.selected)
        try:
            to, reach = given["k3s_backup_to"], given["k3s_backup_s3"]
            folder = Location.parse(to, "k3s_backup_to", self.action.task_vars["groups"]["all"])
            place = self.storage(folder, s3.for_server(reach, server) if folder.bucket else {})
            found = place.look(folder.path)["names"] or []
        except (KeelsonError, AnsibleConnectionFailure, OSError) as error:
            surveys.earlier_backups.put(EarlierBackups(trouble=str(error)), cluster.name)
            return {}
        ours = [name for name in found if bundle.is_named(name, server.wanted.cluster_name)]
        newest = max(ours, key=bundle.taken, default=None)
        surveys.earlier_backups.put(EarlierBackups(newest and str(folder / newest)), cluster.name)
        return {}
