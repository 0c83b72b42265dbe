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
from collections import Counter
from dataclasses import asdict
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..module_utils.errors import KeelsonError
from ..module_utils.parse import flag, seconds, text
from ..plugin_utils.awx.cluster import Cluster
from ..plugin_utils.awx.kubeconfigs import Kubeconfig, kubeconfigs_of
from ..plugin_utils.awx.workflow import drift, nodes_of, shards_of, unfinished
from ..plugin_utils.inventory.evaluation import HostVariables, plain
from ..plugin_utils.inventory.groups import NO_CLUSTER
from ..plugin_utils.inventory.reader import Reader
from ..plugin_utils.run.store import Stored
from ..plugin_utils.run.variables import InventoryState
from . import _inventory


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
            "approval_timeout": timeout,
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
