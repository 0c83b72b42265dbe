from __future__ import annotations

import os
import sys

from tests.lab.base import LabError
from tests.lab.release import release

from . import clusters, datastore, fleets, planning, traffic, volumes
from .peer import PEERS

PARTS = {
    "install": clusters.install,
    "settled": clusters.settled,
    "ten": clusters.ten,
    "hundred": clusters.hundred,
    "plan": planning.plan,
    "roll": planning.roll,
    "shops": fleets.on_hosts,
    "fleet": fleets.scripted,
    "rollout": fleets.rollout,
    "backup": datastore.backup_and_restore,
    "volumes": volumes.beside_restic,
    "requests": traffic.lost,
}


def main(names):
    if unknown := set(names) - set(PARTS):
        raise LabError(f"There is no benchmark {', '.join(sorted(unknown))}. There are: {', '.join(PARTS)}.")
    given = {variable: os.environ.get(variable, "").strip() for variable in PEERS}
    peers = {variable: PEERS[variable](checkout, release()) for variable, checkout in given.items() if checkout}
    print(f"k3s {release().version}, {os.cpu_count()} cores\n")
    print("| Work | keelson.k3s | Beside | Ratio | Target ratio |\n|---|---|---|---|---|", flush=True)
    for name in names or PARTS:
        for row in PARTS[name](peers):
            print(row, flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except LabError as error:
        sys.exit(str(error))
