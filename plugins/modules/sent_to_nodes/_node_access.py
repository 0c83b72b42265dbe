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

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.facts import admin
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, admin)


if __name__ == "__main__":
    main()
