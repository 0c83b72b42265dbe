# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What runs in the cluster: MIC and NMI by whoever installed them, and MIC's leader."""

from __future__ import annotations

import calendar
import json
import re
import time
from dataclasses import dataclass

from ..kube.client import DEPLOYMENT, Client, Kind
from ..kube.objects import Object, dig, is_ending, key, pod_template, ref
from ..kube.rollout import pods_of
from . import flags

DAEMON_SET = Kind("apps/v1", "DaemonSet")
ENDPOINTS = Kind("v1", "Endpoints")
LEADER = "control-plane.alpha.kubernetes.io/leader"


@dataclass(frozen=True)
class Component:
    """A workload that runs MIC or NMI."""

    name: str
    workload: Object
    container: Object

    @property
    def namespace(self) -> str:
        return key(self.workload)[0]

    @property
    def origin(self) -> str:
        release = dig(self.workload, "metadata", "annotations", "meta.helm.sh/release-name")
        return f"{self.workload['kind']} {ref(self.workload)}" + (f" (Helm release {release})" if release else "")

    def option(self, name: str) -> str:
        """Return the value of one of MIC's flags, or MIC's own default."""
        flag = flags.MIC[name]
        words = [*self.container.get("command", []), *self.container.get("args", [])]
        return flags.given_value(words, flag.name, flag.kind == "bool") or str(flag.default or "")

    @property
    def force_namespaced(self) -> bool:
        variables = {each["name"]: each.get("value") for each in self.container.get("env", [])}
        by_flag = self.option("force_namespaced") in ("1", "t", "T", "true", "TRUE", "True")
        return by_flag or variables.get("FORCENAMESPACED") == "true"

    @property
    def lock(self) -> tuple[str, str]:
        """The name and namespace of the Endpoints object."""
        return self.option("leader_election_name"), self.option("leader_election_namespace") or "default"


def components(workloads: list[Object]) -> list[Component]:
    """Find MIC and NMI among the workloads, by what each cannot start without, since names and images vary."""
    found = []
    for workload in workloads:
        for container in dig(pod_template(workload), "spec", "containers") or []:
            image = re.split("[:@]", container.get("image", "").rpartition("/")[2])[0]
            if any(each["name"] == "MIC_POD_NAMESPACE" for each in container.get("env", [])) or (
                image == "mic" and "aad-pod-identity" in container["image"]
            ):
                found.append(Component("mic", workload, container))
            elif "nmi" in (image, container["name"]) and flags.given_value(container.get("args", []), "node"):
                found.append(Component("nmi", workload, container))
    return found


def deployments_and_daemon_sets(client: Client) -> list[Object]:
    return [*client.items(DEPLOYMENT), *client.items(DAEMON_SET)]


class Election:
    """The lock outlives the pods, so its holder counts only while it is a running pod that renews it."""

    def __init__(self, client: Client, mic: Component) -> None:
        self._client, self._mic = client, mic
        self._last: str | None = None
        self.not_ready_reason = ""

    def leader(self) -> str | None:
        lock = self._client.get(ENDPOINTS, *self._mic.lock)
        try:
            record = json.loads(dig(lock, "metadata", "annotations", LEADER))
            holder, renewed = str(record["holderIdentity"]), str(record["renewTime"])
            age = time.time() - calendar.timegm(time.strptime(renewed[:19], "%Y-%m-%dT%H:%M:%S"))
            fresh = abs(age) <= int(record["leaseDurationSeconds"]) + 1
        except (KeyError, TypeError, ValueError):
            self.not_ready_reason = "no pod has taken the leader's lock"
            return None
        # A renewal that we see is proof even if the clocks disagree.
        fresh, self._last = fresh or self._last not in (None, renewed), renewed
        pods = pods_of(self._client, self._mic.workload)
        alive = [key(pod)[1] for pod in pods if dig(pod, "status", "phase") == "Running" and not is_ending(pod)]
        fixed_name = holder == self._mic.option("leader_election_instance")
        pod = next((name for name in alive if fixed_name or f"-{holder}".endswith(f"-{name}")), None)
        self.not_ready_reason = f"the lock's holder, {holder}, " + (
            f"last renewed it at {renewed}" if pod else "is not running"
        )
        return (holder if fixed_name else pod) if pod and fresh else None
