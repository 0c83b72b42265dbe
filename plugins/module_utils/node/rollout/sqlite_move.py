# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Carries the move from SQLite to etcd through, also after a start that was cut short.

k3s creates etcd, copies the keys, and only then renames state.db. If it exits in between, it never tries again, and
serves what etcd has. So the record counts the attempts from before the first until state.db is gone.
"""

from __future__ import annotations

import os
import time

from .. import record
from ..facts import identity
from ..init_system import init
from ..profile import Profile

ATTEMPTS = 3


def before_start(node: Profile) -> None:
    """Set aside the etcd of a move that was cut short, and note if this start is to make the move."""
    if node.role != "server":
        return
    if identity.move_is_cut_short(node.data_dir):
        init.stop("server")
        db = f"{node.data_dir}/server/db"
        # k3s may have finished the copy while it was being stopped.
        if os.path.exists(f"{db}/state.db"):
            os.rename(f"{db}/etcd", f"{db}/etcd-cut-short-{time.time_ns()}")
    moving = node.etcd and identity.datastore(node.data_dir) == "sqlite"
    if moving and os.path.exists(f"{node.tls_dir}/server-ca.crt"):
        record.update(move_attempts=attempts() + 1)
    else:
        end()


def attempts() -> int:
    return int(record.load().get("move_attempts", 0))


def end() -> None:
    if attempts():
        record.update(move_attempts=0)
