# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Lets the roles' task lists read the run's private store, and the variables of the whole cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
name: _run
short_description: Read the plan of this run
description:
  - Private to the collection.
author: The keelson.k3s maintainers (!UNKNOWN)
options:
  _terms:
    description: A question, such as V(batches) or V(steps), and then its arguments.
    required: true
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

import contextlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..module_utils.errors import KeelsonError, certain
from ..module_utils.parse import flag, text
from ..module_utils.wording import listed
from ..plugin_utils.inventory.evaluation import plain
from ..plugin_utils.inventory.table import TABLE
from ..plugin_utils.operations.backup.location import Location
from ..plugin_utils.run.batches import Batch
from ..plugin_utils.run.fleet import Fleet
from ..plugin_utils.run.schedule import Schedule
from ..plugin_utils.run.stages import Returned
from ..plugin_utils.run.state import RunState
from ..plugin_utils.run.store import Stored
from ..plugin_utils.run.surveys import Surveys
from ..plugin_utils.run.variables import Shared, Variables


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        question, *arguments = plain(terms)
        known = variables or {}
        host, given = str(plain(known["inventory_hostname"])), Variables(self._templar, known)
        if question == "is_on":
            return [flag(given[arguments[0]], arguments[0])]
        if question == "given":
            # The text that the user has set, without the default. Unlike the filter `default`, this fails for a value
            # that refers to an undefined variable.
            name = arguments[0]
            found = given.cluster.given([name]) if name in TABLE else given.reader.own.read([name])
            return [text(found.get(name))]
        if question == "servers":
            return list(given.cluster.roles.servers)
        if question == "outsiders":
            return [name for each in _surveyed(given) for name in Surveys().outsiders(arguments[0], each.roles)]
        if question == "has_outsiders":
            clusters = _surveyed(given)
            return [any(Surveys().outsiders(role, each.roles) for each in clusters for role in ("server", "agent"))]
        if question == "storage_hosts":
            everyone = known["groups"]["all"]
            return [each for cluster in _surveyed(given) for each in _storage_host(cluster, given, everyone)]
        if question == "leads":
            # Whether the host does the tasks that each cluster of a round needs once.
            return ["k3s_common_round" not in known or _leader(given, known) == host]
        if question == "follows":
            return _follows(given, known)
        if question in ("expect_survey", "excuse_survey"):
            play = plain(known["ansible_play_name"]) if question == "expect_survey" else None
            Surveys().expect(host, play)
            return [True]
        if question in ("batches", "rounds"):
            return Schedule(question).items_of(host)
        if question == "returned":
            return [dict(RunState.of(host)[Returned].find(arguments[0]) or {})]
        progress = RunState.of(host).progress
        if question == "parts":
            return progress.parts_due(Stored[Batch]("batches").get(int(arguments[0])), host)
        if question == "steps":
            return progress.steps_left(host, arguments[0])
        if question == "hooks":
            return [asdict(progress.hooks_of(int(arguments[0]), host))]
        if question == "hosts":
            return [listed(progress.hosts_of(int(arguments[0])))]
        if question == "unfinished":
            # In a fleet, the summary has failed such a cluster.
            return ["" if "k3s_common_round" in known else listed(progress.unfinished(arguments[0]))]
        raise AnsibleError(f"The lookup _run has no question {question!r}.")


def _surveyed(given: Variables) -> list[Shared]:
    """Return the clusters that the coming plan is for."""
    return [each for each in given.clusters if Surveys().has_any(each.hosts) and not each.problem]


def _storage_host(cluster: Shared, given: Variables, hosts: list[str]) -> list[dict[str, str]]:
    """Return the host on which to look for the cluster's earlier backups, or none if there is no need."""
    if not Surveys().may_found(cluster.roles.servers):
        return []
    on = ""
    with contextlib.suppress(KeelsonError):  # the task reports it
        if not (folder := text(given.of(cluster)["k3s_backup_to"])):
            return []
        on = Location.parse(folder, "", hosts).host
    return [{"host": cluster.hosts[0], "on": on or cluster.hosts[0]}]


def _leader(given: Variables, known: Mapping[str, Any]) -> str | None:
    """Return the first host of the cluster that is still in the play, unless the cluster has failed."""
    cluster = certain(given.shared)
    present = (host for host in cluster.hosts if host in known["ansible_play_hosts"])
    return next(present, None) if Fleet().is_at_work(cluster.name) else None


def _follows(given: Variables, known: Mapping[str, Any]) -> list[str]:
    """Return what follows the roll of the host's cluster in a round: `verify`, and for its leader the add-ons."""
    leader = _leader(given, known)
    follows = Fleet().member(certain(given.shared).name).follows if leader else []
    return [each for each in follows if each == "verify" or leader == known["inventory_hostname"]]
