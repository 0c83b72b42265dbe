# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Everything that is wrong with a plan, gathered so that it can be said at once."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils.wording import counted, listed
from ..config import problems
from ..inventory.settings import with_origins
from .node import Node

WAIVABLE = problems.WAIVABLE | frozenset(
    {
        "busy-port",
        "cgroups",
        "chart-password",
        "cilium-kernel",
        "cilium-version",
        "clock-skew",
        "data-disk",
        "dead-endpoint",
        "duplicate-address",
        "duplicate-machine-id",
        "earlier-cluster",
        "etcd-upgrade-path",
        "fixed-agent-token",
        "fixed-cluster-dns",
        "fixed-cni",
        "fixed-datastore-endpoint",
        "fixed-flannel-backend",
        "helm-reinstall",
        "kernel-module",
        "load-balancer-addresses",
        "merged-clusters",
        "missing-data",
        "missing-servers",
        "misspelt-variable",
        "nested-variable",
        "nmi-unreachable",
        "no-cluster",
        "no-snapshot",
        "no-terminal",
        "node-ip-missing",
        "object-size",
        "other-cluster",
        "pod-range-capacity",
        "pod-security",
        "registry-rewrite",
        "removed-server",
        "secretbox-rotation",
        "server-count",
        "servers-disagree",
        "service-environment",
        "sliced-job",
        "stale-manifests",
        "stale-server",
        "startable-majority",
        "swapped-hosts",
        "tracked-credentials",
        "unfinished-move",
        "unfinished-operation",
        "unknown-database",
        "unknown-directive",
        "unknown-identity",
        "unloadable-hook",
        "unread-setting",
        "unreadable-secrets",
        "unsaved-file",
        "untranslated-variable",
        "version-channel",
    }
)


class Findings:
    def __init__(self) -> None:
        self._problems: dict[str, list[str]] = {}
        self.warnings_with_hosts: dict[str, list[str]] = {}
        self.checks: set[str] = set()
        # The data that the plan destroys: by name, what it is.
        self.losses: dict[str, str] = {}
        # The hosts' translated variables, for a problem of the cluster as a whole.
        self.origins: dict[str, str] = {}

    def refuse(
        self, check: str, nodes: Iterable[Node], message: str, waived_by: Iterable[Node] = (), key: str | None = None
    ) -> None:
        """Note a problem of these hosts, unless it may be waived and all of them that are in the play waive it.

        `waived_by` are the hosts to ask instead. `key` is the one of k3s's keys that is at fault.
        """
        nodes = list(nodes)
        if nodes and nodes[0].selected:
            message = nodes[0].wanted.explain(message, key)
        else:
            message = with_origins(message, self.origins)
        if check in WAIVABLE:
            asked = [check in node.wanted.waive for node in list(waived_by) or nodes if node.selected]
            if asked and all(asked):
                return
            message += how_to_waive(check)
        self.checks.add(check)
        self._problems.setdefault(message, []).extend(node.name for node in nodes)

    def warn(self, nodes: Iterable[Node], message: str) -> None:
        nodes = list(nodes)
        if nodes and nodes[0].selected:
            message = nodes[0].wanted.explain(message)
        self.warnings_with_hosts.setdefault(message, []).extend(node.name for node in nodes)

    def take_over(self, other: Findings, prefix: str = "") -> None:
        """Add what another plan found and this one did not. `prefix` goes before its problems."""
        self.checks |= other.checks
        for message, hosts in other._problems.items():
            if not any(known.endswith(message) for known in self._problems):
                self._problems[prefix + message] = hosts
        for message, hosts in other.warnings_with_hosts.items():
            self.warnings_with_hosts.setdefault(message, []).extend(hosts)

    @property
    def problems(self) -> list[str]:
        return _lines(self._problems)

    @property
    def warnings(self) -> list[str]:
        return _lines(self.warnings_with_hosts)


def how_to_waive(check: str) -> str:
    return f" (To go on regardless, add {check} to k3s_waive.)"


def refusal(found: list[str]) -> str:
    return "\n".join(
        [f"The plan has {counted(len(found), 'problem')}. No host was changed.", *(f"- {problem}" for problem in found)]
    )


def _lines(found: dict[str, list[str]]) -> list[str]:
    return [f"{listed(hosts)}: {message}" if hosts else message for message, hosts in found.items()]
