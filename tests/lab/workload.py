"""A web workload with a client on every node, and what those clients saw."""

from __future__ import annotations

import json
import time
from collections import Counter
from datetime import datetime
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from . import images, kube
from .base import LabError, wait_for
from .lab import Lab

NAMESPACE = "witness"
REPLICAS = 3
WAYS = ("address", "name")
RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 65534,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


class Request(NamedTuple):
    time: float
    node: str
    way: str
    # The pod that answered, or "failed".
    answer: str


class Workload:
    def __init__(self, lab: Lab, nodes: list[str]) -> None:
        self.lab, self.nodes = lab, nodes

    def kubectl(self, *args: str, **options: Any) -> str:
        argv = [*kube.kubectl(), "--request-timeout=20s", f"--namespace={NAMESPACE}", *args]
        return self.lab.run(argv, check=True, timeout=120, **options).stdout

    def deploy(self) -> None:
        """Create what is missing of it."""
        service = {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]}
        first = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}},
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": service},
        ]
        apply = ("apply", "--validate=false", "--filename=-")
        self.kubectl(*apply, input=json.dumps({"apiVersion": "v1", "kind": "List", "items": first}))
        address = self.kubectl("get", "service", "web", "--output=jsonpath={.spec.clusterIP}")
        template = Template(Path(__file__).with_suffix(".template").read_text())
        rest = template.substitute(image=images.BUSYBOX, address=address, restricted=json.dumps(RESTRICTED))
        self.kubectl(*apply, input=rest)

    def remove(self) -> None:
        """Delete its objects. The namespace stays, since an add-on's API that is down would hold up its deletion."""
        self.kubectl("delete", "deployment/web", "daemonset/client", "poddisruptionbudget/web", "service/web")

    def replicas(self) -> dict[str, str]:
        """Return the node of each web pod that is ready."""
        return {
            pod["metadata"]["name"]: pod["spec"]["nodeName"]
            for pod in json.loads(self.kubectl("get", "pods", "--selector=app=web", "--output=json"))["items"]
            if "deletionTimestamp" not in pod["metadata"]
            and any((each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", []))
        }

    def requests(self, since: float) -> list[Request]:
        """Return the requests that ended since then. They are read from the hosts' disks, with no help from the API."""
        found = []
        for node in self.nodes:
            logs = f"cat /var/log/pods/{NAMESPACE}_client-*/client/*.log"
            for line in self.lab.hosts[node].run(logs, check=False).stdout.splitlines():
                words = line.split()
                if len(words) == 5 and (ended := datetime.fromisoformat(words[0]).timestamp()) >= since:
                    found.append(Request(ended, node, *words[3:]))
        return sorted(found)

    def assert_serves(self, seconds: float = 180) -> list[Request]:
        """Wait until every client gets each replica's page, both ways. Return requests that show it."""
        since, trouble, seen = time.time(), "", []

        def serves() -> bool:
            nonlocal trouble, seen
            try:
                replicas, seen = self.replicas(), self.requests(since)
            except LabError as error:
                trouble = str(error)
            else:
                trouble = self._trouble(replicas, seen)
            return not trouble

        if not wait_for(serves, seconds, pause=2):
            pods = self.lab.run([*kube.kubectl(), "--request-timeout=20s", "get", "pods", "-A", "-o", "wide"])
            raise LabError(f"After {seconds} s the workload does not serve: {trouble}.\n{pods.stdout}")
        return seen

    def _trouble(self, replicas: dict[str, str], seen: list[Request]) -> str:
        if len(replicas) != REPLICAS:
            return f"{len(replicas)} of {REPLICAS} replicas are ready"
        answered = {(each.node, each.way, replicas.get(each.answer)) for each in seen}
        return "; ".join(
            f"{node} got no page by {way} from {other}"
            for node in self.nodes
            for way in WAYS
            for other in sorted(set(replicas.values()))
            if (node, way, other) not in answered
        )


def failures(requests: list[Request]) -> dict[str, tuple[int, int]]:
    """Return for each way how many requests failed, and how many were made."""
    made, failed = Counter(each.way for each in requests), Counter(e.way for e in requests if e.answer == "failed")
    return {way: (failed[way], made[way]) for way in WAYS}
