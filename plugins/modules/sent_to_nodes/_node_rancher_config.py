# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_rancher_config
short_description: Run one pass of Rancher's node-config client
description: Fetches the node's plan and carries it out. Neither the token nor the plan reaches any output.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.serve import serve
from ...module_utils.rke1 import node_config


def main() -> None:
    serve(AnsibleModule, node_config)


if __name__ == "__main__":
    main()
