# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""restore: finds and verifies the backup, and then replaces each host's data."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from dataclasses import asdict, replace
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.utils.display import Display

from ....module_utils.download import sha256_of
from ....module_utils.errors import KeelsonError
from ....module_utils.node.backup import restore as on_node
from ....module_utils.node.rollout import service
from ....module_utils.parse import flag, text
from ....module_utils.wire import LiveCluster, Volume
from ....module_utils.wording import listed
from ...access import terminal
from ...config.document import render
from ...model.calls import Call, call
from ...model.findings import Findings, refusal
from ...model.rollouts import AFTER
from ...planner import from_backup, hooks, preflight, report
from ...releases.version import Version
from ...run import fetching
from ...run.planning import Run, stop_on, tell
from ...run.surveys import Surveys
from .. import verify as verification
from ..backup import bundle, location, s3, volumes
from ..backup.bringing import Transfer, copies_in, repository_of
from ..backup.location import Location
from ..backup.repository import Repository
from ..backup.selection import Destinations, Selection
from ..site import stages as site
from . import checks as restore
from . import obtaining, proposing, quota, volume_stages
from . import plan as restore_plan
from .state import HostReport, Restore, Returning
from .volumes import taken_up, with_cluster

_AGAIN = "The old data is kept. Run this playbook again to go on."
_OUTLOOK = {
    True: "The plan below is for the hosts once their data is moved aside; the cluster is created from the backup.",
    False: "An earlier run put this backup in place. This one finishes that restore.",
}


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        Display().warning(warning)


def locate(run: Run) -> dict[str, Any]:
    """Check that the restore is confirmed and its hosts can take part. Return the host that reaches the backup."""
    given = run.variables
    source = Location.parse(given["k3s_restore_from"], "k3s_restore_from", run.hosts)
    selection = Selection.read(given["k3s_restore_volumes"], "k3s_restore_volumes")
    if not flag(given["k3s_restore_confirm"], "k3s_restore_confirm") and not run.check_mode:
        what = f"stops the cluster on {listed(run.selected)} and takes it"
        what = f"restarts the pods of {listed(selection.named)} and takes their volumes" if selection.named else what
        raise KeelsonError(
            f"This {what} back to {source}. No host was changed. To go ahead, add `-e k3s_restore_confirm=true`; to "
            "verify the backup only, use --check."
        )
    everyone = list(dict.fromkeys([*run.request.servers, *run.request.agents, *run.selected]))
    nodes, findings = sorted(run.nodes, key=lambda node: everyone.index(node.name)), Findings()
    api_server = volume_stages.plan_alone(run) if selection.named else ""
    if not api_server:
        restore.check_hosts(nodes, run.request, findings)
        stop_on(findings)
    first = min(nodes, key=lambda node: not (node.role == "server" and node.survey and node.selected))
    options = s3.for_server(given["k3s_backup_s3"], first) if source.bucket else {}
    over_other = flag(given["k3s_restore_over_other_cluster"], "k3s_restore_over_other_cluster")
    passphrase = location.passphrase(given["k3s_backup_passphrase"])
    name, to = text(given["k3s_cluster_name"]), Destinations.read(given["k3s_volumes_to"], run.hosts)
    run.state[obtaining.Wanted].put(
        obtaining.Wanted(source, options, passphrase, over_other, everyone, name, selection, to)
    )
    run.state[HostReport].clear()
    proposing.begin(run)
    host = source.host or first.name
    return {"storage_host": host, "volumes_host": host, "volumes_only": bool(api_server), "server": api_server}


def plan(run: Run) -> dict[str, Any]:
    """Show the plan of the whole cluster from the backup, and hand on only its first stage."""
    job = run.state[Restore].get()
    whole = restore_plan.make_plan(run.nodes, run.request, run.source, job.backup, job.password, job.versions)
    wanted, verifies = run.kubeconfig(whole), verification.is_wanted(run, whole)
    deliveries = fetching.obtain(whole, run.source, download=site.downloads(run, whole))
    proposing.add_backup(run, job, deliveries)
    run.show(whole, wanted)
    run.state[site.Shown].put(site.Shown())
    stage = restore_plan.first_stage(whole, job.backup)
    for rollout in (rollout for wave in whole.waves for rollout in wave.rollouts):
        job.planned.setdefault(rollout.host, rollout)
    job.first, job.starters = whole.restored, {rollout.host: rollout for rollout in stage.rollouts}
    job.owed = hooks.of_running(run.nodes, AFTER, run.hook_folders, Findings())
    run.state[Restore].put(job)
    proposing.add_last_hooks(run, job)
    deliveries = {host: each for host, each in deliveries.items() if host in job.starters}
    result = run.hand_on(replace(whole, waves=stage.waves, assigned=stage.steps), deliveries=deliveries)
    result |= run.announce_hooks(Findings())
    result |= {"turns": list(job.planned), "turn_words": {job.first: report.RESTORED}}
    return {**result, "first": job.first, "api_server": job.api_server, "verify": verifies}


class Stages(volume_stages.VolumeStages):
    def verify(self) -> dict[str, Any]:
        request, findings = self.state[obtaining.Wanted].get(), Findings()
        nodes = [node for node in Surveys().load(request.everyone) if node.survey and node.selected]
        servers = [node for node in nodes if node.role == "server"]
        try:
            place = self.storage(request.source, request.s3)
            source, backup, spare_token = obtaining.obtain(request, place, self.workroom(), nodes, findings)
            if copies := [row for row in copies_in(backup) if row["claim"] in request.volumes]:
                snapshots = [row["snapshot"] for row in copies]
                self.state[Repository].put(repository_of(backup, source, request.s3, place, snapshots))
        except KeelsonError as error:
            raise KeelsonError(f"{error} No host was changed.") from None
        unlocked = restore.unlock(backup, spare_token, servers, findings)
        if not unlocked:
            raise KeelsonError(refusal(findings.problems))
        stated = backup.manifest.get("k3s_version")
        made_with = Version.parse(stated) if stated else backup.datastore.version
        versions = {node.name: restore.version_for(node, made_with, findings) for node in nodes}
        restore.check_same_cluster(nodes, unlocked.ca, request.over_other, findings)
        stop_on(findings)

        first, stage = restore.progress_of(servers, backup.sha256)
        sought = Selection.read(backup.manifest.get("volumes_wanted", False), "The manifest's volumes_wanted")
        claims = (each["claim"] for each in backup.datastore.volumes)
        job = Restore(
            backup=restore.describe(backup, unlocked, servers),
            datastore=backup.datastore,
            files=unlocked.files,
            password=unlocked.password,
            note={"backup": backup.sha256, "source": str(source)},
            hosts={node.name: node for node in nodes},
            versions=versions,
            first=first,
            stamp=bundle.stamp(time.time()),
            copies=copies,
            expected=[claim for claim in claims if claim in sought and claim in request.volumes],
        )
        self.state[Restore].put(job)
        noted = job.hosts[first].survey["backups"]["restore"].get("volumes", []) if first else []
        placed = taken_up([Transfer(**each) for each in noted], job.hosts, request.volumes_to)
        data_dirs = {node.name: node.identity["data_dir"] for node in nodes}
        self.state[Returning].put(Returning(placed, data_dirs, job.stamp, only_lacking=True))
        summary = {"source": str(source), "datastore": job.backup.kind, "created": backup.manifest.get("created")}
        if left_out := [name for name in request.everyone if name not in job.hosts]:
            findings.warn([], f"{listed(left_out)}: Is left out of the restore. Restart k3s-agent there afterwards.")
        _warn(findings.warnings)
        terminal.show(
            f"{source} is whole, and its token is known: {job.backup.kind}, from k3s {made_with or '(unknown)'}."
        )
        terminal.show(_OUTLOOK[stage == "new"])
        hosts = sorted({each.host for each in placed if copies} & {*job.hosts})
        return {"stage": stage, "summary": summary, "hosts": hosts, "changed": self.check_mode}

    def find_volumes(self) -> dict[str, Any]:
        job = self.state[Restore].get()
        name = self.host in job.planned and job.node_of(self.host)[0]
        stored = job.datastore.volumes + job.datastore.erased
        if paths := [each["path"] for each in stored if each["path"] and each["node"] == name]:
            # An error here would end the run for this host alone. The later stages deal with one that is lost.
            with contextlib.suppress(KeelsonError, AnsibleConnectionFailure):
                present = self.call(on_node.find_folders, paths=paths)["present"]
                self.state[HostReport].put(HostReport(folders=present), self.host)
        return {}

    def review(self) -> dict[str, Any]:
        """Check what only the plan tells: whether the data fits etcd's quota, and which volumes have a host."""
        job, findings = self.state[Restore].get(), Findings()
        if job.backup.kind == "etcd" and job.first and not job.backup.holder:
            config = from_backup.config_in_effect(job.hosts[job.first], job.planned[job.first].config)
            quota.make_writable(job.datastore.path, config, findings)
        views = (node.view for node in job.hosts.values())
        live = next((view for view in views if "nodes" in view), LiveCluster())
        # An agent outside this run may well have its volumes.
        outside = [name for name in self.state[obtaining.Wanted].get().everyone if name not in job.hosts]
        outside += [each["name"] for each in live.get("nodes", []) if each["ready"] and not each["server"]]
        folders: dict[str, list[str] | None] = dict.fromkeys(outside)
        folders |= {job.node_of(host)[0]: self._report_of(host).folders for host in job.planned}
        kept, erased = volumes.claimed(job.datastore.volumes), job.datastore.erased
        job.volume_states = volumes.states_of(kept + erased, folders)
        if not job.backup.holder:
            self._make_up_for_lost(job, volumes.lacking(volumes.takeable(kept), job.volume_states))
            self._plan_volumes(job, outside, findings)
        transfers = self.state[Returning].get().transfers
        job.volume_states |= {each.volume: volumes.RESTORED for each in transfers}
        self.state[Restore].put(job)
        volumes.check_restore(kept, job.volume_states, volumes.claimed(live.get("volumes", [])), findings)
        volumes.check_losses(kept, erased, job.volume_states, list(job.hosts.values()), findings, job.expected)
        tell(findings)
        return {"hosts": [] if job.backup.holder else volume_stages.announce(transfers)}

    def _make_up_for_lost(self, job: Restore, lost: list[Volume]) -> None:
        """In a recovery, take from the last backup the volumes that no host has."""
        if preflight.is_recovery(job.note):
            job.expected, where = [each["claim"] for each in lost], self.state[obtaining.Wanted].get().last_backup
            nodes = {each["name"]: each["node"] for each in lost}
            rows = (
                self.last_copies(where, restore.Unlocked(job.password, job.files).ca, nodes) if where and lost else []
            )
            job.copies = [{**row, "node": nodes[row["volume"]]} for row in rows]

    def _plan_volumes(self, job: Restore, outside: list[str], findings: Findings) -> None:
        hosts = {job.node_of(host)[0]: host for host, rollout in job.planned.items() if rollout.profile["kubelet"]}
        to = self.state[obtaining.Wanted].get().volumes_to
        transfers = with_cluster(job.copies, hosts, {*outside} - {*hosts}, to, findings)
        notes = (node.survey["backups"]["restore"] or {} for node in job.hosts.values())
        resuming = any(note.get("backup") == job.note["backup"] for note in notes)
        data_dirs = {host: rollout.profile["data_dir"] for host, rollout in job.planned.items()}
        self.state[Returning].put(Returning(transfers, data_dirs, job.stamp, resuming))
        job.note["volumes"] = list(map(asdict, transfers))

    def send(self) -> dict[str, Any]:
        job = self.state[Restore].get()
        self.call(
            on_node.receive,
            upload=self.upload(job.datastore.path),
            sha256=sha256_of(job.datastore.path) or "",
            data_dir=self._data_dir(job),
        )
        shutil.rmtree(self.workroom())
        return {"changed": True}

    def owe_hook(self) -> dict[str, Any]:
        job = self.state[Restore].get()
        if path := job.owed.get(self.host):
            self.call(service.owe_hook, hook={"action": "restore", "file": os.path.basename(path)})
        return {}

    def stop(self) -> dict[str, Any]:
        job = self.state[Restore].get()
        node = job.hosts.get(self.host)
        return self._each(node.role, call(on_node.stop, role=node.role, note=job.note)) if node else {}

    def clear(self) -> dict[str, Any]:
        job = self.state[Restore].get()
        node = job.hosts.get(self.host)
        if not node or self._report_of(self.host).lost:
            return {}
        data_dirs = [self._data_dir(job), node.identity["data_dir"]]
        return self._each(node.role, call(on_node.clear, role=node.role, data_dirs=data_dirs, stamp=job.stamp))

    def put_in_place(self) -> dict[str, Any]:
        job = self.state[Restore].get()
        rollout = job.starters[self.host]
        try:
            self.call(
                on_node.put_in_place,
                data_dir=self._data_dir(job),
                version=rollout.version,
                config=render(rollout.config),
                kind=job.backup.kind,
                files=job.files,
            )
        except KeelsonError as error:
            raise KeelsonError(f"{self.progress.scrub(str(error))}\n{_AGAIN}") from None
        return {"changed": True}

    def admit(self) -> dict[str, Any]:
        job = self.state[Restore].get()
        for host in job.starters:
            if failure := self.progress.outcome(host).failure:
                raise KeelsonError(f"{host}: {failure}\n{_AGAIN}")
        nodes = dict(map(job.node_of, job.planned))
        reply = self.call(on_node.admit, profile=job.starters[self.host].profile, hosts=nodes)
        if reply["removed"]:
            terminal.show(f"Removed the Nodes of former hosts: {listed(reply['removed'])}.")
        if reply["absent"]:
            Display().warning(
                f"The backup has Nodes that are not in this run: {listed(reply['absent'])}. Remove any that is gone "
                "for good with keelson.k3s.remove_node."
            )
        return {"changed": True}

    def mark(self) -> dict[str, Any]:
        self.call(on_node.advance, stage="serving")
        return {}

    def finish(self, remaining: list[str], last: bool) -> dict[str, Any]:
        """Finish the restore on this server.

        The first server's note goes last, since it is the one that keeps a later run from starting over.
        """
        job = self.state[Restore].get()
        servers = [name for name, node in job.hosts.items() if node.role == "server"]
        if failed := [name for name in servers if name not in remaining]:
            raise KeelsonError(f"The restore is half done, since {listed(failed)} failed. {_AGAIN}")
        if self.host not in servers or last != (self.host == job.first):
            return {}
        for folder in self.call(on_node.finish, data_dir=self._data_dir(job))["aside"]:
            terminal.show(f"Old data: {self.host}:{folder}")
        return {}

    def report(self) -> dict[str, Any]:
        """Say what is left to the operator. Return the summary's volumes, and a server that runs the API."""
        job = self.state[Restore].get()
        kept, transfers = volumes.claimed(job.datastore.volumes), self.state[Returning].get().transfers
        job.volume_states |= {each.volume: volumes.RESTORED for each in transfers}
        _warn(volumes.reminder(kept, job.volume_states))
        if restore.has_manifests(job.hosts.values()):
            Display().warning(
                "The cluster has the objects and Helm releases of the backup. Run site.yml to apply the inventory's "
                "manifests and charts."
            )
        return {
            "volumes": volumes.rows(kept, job.volume_states),
            "server": job.api_server,
            "hosts": sorted({each.host for each in transfers}),
        }

    def wait_for_dns(self) -> dict[str, Any]:
        """Wait for DNS. A `failure` is returned and not raised, since the restore must end before it can be mended."""
        try:
            reply = self.call(on_node.wait_for_dns, timeout=self.progress.shared().timeout)
        except KeelsonError as error:
            advice = "The data is restored, so do not restore again. Mend that, and run keelson.k3s.verify."
            return {"failure": f"{self.progress.scrub(str(error))} {advice}"}
        _warn([self.progress.scrub(each) for each in reply.get("warnings", [])])
        return {}

    def _each(self, role: str, wanted: Call[object]) -> dict[str, Any]:
        """Send the call to this host. An agent's failure is only a warning, so that it does not hold up the servers."""
        try:
            self.action.send_call(wanted)
        except (KeelsonError, AnsibleConnectionFailure) as error:
            if role == "server":
                raise
            self.state[HostReport].put(HostReport(lost=True), self.host)
            Display().warning(f"{self.host}: {str(error).strip()[-300:]} Restart k3s-agent there after the restore.")
            return {}
        return {"changed": True}

    def _data_dir(self, job: Restore) -> str:
        planned = job.planned.get(self.host)
        return str(planned.profile["data_dir"] if planned else job.hosts[self.host].identity["data_dir"])

    def _report_of(self, host: str) -> HostReport:
        return self.state[HostReport].find(host) or HostReport()
