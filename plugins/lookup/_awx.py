# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Decides for the playbooks in awx/: the workflow that rolls out to a fleet, and where each kubeconfig is kept."""

from __future__ import annotations

DOCUMENTATION = r"""
name: _awx
short_description: Lay a fleet out for AWX
description:
  - Private to the repository's folder C(awx).
author: The keelson.k3s maintainers (!UNKNOWN)
options:
  _terms:
    description: A question, such as V(workflow) or V(kubeconfig).
    required: true
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

import contextlib
import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..module_utils.errors import KeelsonError
from ..module_utils.parse import flag, names, seconds, text
from ..module_utils.wording import listed
from ..plugin_utils.inventory.evaluation import HostVariables, plain
from ..plugin_utils.inventory.groups import NO_CLUSTER
from ..plugin_utils.inventory.reader import Hosts, Reader
from ..plugin_utils.model.fleet import Member
from ..plugin_utils.planner.fleet import Policy, in_order
from ..plugin_utils.run.store import Stored
from ..plugin_utils.run.variables import InventoryState
from . import _inventory

_AGAIN = "Run awx/configure.yml again with the inventory that AWX has, and launch the workflow anew."


@dataclass
class Cluster:
    name: str
    hosts: list[HostVariables]

    @property
    def host_names(self) -> list[str]:
        return [host.name for host in self.hosts]

    def setting(self, name: str) -> str:
        """Return one of the collection's variables, without its default. Raise if the hosts disagree."""
        return text(Hosts(self.hosts).value(name).get(name))

    def first(self, name: str) -> str:
        """Return a variable as the first host that sets it has it."""
        return next(filter(None, (text(host.read([name]).get(name)) for host in self.hosts)), "")

    def instance_group(self) -> str:
        sides: dict[str, list[str]] = {}
        for host in self.hosts:
            value = host.read(["awx_instance_group"]).get("awx_instance_group")
            if isinstance(value, (list, dict, bool)):
                raise KeelsonError(f"awx_instance_group of {host.name} must be the name of one instance group.")
            if text(value):
                sides.setdefault(text(value), []).append(host.name)
        if len(sides) > 1:
            shown = ", but ".join(f"{group!r} on {listed(hosts)}" for group, hosts in sides.items())
            raise KeelsonError(f"awx_instance_group is {shown}. One job runs the whole cluster, so give it one value.")
        return next(iter(sides), "")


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
    return ",".join(map(_inventory._pattern, shard.hosts))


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


@dataclass
class Kubeconfig:
    """What becomes of a cluster's kubeconfig."""

    cluster: str
    hosts: list[str]
    # The cluster's k3s_kubeconfig, unless the file is kept on a host. If None, the plan says what is wrong with it.
    own: str | None = None
    host: str = ""
    path: str = ""
    # The job's copy, within its private folder. It is empty if nothing is to be kept.
    in_folder: str = ""
    problem: str = ""


def kubeconfigs_of(clusters: list[Cluster], inventory: Iterable[str]) -> list[Kubeconfig]:
    """Return each cluster's. Those outside the run count too, since another job may write to the same place."""
    found, present = [], set(inventory)
    places: dict[tuple[str, str], list[Kubeconfig]] = {}
    for number, cluster in enumerate(clusters):
        found.append(each := Kubeconfig(cluster.name, cluster.host_names))
        is_held = False
        with contextlib.suppress(KeelsonError):  # the plan reports it
            is_held = flag(cluster.setting("k3s_hold"), "k3s_hold")
            each.own = cluster.setting("k3s_kubeconfig")
        try:
            each.host = cluster.first("k3s_kubeconfig_host")
            if each.host:
                each.path = cluster.first("k3s_kubeconfig_host_path") or f"~/.kube/{cluster.name}.kubeconfig"
                # A relative path begins in the login user's home.
                places.setdefault((each.host, posixpath.normpath(posixpath.join("~", each.path))), []).append(each)
                if each.host not in present:
                    each.problem = f"k3s_kubeconfig_host is {each.host}, which is not in the inventory. Add it there."
        except KeelsonError as error:
            each.problem = str(error)
        if (each.host or each.problem) and not is_held:
            each.in_folder = f"{number}.kubeconfig"
    for sharing in (sharing for sharing in places.values() if len(sharing) > 1):
        problem = (
            f"{listed(each.cluster for each in sharing)} would all keep their kubeconfig in {sharing[0].host}:"
            f"{sharing[0].path}. Put k3s_cluster_name into k3s_kubeconfig_host_path, or leave that unset."
        )
        for each in sharing:
            each.problem = problem
    return found


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        (question,), known = plain(terms), variables or {}
        questions = {
            "workflow": self._workflow,
            "obstacle": self._obstacle,
            "kubeconfigs": self._kubeconfigs,
            "kubeconfig": self._kubeconfig,
        }
        if question not in questions:
            raise AnsibleError(f"The lookup _awx has no question {question!r}.")
        return [questions[question](known)]

    def _workflow(self, known: dict[str, Any]) -> dict[str, Any]:
        """Return the workflow of the inventory, which has no nodes unless there are several clusters."""
        try:
            given = self._own(known).read(["awx_approvals", "awx_approval_timeout"])
            wait = text(given.get("awx_approval_timeout"))
            timeout = 0 if wait in ("", "0") else seconds(wait, "awx_approval_timeout")
            approval = timeout if flag(given.get("awx_approvals"), "awx_approvals") else None
            if timeout and approval is None:
                raise KeelsonError("awx_approval_timeout is set, but there are no approvals. Set awx_approvals too.")
            clusters = self._clusters(known, self._layout(known))
            for cluster in clusters:
                cluster.setting("k3s_cluster_name")  # clusters whose names do not evaluate look like one
            shards = shards_of(clusters) if len(clusters) > 1 else []
            nodes = nodes_of(shards, plain(known["groups"]), approval)
        except KeelsonError as error:
            return {"problem": str(error)}
        return {
            "problem": "",
            "clusters": len(clusters),
            "nodes": nodes,
            "shards": [{"name": each.name, "stage": each.stage, "hosts": each.hosts} for each in shards],
            "instance_groups": sorted({each.instance_group for each in shards} - {""}),
            "side_by_side": len(shards) > len({each.stage for each in shards}),
        }

    def _obstacle(self, known: dict[str, Any]) -> str:
        """Return why this job of the workflow must not run, or an empty text."""
        try:
            given = self._own(known).read(["awx_shard", "awx_shards", "awx_jobs_before"])
            shards = shards_of(self._clusters(known, self._layout(known)))
        except KeelsonError as error:
            return str(error)
        problem = drift(given["awx_shard"], given.get("awx_shards") or [], shards)
        return problem or unfinished(int(given.get("awx_jobs_before", 0)), known)

    def _kubeconfigs(self, known: dict[str, Any]) -> dict[str, bool]:
        """Decide on all kubeconfigs, keep each for its cluster's hosts, and return what holds for the whole job."""
        try:
            layout = self._layout(known)
        except KeelsonError:  # if it concerns this run's hosts, site.yml reports it
            layout = [each.hosts for each in InventoryState().found.get().layout.clusters]
        every = kubeconfigs_of(self._clusters(known, layout), plain(known["groups"]["all"]))
        in_play, ours = set(plain(known["ansible_play_hosts"])), []
        for each in every:
            if hosts := [host for host in each.hosts if host in in_play]:
                each.hosts = hosts
                ours.append(each)
                for host in hosts:
                    Stored[Kubeconfig]("awx-kubeconfigs").put(each, host)
        return {
            "kept": any(each.in_folder for each in ours),
            "in_fleet": len(every) > 1,
            "alike": len({(each.own, each.in_folder) for each in ours}) < 2,
        }

    def _kubeconfig(self, known: dict[str, Any]) -> dict[str, Any]:
        """Return that of the host's cluster, the host that fetches it, and the first that is still in the play."""
        host = plain(known["inventory_hostname"])
        found = asdict(Stored[Kubeconfig]("awx-kubeconfigs").find(host) or Kubeconfig("", [host]))
        hosts = found.pop("hosts")
        leader = next(each for each in hosts if each == host or each in known["ansible_play_hosts"])
        return {**found, "fetcher": hosts[0], "leader": leader}

    def _own(self, known: dict[str, Any]) -> HostVariables:
        return Reader(self._templar, known, None).own

    def _layout(self, known: dict[str, Any]) -> list[list[str]]:
        """Return the hosts of every cluster of the inventory, whatever the limit."""
        # The inventory's variables of this task's host must not be taken for the playbook's, which count for all.
        own = known["hostvars"].raw_get(known["inventory_hostname"])
        asked = {name: known[name] for name in known if not (name.startswith("k3s_") and name in own)}
        lookup = _inventory.LookupModule(loader=self._loader, templar=self._templar)
        try:
            found = lookup.run(["clusters"], {**asked, "k3s_waive": [NO_CLUSTER]})
        except AnsibleError as error:
            raise KeelsonError(str(error)) from None
        return [[*each["servers"], *each["agents"]] for each in found]

    def _clusters(self, known: dict[str, Any], layout: list[list[str]]) -> list[Cluster]:
        """Return the clusters. Where several have the same name, each goes by its first server, as in a run."""
        reader, present = Reader(self._templar, known, None), set(plain(known["groups"]["all"]))
        hosts = ([reader.host(host) for host in dict.fromkeys(each) if host in present] for each in layout)
        clusters = [Cluster("k3s", each) for each in hosts if each]
        for cluster in clusters:
            with contextlib.suppress(KeelsonError):  # the plan reports it
                cluster.name = cluster.first("k3s_cluster_name") or "k3s"
        counts = Counter(each.name for each in clusters)
        return [each if counts[each.name] == 1 else Cluster(each.hosts[0].name, each.hosts) for each in clusters]
