from __future__ import annotations

import os
import sys

from tests.lab.base import LabError
from tests.lab.release import release

from . import clusters, datastore, fleets, install, planning, traffic, volumes
from .measure import repeated
from .peer import PEERS

PARTS = {
    "install": repeated(install.install),
    "distant": clusters.distant,
    "settled": clusters.settled,
    "ten": clusters.ten,
    "hundred": clusters.hundred,
    "plan": repeated(planning.plan),
    "roll": repeated(planning.roll),
    "shops": fleets.on_hosts,
    "fleet": repeated(fleets.scripted),
    "rollout": repeated(fleets.rollout),
    "backup": datastore.backup_and_restore,
    "volumes": repeated(volumes.beside_restic),
    "requests": repeated(traffic.lost),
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
