# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The AWX workflow that rolls out to a fleet: its shards and nodes, and whether it still fits the inventory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import names
from ...module_utils.wording import listed
from ..inventory.groups import pattern
from ..inventory.reader import Hosts
from ..model.fleet import Member
from ..planner.fleet import Policy, in_order
from .cluster import Cluster

_AGAIN = "Run awx/configure.yml again with the inventory that AWX has, and launch the workflow anew."


@dataclass
class Shard:
    """The clusters of one stage and instance group, which one job runs."""

    stage: str
    instance_group: str
    hosts: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return (self.stage or "all") + (f" on {self.instance_group}" if self.instance_group else "")


def shards_of(clusters: list[Cluster]) -> list[Shard]:
    """Return the shards in the order of their stages. Raise with the problems of all clusters."""
    members, groups, problems = [], {}, []
    for cluster in clusters:
        try:
            members.append(Member(cluster.name, cluster.host_names, cluster.setting("k3s_stage").lower()))
            groups[cluster.name] = cluster.instance_group()
        except KeelsonError as error:
            problems.append(f"{cluster.name}: {error}")
    if problems:
        raise KeelsonError("\n".join(problems))
    stages = Hosts([host for each in clusters for host in each.hosts]).value("k3s_stages").get("k3s_stages")
    shards: dict[tuple[str, str], Shard] = {}
    for member in in_order(members, Policy([1], list(dict.fromkeys(name.lower() for name in names(stages))))):
        key = (member.stage, groups[member.name])
        shards.setdefault(key, Shard(*key)).hosts += member.hosts
    return list(shards.values())


def limit_of(shard: Shard, groups: Mapping[str, list[str]]) -> str:
    """Return the limit that selects the shard's hosts. Raise if one's name would select a group's hosts instead."""
    for host in (host for host in shard.hosts if host in groups):
        if host not in groups[host] or not set(groups[host]) <= set(shard.hosts):
            raise KeelsonError(f"{host} is the name of a host and of a group, so no limit selects it. Rename one.")
    return ",".join(map(pattern, shard.hosts))


def nodes_of(shards: list[Shard], groups: Mapping[str, list[str]], approval: int | None) -> list[dict[str, Any]]:
    """Return the workflow's nodes, first to last. `approval` is the approvals' timeout, where 0 is none."""
    stages = [list(own) for _, own in groupby(shards, lambda shard: shard.stage)]
    layers: list[list[dict[str, Any]]] = []
    jobs_before = 0
    for own in stages:
        if layers and approval is not None:
            asked = {"name": f"Open the stage {own[0].stage}", "timeout": approval}
            layers.append([{"identifier": f"approve {own[0].stage}", "approval": asked}])
        gate = {} if own is stages[-1] else {"k3s_stage_gate": True}
        layers.append(
            [
                {
                    "identifier": shard.name,
                    "limit": limit_of(shard, groups),
                    "instance_groups": [shard.instance_group] if shard.instance_group else [],
                    "variables": {"awx_shard": shard.name, "awx_jobs_before": jobs_before, **gate},
                }
                for shard in own
            ]
        )
        jobs_before += len(own)
    return [
        {**node, "next": [each["identifier"] for each in following]}
        for layer, following in zip(layers, [*layers[1:], []])
        for node in layer
    ]


def drift(shard: str, configured: list[Mapping[str, Any]], shards: list[Shard]) -> str:
    """Return why the workflow of this job does not fit the inventory, or an empty text. Hosts may have gone."""
    if shard not in (each["name"] for each in configured):
        return f"The workflow was not set up to the end. {_AGAIN}"
    placed = {host: each["name"] for each in configured for host in each["hosts"]}
    if moved := [host for each in shards for host in each.hosts if placed.get(host) != each.name]:
        return f"{listed(moved)}: Is new to the workflow, or has another stage or instance group now. {_AGAIN}"
    now = list(dict.fromkeys(each.stage for each in shards))
    if now != [stage for stage in dict.fromkeys(each["stage"] for each in configured) if stage in now]:
        return f"k3s_stages has another order than the workflow. {_AGAIN}"
    return ""


def unfinished(jobs_before: int, variables: Iterable[str]) -> str:
    """Return a refusal if a job of an earlier stage left no artifact.

    AWX runs a node whose parents must all succeed even if one was canceled or ended in an error.
    """
    ended = sum(name.startswith("keelson_job_") for name in variables)
    if ended >= jobs_before:
        return ""
    return f"Only {ended} of the {jobs_before} jobs of the earlier stages ran to their end. Launch the workflow anew."
