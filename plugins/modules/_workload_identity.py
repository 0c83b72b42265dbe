# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _workload_identity
short_description: Set up Azure Workload Identity in a cluster
description: Does the work of the role workload_identity, once the servers have the issuer.
author: The keelson.k3s maintainers
extends_documentation_fragment: keelson.k3s._connection
options:
  settings: {description: The role's variables without their prefix., type: dict, required: true}
notes:
  - Private to the collection, like every plugin whose name begins with an underscore. It may change in any release.
"""

from typing import Any

from ..module_utils.identity import successor
from ..module_utils.identity.federate import set_up
from ..module_utils.identity.values import checked
from ..module_utils.kube.module import serve
from ..module_utils.kube.sync import Session

ARGUMENT_SPEC = {"settings": {"type": "dict", "required": True}}


def perform(session: Session, params: dict[str, Any]) -> dict[str, Any]:
    session.owner = "workload_identity"  # a label's value cannot begin with an underscore
    return set_up(session, checked(successor.read, params["settings"], "workload_identity_", successor.KEYS))


def main() -> None:
    serve("workload_identity", ARGUMENT_SPEC, perform)


if __name__ == "__main__":
    main()
