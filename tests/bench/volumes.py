"""A volume's backup and restore, beside plain restic on the same node and data."""

from __future__ import annotations

import re
import shutil
import sys
import time

from tests.lab import Lab, machine, pods
from tests.lab.base import STATE, LabError, say
from tests.lab.release import release
from tests.scenarios.driver import Site, variables_of

from .datastore import METER
from .measure import Row, timed

_SMALL = """
import os
for number in range(200_000):
    os.makedirs(f"{number % 1000}", exist_ok=True)
    with open(f"{number % 1000}/{number}", "wb") as file:
        file.write(os.urandom(200 + number * 7919 % 4000))
"""
_FILL = {
    "5 GB in 10 files": "for n in $(seq 10); do openssl enc -aes-128-ctr -k $n < /dev/zero | head -c 500MB > $n; done",
    "200,000 small files": f"python3 -c '{_SMALL}'",
}
_WORK = {"a first backup": "backup", "a second backup": "backup", "a restore": "restore"}
_SUM = "find . -type f -print0 | sort -z | xargs -0 cat | cksum"


def beside_restic(_):
    runnable, disabled = pods.runnable(release()), [name for name in pods.WITHOUT_IMAGES if name != "local-storage"]
    with Lab.up(["server-1", "vault"]) as lab:
        node, vault, store = lab.hosts["server-1"], lab.hosts["vault"], lab.folder / "backups"
        pods.prepare(node)
        variables = {**variables_of(runnable), "k3s_server_config": {"disable": disabled}, "k3s_restore_confirm": True}
        variables |= {"k3s_backup_to": store, "k3s_restore_from": store, "k3s_restore_volumes": "shop/db"}
        site = Site(lab, ["server-1"], [], variables)
        site.run()
        folder, inventory = site.claim("server-1", "shop/db", mounted=True), site.inventory()
        node.put("/root/key", (STATE / "ssh/client").read_text(), 0o600)
        ssh = f"ssh -i /root/key -o StrictHostKeyChecking=no {machine.USER}@{vault.address} -s sftp"
        stores = {
            "to its own disk": "-r /var/lib/rancher/plain",
            "over SFTP": f"-r sftp::plain -o 'sftp.command={ssh}'",
        }

        def ours(playbook):
            node.run("sync", timeout=600)
            argv = [
                sys.executable,
                "-c",
                METER,
                "ansible-playbook",
                "--inventory",
                inventory,
                f"playbooks/{playbook}.yml",
            ]
            return timed(lab, argv)

        def plain(where, command):
            node.run("sync", timeout=600)
            began = time.monotonic()
            node.run(f"RESTIC_PASSWORD=x HOME=/root restic -q {stores[where]} {command}", timeout=3600)
            return time.monotonic() - began

        fixed = {work: ours(playbook)[0] for work, playbook in _WORK.items()}
        say("With an empty volume: " + ", ".join(f"{work} {seconds:.1f} s" for work, seconds in fixed.items()))
        for data, fill in _FILL.items():
            shutil.rmtree(store)
            before = node.run(f"cd {folder} && rm -rf ./* && {{ {fill}; }} 2> /dev/null && {_SUM}", timeout=900).stdout
            theirs = {}
            for where in stores:
                plain(where, "init")
                commands = [
                    f"backup {folder}",
                    f"backup {folder}",
                    "restore --sparse latest --target /var/lib/rancher/back",
                ]
                theirs[where] = [plain(where, command) for command in commands]
                node.run("rm -rf /var/lib/rancher/plain /var/lib/rancher/back", timeout=900)
            vault.run(f"rm -r ~{machine.USER}/plain", timeout=900)
            for number, (work, playbook) in enumerate(_WORK.items()):
                seconds, output = ours(playbook)
                pause = re.findall(r"paused for [\d.]+ s", output)
                say(f"{data}, {work}: {seconds:.1f} s, {int(output.split()[-1]) >> 10} MB on the controller {pause}")
                for where, times in theirs.items():
                    target = None if number == 1 else 1.25
                    yield Row(
                        f"{data}, {work}, less the fixed cost",
                        seconds - fixed[work],
                        f"restic {where}",
                        times[number],
                        target,
                    )
            if node.run(f"cd {folder} && rm -r {folder}.before-restore-* && {_SUM}", timeout=900).stdout != before:
                raise LabError(f"The restore of {data} brought back other data.")
