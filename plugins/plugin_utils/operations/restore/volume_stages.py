# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The stages that bring volumes back: with a whole cluster, or alone into one that runs."""

from __future__ import annotations

import shutil
import time
from dataclasses import replace
from typing import Any

from ....module_utils.errors import KeelsonError, certain
from ....module_utils.node.volumes import pins, placing
from ....module_utils.replies import Tidied
from ....module_utils.wording import listed, size
from ...access import terminal
from ...model.calls import call
from ...model.findings import Findings
from ...model.plan import Operation, Plan
from ...planner import cluster_steps, preflight
from ...run.planning import Run, tell
from ..backup import bundle
from ..backup.bringing import BringingStages, Transfer, copies_in, repository_of
from ..backup.repository import Repository
from . import obtaining, proposing, volumes
from .state import Restore, Returning, Running


def plan_alone(run: Run) -> str:
    """Check that the cluster runs, for a restore of some volumes. Return a server that has its API."""
    findings = Findings()
    cluster = preflight.observe(run.nodes, replace(run.request, operation=Operation.OTHER), findings)
    server = cluster_steps.api_server(cluster)
    if not (server and "volumes" in cluster.live):
        findings.refuse("no-server", [], "k3s_restore_volumes needs a cluster that runs. Without it, all is restored.")
    run.hand_on(Plan(cluster, findings, assigned={}))
    server = certain(server)
    run.state[Running].put(Running(cluster, cluster_steps.profile_of(server)))
    return server.name


def announce(transfers: list[Transfer]) -> list[str]:
    """Show the volumes that come back, and return their hosts."""
    for each in transfers:
        terminal.show(f"Volume {each.claim} ({size(each.bytes)}) goes to {each.host}:{each.path}")
    return sorted({each.host for each in transfers})


class VolumeStages(BringingStages):
    def _own(self) -> tuple[Returning, list[Transfer]]:
        job = self.state[Returning].get()
        return job, [each for each in job.transfers if each.host == self.host]

    def _due(self) -> tuple[Returning, list[Transfer]]:
        job, own = self._own()
        present = self.present(own) if job.only_lacking else []
        return job, [each for each in own if each not in present]

    def check_space(self) -> dict[str, Any]:
        self.make_room(self._due()[1])
        return {}

    def fetch_volumes(self) -> dict[str, Any]:
        job, due = self._due()
        if due:
            self.bring(due, job.data_dirs[self.host], resuming=job.resuming)
        return {"changed": bool(due)}

    def place_volumes(self, stopped: bool) -> dict[str, Any]:
        job, due = self._due()
        self.swap(due, job.stamp, job.data_dirs[self.host] if stopped else None)
        return {"changed": bool(due)}

    def tidy_volumes(self) -> dict[str, Any]:
        """Remove the work folders, and learn the name under which this host has registered."""
        self.state[Tidied].put(self.call(placing.tidy, paths=[each.path for each in self._own()[1]]), self.host)
        return {}

    def pin_volumes(self) -> dict[str, Any]:
        """Pin the volumes that came to a host of another name."""
        profile, moved = self.state[Restore].get().api_profile, []
        for each in self.state[Returning].get().transfers:
            found = self.state[Tidied].find(each.host)
            if not (found and found["node"]):
                raise KeelsonError(
                    f"The restore is half done: {each.host} has {each.claim}, and did not join. Mend that, and run "
                    f"this playbook again. If that host is gone for good, add -e k3s_volumes_to={each.host}=HOST."
                )
            if found["node"] != each.source:
                self.until_done(
                    call(pins.pin, profile=profile, volume=each.volume, source=each.source, node=found["node"])
                )
                moved.append(each.volume)
        self.call(pins.settle, profile=profile, volumes=moved)
        return {"changed": bool(moved)}

    def choose_volumes(self) -> dict[str, Any]:
        """Verify the backup, and find where each of the selected claims has its volume today."""
        wanted, cluster, findings = self.state[obtaining.Wanted].get(), self.state[Running].get().cluster, Findings()
        try:
            place = self.storage(wanted.source, wanted.s3)
            source, backup, _ = obtaining.obtain(wanted, place, self.workroom(), cluster.nodes, findings)
            shutil.rmtree(self.workroom())
            if transfers := volumes.into_running(copies_in(backup), wanted.volumes, cluster, findings):
                found = repository_of(backup, source, wanted.s3, place, [each.snapshot for each in transfers])
                self.state[Repository].put(found)
        except KeelsonError as error:
            raise KeelsonError(f"{error} No host was changed.") from None
        if (
            transfers
            and bundle.cluster_id(cluster.ca or "") not in backup.manifest["repository"]
            and not wanted.over_other
        ):
            findings.refuse(
                "other-cluster",
                [],
                f"{source} is of another cluster: their CAs differ. If this one was built anew in its place, add "
                "`-e k3s_restore_over_other_cluster=true`.",
            )
        tell(findings)
        data_dirs = {node.name: node.identity["data_dir"] for node in cluster.selected}
        self.state[Returning].put(Returning(transfers, data_dirs, bundle.stamp(time.time())))
        rows = [
            {"claim": each.claim, "volume": each.volume, "node": each.source, "path": each.path, "state": "restored"}
            for each in transfers
        ]
        summary = {"source": str(source), "created": backup.manifest.get("created"), "volumes": rows}
        reviewed = proposing.settle_volumes(self.action, cluster, str(source), transfers)
        return {"hosts": announce(transfers), "summary": summary, "changed": self.check_mode, **reviewed}

    def check_pods(self) -> dict[str, Any]:
        try:
            self.call(pins.find_users, profile=self.state[Running].get().server, claims=self._claims())
        except KeelsonError as error:
            raise KeelsonError(f"{error} No host was changed.") from None
        return {}

    def restart_pods(self) -> dict[str, Any]:
        """Delete the pods that have the old data, and wait until their successors are ready."""
        profile, claims = self.state[Running].get().server, self._claims()
        users = self.call(pins.find_users, profile=profile, claims=claims)
        self.until_done(call(pins.restart, profile=profile, users=users["pods"]))
        try:
            self.until_done(call(pins.wait_for_users, profile=profile, claims=claims, at_least=users["lasting"]))
        except KeelsonError as error:
            raise KeelsonError(f"The files of {listed(claims)} are restored, but do not serve. {error}") from None
        return {"changed": bool(users["pods"])}

    def _claims(self) -> list[str]:
        return [each.claim for each in self.state[Returning].get().transfers]
