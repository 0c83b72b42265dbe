"""Every playbook, with --check on a cluster that serves, succeeds and changes nothing."""

import pytest

from tests.lab.base import CHECKOUT
from tests.left_out import left_out
from tests.scenarios.driver import Site
from tests.scenarios.test_backup import BACKUP, SERVER

# airgap.yml works on the controller alone.
PLAYBOOKS = sorted({path.stem for path in CHECKOUT.glob("playbooks/[!_]*.yml")} - {"airgap"})
FIRST_RELEASE = {"rotate_token": "v1.25.15", "rotate_encryption_keys": "v1.22.5"}
FILES = f"/etc/rancher /etc/systemd/system /usr/local/bin {SERVER}/cred {SERVER}/token {SERVER}/keelson-snapshots"


@pytest.fixture(scope="module")
def site(module_lab_up):
    lab = module_lab_up("server-1", "agent-1")
    made = Site(lab, ["server-1"], ["agent-1"])
    made.run()
    output = lab.folder / "output"
    made.variables |= {"k3s_backup_to": output, "k3s_restore_from": output, "k3s_diagnose_path": output}
    made.variables |= {"k3s_export_path": output / "export.yml", "k3s_backup_keep": 1}
    made.run(playbook=BACKUP)
    return made


def state(site):
    listing = f"find {FILES} -printf '%p %C@\\n' | sort"
    files = [host.run(listing, check=False).stdout for host in site.lab.hosts.values()]
    assert all("config.yaml" in each for each in files)
    nodes = {name: node["spec"] for name, node in site.get("nodes").items()}
    return files, nodes, site.pids(), sorted(site.variables["k3s_backup_to"].iterdir())


@pytest.mark.parametrize("name", PLAYBOOKS)
def test_a_dry_run(site, release, name):
    if release.is_before(FIRST_RELEASE.get(name, "v1.21.0")):
        left_out(f"k3s is too old for {name}")
    work = {
        "site": {"k3s_config": {"debug": True}},
        "remove_node": {"k3s_remove": "agent-1"},
        "certs": {"node_certs_renew": True},
    }
    before = state(site)
    site.run("--check", "--diff", playbook=f"playbooks/{name}.yml", fails=name == "recover", **work.get(name, {}))
    assert state(site) == before
