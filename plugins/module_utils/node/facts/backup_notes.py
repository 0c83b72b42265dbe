# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a node has noted of backups, restores and rotations."""

from __future__ import annotations

import contextlib
import glob
import os
from typing import Any

from ...errors import KeelsonError
from ...files import read_text
from .. import notes
from ..layout import NODE_DIR


def snapshot_folder(data_dir: str) -> str:
    """Return our snapshots' folder. It is outside db/, which a restore moves aside and k3s prunes by prefix."""
    return f"{data_dir}/server/keelson-snapshots"


def collect(data_dir: str) -> dict[str, Any]:
    """Return the times (Unix) of the `last_backup` and the `last_snapshot`, the `node_id`, and the notes.

    `restore`, `rejoin`, `token` and `keys` are of unfinished work, `retired` of the tokens that older snapshots need,
    and `backup` and `restored` of the last backup and restore. `upgrade_snapshots` are the paths of those before
    upgrades.
    """
    found: dict[str, Any] = {}
    for name in ("backup", "restore", "rejoin", "token", "keys", "retired", "restored"):
        try:
            found[name] = notes.load(name)
        except (KeelsonError, OSError) as error:
            found[name] = {"unreadable": str(error)}
    found["node_id"] = ""
    with contextlib.suppress(KeelsonError, OSError):
        found["node_id"] = (read_text(f"{NODE_DIR}/id") or "").strip()
    times = []
    for folder in (snapshot_folder(data_dir), f"{data_dir}/server/db/snapshots"):
        for path in glob.glob(f"{glob.escape(folder)}/*"):
            with contextlib.suppress(OSError):
                if not path.endswith(".part"):
                    times.append(int(os.stat(path).st_mtime))
    ours = glob.glob(f"{glob.escape(snapshot_folder(data_dir))}/before-v*")
    found["upgrade_snapshots"] = sorted(path for path in ours if path.endswith((".etcd", ".sqlite")))
    return {**found, "last_backup": (found["backup"] or {}).get("time"), "last_snapshot": max(times, default=None)}
