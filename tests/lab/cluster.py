"""`make cluster`: run site.yml on a lab, or on the hosts of INVENTORY."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from . import kube, machine, pods
from .base import CHECKOUT, TOOLS, LabError, say
from .database import CLAIM, Database
from .lab import AS_A_USER, COMMAND, Lab
from .release import STANDIN_NOTICE, DownloadError, Release, release
from .workload import Workload

SERVERS, AGENTS = ["server-1"], ["agent-1", "agent-2"]


def choose_release() -> Release:
    """Only the default falls back to the stand-in: someone who names a release wants that one."""
    if os.environ.get("K3S_RELEASE", "").strip():
        return release()
    try:
        return release("stable")
    except DownloadError as error:
        say(f"{error}\nThe stable k3s release cannot be downloaded here, so the lab uses the stand-in.")
        return release("standin")


def with_pods(chosen: Release) -> Release | None:
    """Return the release in a form that starts pods, or say why there will be none."""
    try:
        reason = pods.unavailable()
        if not reason:
            return pods.runnable(chosen)
    except LabError as error:
        reason = str(error)
    instead = "The stand-in's kubelet is simulated instead." if chosen.is_standin else "No pod will start."
    say(f"This machine cannot run containers in the lab: {reason}. {instead}")
    return None


def show_traffic(lab: Lab) -> None:
    """Have pods on every node fetch a page by name, and remove them again."""
    say("Starting a web server and its clients, to see that the cluster serves.")
    workload = Workload(lab, SERVERS + AGENTS)
    workload.deploy()
    seen, replicas = workload.assert_serves(), workload.replicas()
    for node in workload.nodes:
        reached = {replicas.get(each.answer) for each in seen if (each.node, each.way) == (node, "name")}
        print(f"A pod on {node} fetched http://web from pods on {', '.join(sorted(filter(None, reached)))}.")
    workload.remove()


def show_volume(lab: Lab) -> None:
    """Bind a claim, have a pod write to it, and remove both again."""
    database = Database(lab, AGENTS[0])
    if not database.kubectl("get", "storageclass", "local-path", "--ignore-not-found"):
        say("The cluster has no storage class local-path, so no claim is tried.")
        return
    folder = database.deploy()
    [row, *_] = lab.hosts[database.node].run(f"cat {shlex.quote(folder)}/rows").stdout.split()
    print(f"The claim {CLAIM} was bound on {database.node}, and its pod wrote {row} to {folder}.")
    database.remove()


def on_lab() -> int:
    machine.prepare()
    inventory, standin_mark, pods_mark = (Lab.folder / name for name in ("inventory.yml", "is-standin", "runs-pods"))
    if inventory.exists():
        lab = Lab.attach()
        say("The lab is already up, and keeps its release. Run `make down` first for a fresh one.")
        for host in lab.hosts.values():
            host.start()
    else:
        chosen = choose_release()
        runnable = with_pods(chosen)
        lab = Lab.up(SERVERS + AGENTS)
        if chosen.is_standin:
            standin_mark.touch()
        if runnable:
            pods_mark.touch()
        variables = {"k3s_airgap_dir": (runnable or chosen).folder, "k3s_version": chosen.version}
        if runnable and (lacking := pods.lacking(chosen)):
            variables["k3s_server_config"] = {"disable": lacking}
        lab.inventory(SERVERS, AGENTS, variables).rename(inventory)
    if pods_mark.exists():
        for host in lab.hosts.values():
            pods.prepare(host)
    if lab.popen(["ansible-playbook", "--inventory", inventory, "site.yml"], env=AS_A_USER).wait():
        say(f"site.yml failed. The lab is still up: look with `{COMMAND} ssh server-1`, or remove it with `make down`.")
        return 1
    print(lab.run([*kube.kubectl(), "get", "nodes"], check=True, timeout=60).stdout)
    if pods_mark.exists():
        show_traffic(lab)
        show_volume(lab)
        packaged = [*kube.kubectl(), "get", "pods", "--namespace=kube-system", "--output=wide"]
        print(f"\n{lab.run(packaged, check=True, timeout=60).stdout}")
    if standin_mark.exists():
        print(f"{STANDIN_NOTICE}\n")
    print(
        f"The cluster is up, on a network of its own. As root:\n"
        f"  use it:     {COMMAND} kubectl get pods --all-namespaces\n"
        f"  log in:     {COMMAND} ssh server-1\n"
        f"  change it:  edit {inventory}, then make cluster\n"
        f"  remove it:  make down"
    )
    return 0


def release_arguments() -> list[str]:
    name = os.environ.get("K3S_RELEASE", "").strip()
    if not name:
        return []
    if name.lower() in ("standin", "stand-in"):
        raise LabError("The stand-in runs only in the lab, not on the hosts of INVENTORY. Unset K3S_RELEASE.")
    variables = {"k3s_version": name}
    if Path(name).expanduser().is_dir():
        found = release()
        variables = {"k3s_version": found.version, "k3s_airgap_dir": str(found.folder)}
    return ["--extra-vars", json.dumps(variables)]


def on_own_hosts(inventory: Path) -> int:
    if not inventory.exists():
        raise LabError(f"INVENTORY is {inventory}, which does not exist. A relative path starts at {CHECKOUT}.")
    source = ["--inventory", str(inventory)]
    extra = release_arguments()
    if subprocess.run([TOOLS / "ansible-playbook", *source, "site.yml", *extra]).returncode:
        return 1
    subprocess.run([TOOLS / "ansible-playbook", *source, "playbooks/status.yml", *extra])
    reset = [".venv/bin/ansible-playbook", *source, "playbooks/reset.yml", "-e", "k3s_reset_confirm=true"]
    print(
        "The cluster is up.\n"
        "  use it:     kubectl --kubeconfig FILE get nodes, where FILE is k3s_kubeconfig (by default k3s.kubeconfig)\n"
        f"  remove it:  {shlex.join(reset)}"
    )
    return 0


def main() -> int:
    inventory = os.environ.get("INVENTORY", "").strip()
    try:
        return on_own_hosts(Path(inventory).expanduser()) if inventory else on_lab()
    except LabError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
