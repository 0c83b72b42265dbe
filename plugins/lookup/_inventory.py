# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Lets the playbooks and roles ask which hosts are nodes."""

from __future__ import annotations

DOCUMENTATION = r"""
name: _inventory
short_description: Read the inventory's layout
description:
  - Private to the collection. A play's C(hosts) asks for V(hosts) or V(server_hosts), which reads the inventory.
    The other questions use what that found. In a user's own play, the nodes are the groups C(server) and C(agent).
author: The keelson.k3s maintainers (!UNKNOWN)
options:
  _terms:
    description: A question, such as V(hosts) or V(servers), and then its arguments.
    required: true
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ..plugin_utils.run import overhead

# Every playbook loads this file first, and in the main process. What is imported there, each forked worker inherits.
# Ansible itself would load the lookup _run only where it is first used: anew in each host's worker.
overhead.prepare_main_process()
from . import _run  # noqa: F401  # pylint: disable=unused-import

# isort: split
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase
from ansible.utils.display import Display

from ..module_utils.errors import KeelsonError
from ..module_utils.parse import names
from ..plugin_utils.inventory import folders, groups, nesting, references, spelling
from ..plugin_utils.inventory.evaluation import plain
from ..plugin_utils.inventory.other_tools import tools
from ..plugin_utils.inventory.settings import waivers
from ..plugin_utils.inventory.table import TABLE
from ..plugin_utils.model.findings import how_to_waive, refusal
from ..plugin_utils.run.variables import Found, InventoryState


class _HostVariables(Mapping[str, Any]):
    """One host's variables, with the playbook's own over them. Each is evaluated only when it is asked for."""

    def __init__(self, raw: Mapping[str, Any], evaluate: Callable[[str, Mapping[str, Any]], Any]) -> None:
        self.raw, self._evaluate = raw, evaluate

    def __getitem__(self, name: str) -> Any:
        if name not in self.raw:
            raise KeyError(name)
        # Of a mapping it matters only that it is one, and it may use facts that are not gathered yet.
        return self.raw[name] if isinstance(self.raw[name], Mapping) else self._evaluate(name, self.raw)

    def __contains__(self, name: object) -> bool:
        return name in self.raw

    def __iter__(self) -> Iterator[str]:
        return iter(self.raw)

    def __len__(self) -> int:
        return len(self.raw)


def _unread_folders(known: Mapping[str, Any], nodes: list[str]) -> list[Path]:
    """Return the variables' files beside a playbook that imports ours, since Ansible does not look there."""
    if constants.PLAYBOOK_VARS_ROOT != "top":
        return []
    read = [*plain(known.get("ansible_inventory_sources") or []), plain(known["playbook_dir"])]
    wanted = set(nodes)
    of_nodes = {name for name, hosts in plain(known["groups"]).items() if not nodes or wanted.intersection(hosts)}
    return folders.unread([".", *context.CLIARGS.get("args", ())], read, {*of_nodes, *nodes})


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        question, *arguments = plain(terms)
        known = variables or {}
        if question in ("hosts", "server_hosts"):
            return self._hosts_of_play(known, only_servers=question == "server_hosts")
        if question == "first_server":
            InventoryState().found.put(nodes := self._find(known))
            servers = (host for host in nodes.layout.all.servers if host in known["groups"]["all"])
            return [next(servers, known["inventory_hostname"])]
        if question == "misspelt":
            return [self._misspelt(known, arguments[0])]
        if question == "clusters":
            every = self._find({**known, "ansible_play_hosts_all": known["groups"]["all"]})
            if every.problem:
                raise AnsibleError(every.problem)
            return [{"servers": each.servers, "agents": each.agents} for each in every.layout.clusters]
        found = InventoryState().found.find()
        if question in ("servers", "agents"):
            host = str(plain(known.get("inventory_hostname")))
            roles = InventoryState().named.find(host) or (found and found.layout.of(host))
            return list(getattr(roles, question) if roles else known["groups"].get(question[:-1], []))
        if question == "all_servers":
            return found.layout.all.servers if found else []
        if question == "is_fleet":
            return [bool(found and len(found.layout.clusters) > 1)]
        if question == "has_work":
            return [bool(found and (found.problem or found.uses_facts))]
        if question == "problem":
            return [found.problem if found else ""]
        raise AnsibleError(f"The lookup _inventory has no question {question!r}.")

    def _misspelt(self, known: dict[str, Any], hosts: list[str]) -> str:
        """Return the refusal of the slips among these hosts' variables and the playbook's, or an empty text."""
        slips = {}
        for host in hosts:
            own = known["hostvars"].raw_get(host)
            variables = {**known, **own}
            if found := spelling.near_misses(variables, own):
                templar = self._templar.copy_with_new_env(available_variables=variables)
                if spelling.CHECK not in waivers(plain(templar.template(variables.get("k3s_waive")))):
                    slips.update(found)
        problems = [spelling.complaint(name, ours) + how_to_waive(spelling.CHECK) for name, ours in slips.items()]
        return refusal(problems) if problems else ""

    def _hosts_of_play(self, known: dict[str, Any], only_servers: bool) -> list[str]:
        found = self._find(known)
        InventoryState().unread.put(unread := _unread_folders(known, found.layout.all.hosts))
        if "server" in known["groups"] and len(found.layout.clusters) == 1:
            only, sources = found.layout.clusters[0], plain(known.get("ansible_inventory_sources") or [])
            only.doubt = only.doubt or nesting.merged(sources, only.servers)
        for warning in (*found.layout.warnings, *folders.warnings(unread)):
            Display().warning(warning)
        InventoryState().found.put(found)
        if found.problem:
            # Any host will do, to fail on before it is contacted. As a task, that heeds the user's tags and conditions.
            return [groups.pattern(host) for host in plain(known["ansible_play_hosts_all"])[:1]] or ["localhost"]
        hosts = found.layout.all.servers if only_servers else found.layout.all.hosts
        # Ansible takes no empty list.
        present = set(known["groups"]["all"])
        return [groups.pattern(host) for host in hosts if host in present] or ["!all"]

    def _find(self, known: dict[str, Any]) -> Found:
        members = plain(known["groups"])
        # Such as extra variables, and the `vars` of an import_playbook.
        of_playbook = {name: known[name] for name in known if name.startswith("k3s_")}
        # With --list-hosts or --syntax-check no play runs, and the groups alone must tell.
        hostvars = known.get("hostvars")
        # The roles' defaults, to which one of the two may refer for the other.
        defaults = {f"k3s_{role}s": members.get(role, []) for role in ("server", "agent")}

        inputs, values = references.Inputs(), dict[object, Any]()

        def evaluate(name: str, raw: Mapping[str, Any]) -> Any:
            if (key := (name, inputs.of(name, raw))) not in values:
                templar = self._templar.copy_with_new_env(available_variables={**defaults, **raw})
                values[key] = plain(templar.template(raw[name]))
            return values[key]

        def variables_of(host: str) -> _HostVariables:
            own = {**hostvars.raw_get(host), "hostvars": hostvars} if hostvars is not None else {**known}
            return _HostVariables({**own, **of_playbook}, evaluate)

        hosts = {host: variables_of(host) for host in members["all"]}
        try:
            layout = groups.find(members, hosts, set(plain(known["ansible_play_hosts_all"])))
        except KeelsonError as error:
            waived = [known.get("k3s_waive"), *(each.get("k3s_waive") for each in hosts.values())]
            if isinstance(error, groups.NoCluster) and any(groups.NO_CLUSTER in names(each) for each in waived):
                return Found(groups.Layout(warnings=[str(error)]))
            return Found(groups.Layout(), problem=str(error))
        nodes = [hosts[host].raw for host in layout.all.hosts if host in hosts]
        read = {name for own in nodes for name in tools.variable_names(own, own.get("group_names", []), True)}
        return Found(layout, references.uses_facts(nodes, {*read, *TABLE}))
