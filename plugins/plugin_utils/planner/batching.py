# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which working agents go down together: k3s_agent_batch and k3s_roll_by."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import batch_size, text
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.plan import Request

_LABEL = re.compile(r"([a-z0-9.-]{1,253}/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)


@dataclass
class Batching:
    # The last size repeats.
    sizes: list[int]
    label: str
    cluster: Cluster
    findings: Findings

    @classmethod
    def read(cls, request: Request, cluster: Cluster, findings: Findings) -> Batching:
        label = text(cluster.variables.get("k3s_roll_by"))
        if label and not _LABEL.fullmatch(label):
            advice = "Write the key of one Node label, such as topology.kubernetes.io/zone."
            findings.refuse("variable", [], f"k3s_roll_by is {label[:80]!r}. {advice}")
        try:
            found = sizes(request.agent_batch, "k3s_agent_batch", len(request.agents))
        except KeelsonError as error:
            findings.refuse("variable", [], str(error))
            found = [1]
        return cls(found, label, cluster, findings)

    def split(self, hosts: list[str]) -> list[list[str]]:
        return [batch for zone in split(self._zones(hosts), self.sizes) for batch in zone]

    def _zones(self, hosts: list[str]) -> list[list[str]]:
        """Group the hosts by the label's value. One without the label may be in any zone, and so goes alone."""
        if not self.label:
            return [hosts]
        nodes = {node.name: node for node in self.cluster.selected}
        zones: dict[str, list[str]] = {}
        unknown = []
        for host in hosts:
            entry = self.cluster.registered.get(nodes[host].survey.get("registered_name", ""))
            if entry and self.label in entry["labels"]:
                zones.setdefault(entry["labels"][self.label], []).append(host)
            else:
                unknown.append(host)
        if unknown:
            message = f"Is not known to have the label {self.label} of k3s_roll_by, so it gets a batch of its own."
            self.findings.warn([nodes[host] for host in unknown], message)
        return [*zones.values(), *([host] for host in unknown)]


def sizes(given: Any, name: str, total: int) -> list[int]:
    """Read a number, a share of the total, or a list of those."""
    return [batch_size(each, name, total) for each in _items(given)]


def split(groups: list[list[str]], wanted: list[int]) -> list[list[list[str]]]:
    """Return each group's batches. The sizes are used up across the groups, so only the first has the canary."""
    left = chain(wanted, repeat(wanted[-1]))
    return [[[first, *islice(group, next(left) - 1)] for first in group] for group in map(iter, groups)]


def _items(given: Any) -> list[Any]:
    """Return the sizes in a list, or in a list that came as text."""
    if isinstance(given, list):
        return given or [""]
    return [word.strip().strip("'\"") for word in text(given).removeprefix("[").removesuffix("]").split(",")]
