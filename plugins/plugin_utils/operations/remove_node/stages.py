# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""remove_node: plans the removal, and moves the volumes ahead of its steps."""

from __future__ import annotations

import secrets
import time
from dataclasses import dataclass, replace
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ....module_utils.errors import KeelsonError, certain
from ....module_utils.node.rollout import lifecycle
from ....module_utils.node.volumes import pins, placing, rest_server, restic, taking
from ....module_utils.parse import host_names
from ....module_utils.replies import Copy
from ....module_utils.wording import listed, size
from ...access import terminal
from ...model.calls import call
from ...model.findings import Findings
from ...model.plan import Plan
from ...planner import cluster_steps, hooks
from ...planner.preflight import observe
from ...run.action import connection_trouble
from ...run.planning import Run
from ..backup import bundle
from ..backup.bringing import BringingStages, LastBackup
from ..backup.location import Location
from ..backup.repository import Repository
from ..backup.selection import Destinations
from . import moves
from .moves import Route, profile_of
from .plan import hooked, removal_steps

# The key of the repository through which a move goes.
_PASSAGE = "passage"
# After a failure, these are still done.
_AFTER_FAILURE = ("close_backup", "uncordon", "tidy")


@dataclass
class Moving:
    routes: list[Route]
    # The profile of the server that makes the calls to the API.
    server: dict[str, Any]
    backup: LastBackup | None
    # The turns that are not done, each as its method and its route.
    pending: list[tuple[str, int]]


def plan(run: Run) -> dict[str, Any]:
    """Plan the removal. The play's first host gets all steps and delegates them, so that they happen in order."""
    leaving, findings = host_names(run.variables["k3s_remove"]), Findings()
    if not leaving:
        raise KeelsonError("Name the hosts to remove: `-e k3s_remove=agent-3`. No host was changed.")
    cluster = observe(run.nodes, run.request, findings)
    deciding = [node for node in cluster.selected if node.name in leaving] or cluster.selected[:1]
    to = Destinations.read(run.variables["k3s_volumes_to"], run.hosts)
    steps, routes = removal_steps(cluster, leaving, any(node.wanted.drain for node in deciding), findings, to)
    waves = hooked(cluster, leaving, hooks.read(cluster.selected, run.hook_folders, findings), findings)
    run.load_hooks(findings, {name for wave in waves for each in wave.rollouts for name in each.hooks.files})
    backup = _last_backup(run, routes, findings)
    if run.proposal:
        stored = [each for route in routes for each in route.stored]
        for each in (each for route in routes for each in route.transfers):
            what = f"take {each.claim} from {'the last backup' if each in stored else each.source}"
            run.proposal.add_work(each.host, "move", what, [each in stored, replace(each, bytes=0)])
    run.hand_on(Plan(cluster, findings, waves=waves, assigned={run.selected[0]: steps}))
    server = certain(cluster_steps.api_server(cluster, *(node for node in cluster.nodes if node.name in leaving)))
    checks, work = moves.turns(routes, server, (backup and backup.folder.host) or server.name)
    run.state[Moving].put(
        Moving(routes, profile_of(server), backup, [(each["do"], each["route"]) for each in checks + work])
    )
    moved = [f"move {each.claim} to {each.host}" for route in routes for each in route.transfers]
    whats = [*moved, *(step.what for step in steps)]
    if whats:
        run.output.table(("STEP", "PLAN"), [[str(number), what] for number, what in enumerate(whats, 1)])
    return {
        "removed": leaving,
        "steps": whats,
        "hooked": [rollout.host for wave in waves for rollout in wave.rollouts],
        "checks": checks,
        "moves": [] if run.check_mode else work,
    }


def _last_backup(run: Run, routes: list[Route], findings: Findings) -> LastBackup | None:
    claims = [each.claim for route in routes for each in route.stored]
    found = LastBackup.of(run) if claims else None
    if claims and not found:
        findings.refuse(
            "volumes",
            [],
            f"The files of {listed(claims)} cannot be had from their host. Set k3s_backup_to, to take them from "
            "the last backup.",
        )
    return found


class Stages(BringingStages):
    def move(self, do: str, route: int) -> dict[str, Any]:
        """Do one turn of `moves.turns`. Ansible's loop goes on after a failure, so each needs the one before it."""
        route = int(route)  # text, before ansible-core 2.19
        self._job = job = self.state[Moving].get()
        self._failed = job.pending[0] != (do, route)
        if self._failed and not (job.pending[0][1] == route and do in _AFTER_FAILURE):
            return {"skipped": True}
        try:
            changed = getattr(self, f"_{do}")(job.routes[route])
        except (KeelsonError, AnsibleConnectionFailure) as error:
            why = error if isinstance(error, KeelsonError) else f"{self.host}: {connection_trouble(error)}"
            raise KeelsonError(
                f"Could not move {listed(job.routes[route].claims)}. {why} No file was deleted, and no node removed. "
                "Mend that, and run again."
            ) from None
        if not self._failed:
            del job.pending[0]
            self.state[Moving].put(job)
        return {"changed": bool(changed)}

    def _find_pods(self, route: Route) -> None:
        route.users = self.call(pins.find_users, profile=self._job.server, claims=route.claims, to=route.node)[
            "lasting"
        ]

    def _find_copies(self, route: Route) -> None:
        present = self.present(route.copied)
        for each in (each for each in route.copied if each not in present):
            raise KeelsonError(
                f"An earlier run moved {each.claim} to {self.host}, which no longer has {each.path}. Put the files "
                f"there, from {route.source} or a backup, or name the claim in k3s_delete_data."
            )

    def _measure(self, route: Route) -> None:
        sizes = self.call(placing.measure, paths=[each.path for each in route.live])["bytes"]
        for each in route.live:
            if each.path not in sizes:
                raise KeelsonError(f"{each.path} is no folder on {self.host}. Name {each.claim} in k3s_delete_data.")
            each.bytes = sizes[each.path]
            terminal.show(f"Volume {each.claim} ({size(each.bytes)}) moves from {self.host} to {each.host}")

    def _find_backup(self, route: Route) -> None:
        wanted, lacking = certain(self._job.backup), {each.volume: each for each in route.stored}
        for row in self.last_copies(wanted, self.progress.shared().ca or "", lacking):
            each = lacking.pop(row["volume"])
            each.snapshot, each.bytes = row["snapshot"], row["bytes"]
        if claims := listed(each.claim for each in lacking.values()):
            raise KeelsonError(
                f"No backup in {wanted.folder} holds {claims}. To go on without, name it in k3s_delete_data."
            )

    def _check_space(self, route: Route) -> None:
        self.make_room([*route.live, *route.stored], moving=bool(route.live))

    def _open_backup(self, _: Route) -> None:
        self.open_repository([rest_server.READ])

    def _fetch_backup(self, route: Route) -> None:
        self.bring(route.stored, profile_of(route.taker)["data_dir"], verify=True)

    def _close_backup(self, _: Route) -> None:
        self.close_repository()

    def _open_passage(self, route: Route) -> None:
        """Make a repository on the new host, so that the files rest nowhere else."""
        folder = self.call(placing.make_repository, path=route.live[0].path)["path"]
        self.state[Repository].put(Repository(Location(folder, self.host), {}, secrets.token_hex(32)), _PASSAGE)
        self.open_repository([rest_server.ADD, rest_server.READ], _PASSAGE)
        with self.access(profile_of(route.taker)["data_dir"], rest_server.ADD, _PASSAGE) as access:
            self.call(restic.prepare, access=access, create=True)

    def _copy_running(self, route: Route) -> None:
        self._copy(route, stopped=False)

    def _stop_pods(self, route: Route) -> bool:
        self.until_done(
            call(pins.clear, profile=self._job.server, node=route.source, claims=route.claims), route.drain_timeout
        )
        return True

    def _copy_stopped(self, route: Route) -> bool:
        if route.giver and not route.giver.running:
            self.call(taking.end_containers, data_dir=route.giver.identity["data_dir"])
        copies = self._copy(route, stopped=True)
        for each in route.live:
            if copies[each.claim]["how"] != taking.IDLE:
                raise KeelsonError(f"Something on {self.host} still writes to {each.path}. Stop it.")
            each.snapshot = copies[each.claim]["snapshot"]
        return True

    def _copy(self, route: Route, stopped: bool) -> dict[str, Copy]:
        profile, folders = profile_of(route.giver), {each.claim: each.path for each in route.live}
        with self.access(profile["data_dir"], rest_server.ADD, _PASSAGE) as access:
            taken = self.call(
                taking.take,
                access=access,
                profile=profile,
                folders=folders,
                tag="move",
                longest_pause=0,
                reread=stopped,
            )
        for claim, why in taken["failures"].items():
            raise KeelsonError(f"{claim}: {why}")
        return taken["copies"]

    def _verify_copy(self, route: Route) -> None:
        self.bring(route.live, profile_of(route.taker)["data_dir"], _PASSAGE, verify=True)

    def _put_in_place(self, route: Route) -> bool:
        self.swap([*route.live, *route.stored], bundle.stamp(time.time()))
        return True

    def _pin(self, route: Route) -> bool:
        for each in route.transfers:
            self.until_done(
                call(pins.pin, profile=self._job.server, volume=each.volume, source=route.source, node=route.node)
            )
        return True

    def _wait_for_pods(self, route: Route) -> None:
        self.until_done(call(pins.wait_for_users, profile=self._job.server, claims=route.claims, at_least=route.users))

    def _uncordon(self, route: Route) -> None:
        """After a failure, let the pods of the volumes that have not moved run again."""
        if self._failed:
            self.until_done(call(lifecycle.uncordon, profile=self._job.server, name=route.source))

    def _tidy(self, route: Route) -> None:
        passage = self.state[Repository].find(_PASSAGE)
        if passage and passage.location.host == self.host:
            self.close_repository(_PASSAGE)
        self.call(placing.tidy, paths=[each.path for each in route.transfers])
