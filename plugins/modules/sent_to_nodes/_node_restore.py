# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_restore
short_description: Put a backup in the place of a node's data
description: Stops k3s, moves its data aside, restores the datastore, and fits its Nodes to the hosts.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.backup import restore
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, restore)


if __name__ == "__main__":
    main()
