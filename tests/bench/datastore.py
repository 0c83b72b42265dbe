"""The controller's memory in a backup and a restore of a large etcd."""

from __future__ import annotations

import shutil
import sys

from tests.lab import Lab, kube
from tests.lab.base import LabError, say

from .measure import RUNS, Row, medians, site, timed

SIZE = 2 * 10**9  # etcd's default quota is 2 GiB
_DATABASE = "/var/lib/rancher/k3s/server/db/etcd/member/snap/db"
_TLS = "/var/lib/rancher/k3s/server/tls/etcd"
# It prints the memory of the largest process below it, in KiB.
METER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def backup_and_restore(_):
    etcdctl = f"{kube.binaries('1.34.3')}/etcdctl --endpoints=https://127.0.0.1:2379 --cacert={_TLS}/server-ca.crt"
    etcdctl += f" --cert={_TLS}/client.crt --key={_TLS}/client.key"
    with Lab.up(["server-1"]) as lab:
        variables = {"k3s_server_config": {"cluster-init": True}, "k3s_timeout": 900, "k3s_restore_confirm": True}
        variables |= dict.fromkeys(("k3s_backup_to", "k3s_restore_from"), lab.folder / "backups")
        inventory, server = lab.inventory(["server-1"], [], variables), lab.hosts["server-1"]
        site(lab, inventory)
        fill = f"while [ $(stat -c %s {_DATABASE}) -lt {SIZE} ]; do {etcdctl} put /bench/$((++n)) < /root/value; done"
        values = server.run(f"head -c 1M /dev/urandom > /root/value && {fill}", timeout=1800).stdout.count("OK")
        runs = []
        for _ in range(RUNS):
            runs.append([_measured(lab, inventory, name) for name in ("backup", "restore")])
            if (kept := len(server.run(f"{etcdctl} get --prefix --keys-only /bench/").stdout.split())) != values:
                raise LabError(f"The restore brought back {kept} of {values} values.")
            shutil.rmtree(lab.folder / "backups")
    return medians(runs)


def _measured(lab, inventory, name):
    argv = [sys.executable, "-c", METER, "ansible-playbook", "--inventory", inventory, f"playbooks/{name}.yml"]
    seconds, output = timed(lab, argv)
    say(f"The {name} took {seconds:.0f} s.")
    return Row(f"A {name} of 2 GB in etcd, peak memory", int(output.split()[-1]) / 1024, "the limit", 400, 1, "MB")
