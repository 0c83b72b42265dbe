"""The steps of the scenario `roles`. Each role gets a run of its own, so that none can lean on what another left."""

import json
import os
import sys
import time
from pathlib import Path

import yaml

from tests.api.server import Authority
from tests.lab import Lab, LabError
from tests.lab.scenario import expect
from tests.scenarios.driver import Site, changes
from tests.scenarios.test_rancher import HEALTH

ROLES = ("k3s_server", "k3s_agent", "node_certs", "rancher", "mic_identity", "workload_identity")
PLAYS = Path(__file__).resolve().parent / "plays"
INVENTORY = Lab.folder / "strangers-hosts.yml"
DOCUMENTS = Lab.folder / "workload-identity"
ISSUER = "https://oidc.lab.example/k3s"


def prepare(site):
    written = site.inventory(
        workload_identity_enabled=True,
        workload_identity_issuer=ISSUER,
        workload_identity_tenant_id="11111111-1111-4111-8111-111111111111",
        workload_identity_output_dir=DOCUMENTS,
    )
    groups = yaml.safe_load(written.read_text())
    groups["control"], groups["workers"] = groups.pop("server"), groups.pop("agent")
    INVENTORY.write_text(yaml.safe_dump(groups))
    host = site.lab.hosts[site.agents[0]]
    host.put("/root/health.py", HEALTH)
    host.put("/root/health.pem", "".join(Authority().issue("rancher")))
    host.run("systemd-run python3 /root/health.py 8443 /root/health.pem")
    return f"The groups are control and workers, and {host.name} answers for Rancher."


def converge(site):
    seen = []
    for role in ROLES:
        began = time.monotonic()
        done = site.lab.playbook(PLAYS / f"{role}.yml", INVENTORY)
        output = done.stdout + done.stderr
        expect(not done.returncode and " ok=" in output, f"The play of {role} failed, or ran on no host:\n{output}")
        outcome = f"made changes: {changes(output)}" if changes(output) else "changed nothing"
        seen.append(f"{role} {outcome} ({time.monotonic() - began:.0f} s)")
    return "\n".join(seen)


def verify(site):
    site.assert_all_ready()
    members = sorted(site.get("nodes", "--selector=node-role.kubernetes.io/etcd"))
    expect(members == sorted(site.servers), f"etcd's members are {members}.")

    (subset,) = site.get("endpoints", "--namespace=cattle-system")["rancher"]["subsets"]
    addresses = [each["ip"] for each in subset["addresses"]]
    expect(addresses == [site.lab.hosts[site.agents[0]].address], f"Rancher's Service leads to {addresses}.")

    expect(site.get("deployments", "--namespace=aad-pod-identity"), "MIC is not deployed.")
    expect("web" in site.get("azureidentitybindings", "--namespace=shop"), "MIC's binding is missing.")

    notes = site.get("serviceaccounts", "--namespace=shop")["api"]["metadata"]["annotations"]
    expect("azure.workload.identity/client-id" in notes, f"The ServiceAccount has the annotations {notes}.")
    discovery = json.loads((DOCUMENTS / "public/.well-known/openid-configuration").read_text())
    expect(discovery["issuer"] == ISSUER, f"The documents name the issuer {discovery['issuer']}.")
    return "All nodes are Ready, the servers share one etcd, and each add-on's objects are there."


if __name__ == "__main__":
    for variable in [name for name in os.environ if name.startswith("ANSIBLE_") or name == "PYTHONPATH"]:
        del os.environ[variable]  # molecule's settings and ours, which a user's run does not have
    step = {"prepare": prepare, "converge": converge, "verify": verify}[sys.argv[1]]
    try:
        print(step(Site(Lab.attach(), os.environ["LAB_SERVERS"].split(), os.environ["LAB_AGENTS"].split())))
    except LabError as error:
        sys.exit(str(error))
