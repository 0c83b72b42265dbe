# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""recover: makes a bundle of the survivor with the newest data, for a restore to rebuild the cluster from."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils.errors import KeelsonError, certain
from ...module_utils.node.backup import bundling, survivor
from ...module_utils.node.facts.backup_notes import snapshot_folder
from ...module_utils.parse import flag
from ...module_utils.wire import Member
from ...module_utils.wording import listed
from ..access import terminal
from ..model.findings import Findings
from ..model.node import Node
from ..model.plan import Operation
from ..planner import addresses, membership, preflight
from ..planner.founding import discover
from ..planner.stale_servers import related
from ..run.planning import Run, stop_on
from ..run.stages import BaseStages
from .backup import source
from .backup.bringing import LastBackup
from .backup.location import Location
from .backup.selection import Destinations, Selection
from .restore import checks, obtaining
from .restore.state import HostReport
from .site.stages import Recovered


@dataclass
class Rescue:
    server: Node
    # The members whose data is not at hand, and those of them that are no hosts of the inventory either.
    missing: list[Member]
    strangers: list[Member]
    is_confirmed: bool = False


def choose(nodes: list[Node], findings: Findings, moving: bool = False) -> Rescue | None:
    """Return the survivor, and refuse if a quorum can be had with no loss, unless k3s_rejoin is `moving` them."""
    cluster = discover(nodes, 0, 0, doubts := Findings())
    # An index tells nothing of which of two histories is the later one.
    if "two-clusters" in doubts.checks or not all(related(node, cluster.members[0]) for node in cluster.members):
        findings.take_over(doubts)
    holders = [node for node in cluster.members if node.identity["datastore"] == "etcd" and node.profile]
    best = source.newest(holders) or next((node for node in holders if node.etcd_serves), None)
    if not best:
        findings.refuse(
            "recover",
            [],
            "No server is an etcd member whose data can be read. If the datastore is lost, use keelson.k3s.restore.",
        )
        return None
    voters = [each for each in addresses.members_known_to(best) if not each["learner"]]
    readable = {node.identity["etcd_name"]: node for node in holders if node.etcd_serves or node.survey.get("applied")}
    startable = [node for each in voters if (node := readable.get(each["name"])) and each["address"] in node.addresses]
    if not moving and any(node.etcd_serves for node in holders):
        findings.refuse(
            "recover",
            [],
            "etcd has its quorum, so there is nothing to recover. Run site.yml, with k3s_rejoin for a broken server.",
        )
    elif not moving and len(startable) > len(voters) // 2:
        findings.refuse(
            "startable-majority",
            [],
            f"{listed(node.name for node in startable)} are a majority of etcd's {len(voters)} members, and have "
            "their data. Run site.yml, which starts them and loses nothing.",
            waived_by=cluster.selected,
        )
    missing = [each for each in voters if each["name"] not in readable]
    here = {address for node in cluster.servers for address in node.addresses}
    return Rescue(best, missing, [each for each in missing if each["address"] not in here])


def plan(run: Run) -> dict[str, Any]:
    """Choose the survivor, and tell the restore that follows where its bundle is."""
    findings, moving = Findings(), bool(run.state[Recovered].find())
    checks.check_hosts(run.nodes, run.request, findings)
    stop_on(findings)
    notes = [note for node in run.nodes if node.survey and (note := node.survey["backups"]["restore"])]
    run.state[Rescue].clear()
    if run.proposal:
        run.proposal.obstacle = "A recovery is planned from data that only the real run saves."
    if notes and not preflight.is_recovery(notes[0]):
        raise KeelsonError("A restore is half done. Run keelson.k3s.restore again to finish it. No host was changed.")
    if notes:
        host, _, path = notes[0]["source"].partition(":/")
        if host not in run.selected:
            raise KeelsonError(f"The recovery began from {host}, which has its data. Put it back into the inventory.")
        bundle = Location(f"/{path}", host)
    else:
        # A restore compares the hosts with its backup, but this one comes from them.
        membership.check(run.nodes, replace(run.request, operation=Operation.OTHER), findings)
        found = choose(run.nodes, findings, moving)
        stop_on(findings)
        job = certain(found)
        job.is_confirmed = moving or flag(run.variables["k3s_recover_confirm"], "k3s_recover_confirm")
        run.state[Rescue].put(job)
        bundle = Location(_bundle_on(job.server), job.server.name)
    everyone = list(dict.fromkeys([*run.request.servers, *run.request.agents, *run.selected]))
    to = Destinations.read(run.variables["k3s_volumes_to"], run.hosts)
    last = None if moving else LastBackup.of(run)
    wanted = obtaining.Wanted(bundle, {}, "", False, everyone, "", Selection("", ()), to, last)
    run.state[obtaining.Wanted].put(wanted)
    run.state[HostReport].clear()
    return {"storage_host": bundle.host, "volumes_host": (last and last.folder.host) or bundle.host}


def _bundle_on(server: Node) -> str:
    return f"{snapshot_folder(server.identity['data_dir'])}/{preflight.RECOVERY_BUNDLE}"


class Stages(BaseStages):
    def save(self) -> dict[str, Any]:
        """Say what may be lost, and make the bundle, unless an earlier run has."""
        job = self.state[Rescue].find()
        if not job:
            return {"changed": self.check_mode}
        profile, urls = job.server.survey["profile"] or {}, [each["url"] for each in job.strangers]
        seen = self.call(survivor.look, profile=profile, peer_urls=urls)
        if seen["alive"]:
            raise KeelsonError(
                f"The etcd member at {listed(seen['alive'])} still answers, and may have newer data. Add its host to "
                "the inventory, or switch it off. No host was changed."
            )
        missing = sorted(each["name"].rpartition("-")[0] for each in job.missing)
        outlook = f"{self.host} has the newest data, {source.as_of(seen['last_write'])}. " + (
            f"What only {listed(missing)} had from after that is lost."
            if job.missing
            else "Every member's data was compared, so nothing is lost."
        )
        if not (job.is_confirmed or self.check_mode):
            raise KeelsonError(f"{outlook} No host was changed. To go ahead, add `-e k3s_recover_confirm=true`.")
        terminal.show(f"{outlook} All nodes restart on that data, and keep their volumes.")
        if not self.check_mode:
            facts = source.facts(job.server, time.time())
            self.call(bundling.rescue, profile=profile, facts=facts, path=_bundle_on(job.server))
        return {"changed": True}
