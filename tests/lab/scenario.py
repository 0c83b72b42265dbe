"""The steps of the molecule scenarios. Molecule orders them, and site.yml runs inside the lab's network."""

from __future__ import annotations

import json
import math
import os
import re
import sys
from dataclasses import asdict, dataclass, field

from . import kube, machine, poller
from .base import LabError
from .lab import Lab
from .release import STANDIN_NOTICE, release

RECORD = Lab.folder / "scenario.json"
# What any login, sudo or Python start leaves on a disk.
TRACES_OF_A_VISIT = re.compile(r"upper/(var/log|var/lib/sudo|var/lib/systemd)/|/__pycache__|/\.ansible(/tmp)?$")


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise LabError(otherwise)


@dataclass
class Scenario:
    servers: list[str]
    agents: list[str]
    variables: dict[str, object] = field(default_factory=lambda: {"k3s_timeout": 180})
    pids: dict[str, int] = field(default_factory=dict)

    def check(self) -> str:
        before = self._files()
        changes, output = self._site("--check", "--diff")
        touched = sorted({path for path, _ in before.items() ^ self._files().items()})
        expect(not touched, f"--check changed these files: {touched}")
        expect(not any(self._pids().values()), "--check started k3s.")
        expect(not Lab.kubeconfig.exists(), "--check wrote the kubeconfig.")
        expect(all(changes.get(name) for name in self._nodes), f"--check promised no change for some host:\n{output}")
        expect("/etc/rancher/k3s/config.yaml" in output, f"--diff did not show config.yaml:\n{output}")
        return "--check --diff announced the work and left the hosts bare."

    def converge(self) -> str:
        changes, _ = self._site()
        if not any(changes.values()):
            return "site.yml changed nothing."
        self.pids = self._pids()
        return f"site.yml made changes: {changes}"

    def verify(self) -> str:
        now = self._pids()
        expect(all(now.values()), f"k3s is not running everywhere. Process IDs: {now}")
        expect(now == self.pids, f"k3s was restarted without a change. Process IDs were {self.pids}, and are {now}.")
        expect(Lab.kubeconfig.stat().st_mode & 0o777 == 0o600, "The kubeconfig's mode is not 0600.")
        listed = Lab.attach().run([*kube.kubectl(), "get", "nodes", "-o", "json"], check=True, timeout=60)
        ready = [
            node["metadata"]["name"]
            for node in json.loads(listed.stdout)["items"]
            if any(c["type"] == "Ready" and c["status"] == "True" for c in node["status"].get("conditions", []))
        ]
        expect(sorted(ready) == sorted(self._nodes), f"Of {self._nodes}, only {ready} are Ready.")
        return f"{', '.join(ready)}: Ready, with the expected process IDs."

    def roll(self) -> str:
        lab, name = Lab.attach(), "api.lab.example"
        self.variables["k3s_server_config"] = {"tls-san": [name]}
        with poller.polling(lab, self.servers) as outages:
            self._site()
        seen = "; ".join(map(str, outages))
        expect(not poller.overlaps(outages), f"Two servers were down at once: {seen}")
        expect(all(outage.ended < math.inf for outage in outages), f"The run ended with a server not ready: {seen}")
        down = {outage.server for outage in outages if not outage.is_election}
        expect(down == set(self.servers), f"The poller did not see every server restart: {seen}")
        now = self._pids()
        restarted = [node for node in self._nodes if now[node] != self.pids[node]]
        expect(restarted == self.servers, f"A change to the servers restarted {restarted}.")
        for server in self.servers:
            written = lab.hosts[server].run("cat /etc/rancher/k3s/config.yaml").stdout
            expect(name in written, f"The config.yaml of {server} lacks the new tls-san.")
        self.pids = now
        return f"The servers restarted one at a time: {seen}. {self.verify()}"

    def grow(self) -> str:
        agent = Lab.attach().add(f"agent-{len(self.agents) + 1}").name
        self.agents.append(agent)
        changes, _ = self._site("--limit", agent)
        expect([name for name in changes if changes[name]] == [agent], f"--limit {agent} made changes: {changes}")
        self.pids[agent] = self._pids()[agent]
        return f"{agent} joined by --limit. {self.verify()}"

    @property
    def _nodes(self) -> list[str]:
        return self.servers + self.agents

    def _site(self, *args: str) -> tuple[dict[str, int], str]:
        """Return each host's count of changes, and the output."""
        lab = Lab.attach()
        done = lab.playbook("site.yml", lab.inventory(self.servers, self.agents, self.variables), *args)
        output = done.stdout + done.stderr
        expect(not done.returncode, f"site.yml {' '.join(args)} failed:\n{output}")
        recap = dict(re.findall(r"^(\S+) +: ok=\d+ +changed=(\d+)", done.stdout, re.M))
        expect(recap, f"site.yml ran on no host:\n{output}")
        return {name: int(count) for name, count in recap.items()}, output

    def _pids(self) -> dict[str, int]:
        hosts = Lab.attach().hosts
        units = {name: "k3s" if name in self.servers else "k3s-agent" for name in self._nodes}
        return {name: int(hosts[name].run(f"systemctl show -P MainPID {unit}").stdout) for name, unit in units.items()}

    def _files(self) -> dict[str, int]:
        """Return all that the hosts have written to their disks, with the time of each file's last change."""
        paths = (path for part in ("upper", "rancher") for path in Lab.folder.glob(f"hosts/*/disk/{part}/**/*"))
        return {
            str(path): 0 if path.is_dir() else path.lstat().st_ctime_ns
            for path in paths
            # A visit makes the overlay copy up folders that the shared root already has.
            if not TRACES_OF_A_VISIT.search(str(path)) and not (path.is_dir() and _in_shared_root(str(path)))
        }


def _in_shared_root(path: str) -> bool:
    _, found, inner = path.partition("/disk/upper/")
    return bool(found) and (machine.ROOT / inner).exists()


def run_step(step: str) -> str:
    if step == "destroy":
        Lab.down()
        return "The lab is removed."
    if step == "create":
        scenario = Scenario(os.environ["LAB_SERVERS"].split(), os.environ.get("LAB_AGENTS", "").split())
        found = release()
        Lab.up(scenario.servers + scenario.agents)
        said = f"The hosts are up, for k3s {found.version}. {STANDIN_NOTICE if found.is_standin else ''}"
    else:
        Lab.attach()
        scenario = Scenario(**json.loads(RECORD.read_text()))
        said = getattr(scenario, step)()
    RECORD.write_text(json.dumps(asdict(scenario)))
    return said


if __name__ == "__main__":
    for variable in [name for name in os.environ if name.startswith("ANSIBLE_")]:
        del os.environ[variable]  # molecule's settings, which a user's run does not have
    try:
        print(run_step(sys.argv[1]))
    except LabError as error:
        sys.exit(str(error))
