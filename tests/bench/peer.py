"""Running checkouts of other tools in the lab, with the same forks and pipelining as ours."""

from __future__ import annotations

import shutil
from pathlib import Path

import yaml

from tests.lab import packages
from tests.lab.base import LabError
from tests.lab.release import BINARY

from .measure import timed


class K3sAnsible:
    name = "k3s-ansible"

    def __init__(self, checkout, release):
        self.checkout, self.release = Path(checkout).expanduser().resolve(), release
        if not (self.checkout / "roles/k3s_server").is_dir():
            raise LabError(f"K3S_ANSIBLE is {checkout}, which is no checkout of k3s-ansible.")
        if release.is_standin or not (release.folder / "k3s-install.sh").is_file():
            raise LabError(
                "k3s-ansible needs a real release and k3s's install script. Set K3S_RELEASE to a release folder, "
                "and put the script in it as k3s-install.sh."
            )

    def inventory(self, lab, servers, agents, release=None, variables=None):
        """In its own groups and variables. The hosts get what it needs to list their packages, outside its time."""
        for host in lab.hosts.values():
            packages.install(host, "python3-apt")
        release = release or self.release
        if release != self.release:
            shutil.copy(self.release.folder / "k3s-install.sh", release.folder)
        theirs = {
            "k3s_airgap_dir": None,
            "k3s_version": release.version,
            "airgap_dir": release.folder,
            "kubeconfig": lab.folder / "peer-kubeconfig",
            "token": "a-token-for-the-benchmark",
            "api_endpoint": lab.hosts[servers[0]].address,
            **(variables or {}),
        }
        path = lab.inventory(servers, agents, theirs)
        groups = yaml.safe_load(path.read_text())
        path.write_text(yaml.safe_dump({"k3s_cluster": {**groups.pop("all"), "children": groups}}))
        return path

    def run(self, lab, inventory, *args, playbook="site"):
        argv = ["ansible-playbook", "--inventory", inventory, f"playbooks/{playbook}.yml", *args]
        return timed(lab, argv, cwd=self.checkout, env=_settings(lab, ANSIBLE_CONFIG=self.checkout / "ansible.cfg"))


class PyratLabs:
    name = "PyratLabs' role"

    def __init__(self, checkout, release):
        self.checkout, self.release = Path(checkout).expanduser().resolve(), release
        if not (self.checkout / "tasks/state_installed.yml").is_file():
            raise LabError(f"PYRATLABS is {checkout}, which is no checkout of PyratLabs/ansible-role-k3s.")
        if release.is_standin:
            raise LabError("PyratLabs' role needs a real release. Set K3S_RELEASE.")

    def inventory(self, lab, servers, agents):
        theirs = {"k3s_airgap": True, "k3s_release_version": self.release.version, "k3s_become": True}
        theirs["k3s_skip_env_checks"] = True  # or it refuses hosts with cgroup v1
        theirs["k3s_registration_address"] = lab.hosts[servers[0]].address
        ours = {"k3s_airgap_dir": None, "k3s_version": None}
        return lab.inventory(servers, agents, theirs | ours, {name: {"k3s_control_node": True} for name in servers})

    def run(self, lab, inventory):
        folder = lab.folder / "pyratlabs"
        (folder / "files").mkdir(parents=True)
        (folder / "files/k3s").symlink_to(self.release.folder / BINARY)
        (folder / "site.yml").write_text(yaml.safe_dump([{"hosts": "all", "roles": [str(self.checkout)]}]))
        (folder / "ansible.cfg").touch()
        argv = ["ansible-playbook", "--inventory", inventory, "site.yml"]
        return timed(lab, argv, cwd=folder, env=_settings(lab, ANSIBLE_CONFIG=folder / "ansible.cfg"))


def _settings(lab, **more):
    same_as_ours = {"ANSIBLE_FORKS": 20, "ANSIBLE_PIPELINING": "true", "ANSIBLE_REMOTE_TMP": "~/.ansible/tmp"}
    return {**same_as_ours, "HOME": lab.folder, **more}


# By the variable that names the checkout.
PEERS = {"K3S_ANSIBLE": K3sAnsible, "PYRATLABS": PyratLabs}
