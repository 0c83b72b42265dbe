# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_service
short_description: Start k3s safely, and wait until it is ready
description: Guards the quorum, restarts the service, checks health, and explains or undoes a failure.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.features.host import pending_reboot
from ...module_utils.node.rollout import bootstrap_files, service
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, bootstrap_files, pending_reboot, service)


if __name__ == "__main__":
    main()
