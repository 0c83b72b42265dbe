# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Sees to it that etcd takes writes once a snapshot is restored. k3s goes on taking snapshots while etcd is full.

etcd's restore keeps a snapshot's alarms, under the ID of a member that no longer exists, and k3s leaves those alone.
"""

from __future__ import annotations

import os
from typing import Any

from ....module_utils.download import sha256_of
from ....module_utils.errors import KeelsonError
from ....module_utils.node.backup import bolt, bolt_writer
from ....module_utils.node.rollout import grpc
from ....module_utils.wording import size
from ...model.findings import Findings
from ...planner import space

# The field of an alarm that has its kind, and the kinds.
_KIND, _NO_SPACE, _CORRUPT = 2, 1, 2
_RAISE = "Raise quota-backend-bytes, under etcd-arg in k3s_server_config."


def make_writable(snapshot: str, config: dict[str, Any], findings: Findings) -> None:
    """Compact the controller's copy of a snapshot that has an alarm or is nearly full. Refuse one that cannot fit.

    `config` is that of the server that gets it.
    """
    quota = space.quota(config) or float("inf")
    try:
        alarms = {grpc.fields(alarm).get(_KIND, [0])[0] for alarm, _ in bolt.entries(snapshot, b"alarm")}
        if not alarms and os.path.getsize(snapshot) < space.NEARLY_FULL * quota:
            return
        with open(f"{snapshot}.compacted", "wb") as file:
            bolt_writer.rewrite(snapshot, file, alarms=False)
        checksum = bytes.fromhex(sha256_of(file.name) or "")
        with open(file.name, "ab") as file:
            file.write(checksum)
    except ValueError as error:
        raise KeelsonError(f"The snapshot is damaged: {error}. Use another backup. No host was changed.") from None
    if alarms or os.path.getsize(f"{snapshot}.compacted") < os.path.getsize(snapshot):
        os.replace(f"{snapshot}.compacted", snapshot)
    if _CORRUPT in alarms:
        findings.warn(
            [],
            "The snapshot holds etcd's CORRUPT alarm, which the restore clears. The members' data differed when it was "
            "taken, and this may be the wrong copy. If you have an earlier snapshot, consider that one.",
        )
    if _NO_SPACE in alarms:
        findings.warn([], "The snapshot holds etcd's NOSPACE alarm. The restore compacts it, and clears the alarm.")
    if (left := os.path.getsize(snapshot)) >= space.NEARLY_FULL * quota:
        sizes = f"Even compacted, the snapshot takes {size(left)}, and etcd's quota is {size(int(quota))}"
        if left >= quota:
            findings.refuse("etcd-quota", [], f"{sizes}, so etcd would take no write. {_RAISE}")
        else:
            findings.warn([], f"{sizes}, which it may soon exceed again. {_RAISE}")
