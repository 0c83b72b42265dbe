# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_access
short_description: Hand a server's admin credentials to the controller
description: The node's half of the actions that talk to the cluster from the controller. It changes nothing.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

import os
from typing import Any

from ..module_utils.errors import KeelsonError
from ..module_utils.files import read_text
from ..module_utils.node import record
from ..module_utils.node.api import Api
from ..module_utils.node.profile import Profile
from ..module_utils.node.serve import serve

_FILES = {"ca": "server-ca.crt", "certificate": "client-admin.crt", "key": "client-admin.key"}


def credentials() -> dict[str, Any]:
    if os.geteuid() != 0:
        raise KeelsonError("only root can read the cluster's credentials, so set `become: true`")
    noted = record.load()
    profile = Profile(**noted["started"]["profile"]) if "started" in noted else Profile("server", "")
    found = {name: read_text(f"{profile.tls_dir}/{file}") for name, file in _FILES.items()}
    if not all(found.values()):
        return {}
    unready = Api.as_admin(profile).unready()
    if unready:
        raise KeelsonError(f"its API is not ready ({unready})")
    return {**found, "address": profile.local_address, "port": profile.https_port}


def main() -> None:
    serve(credentials=credentials)


if __name__ == "__main__":
    main()
