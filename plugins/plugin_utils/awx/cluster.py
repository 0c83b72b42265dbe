# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A cluster of the inventory, as the playbooks in awx/ read it."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import text
from ...module_utils.wording import listed
from ..inventory.evaluation import HostVariables
from ..inventory.reader import Hosts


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
