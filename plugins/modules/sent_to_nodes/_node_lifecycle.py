# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_lifecycle
short_description: Drain and remove Nodes, from a server
description: Cordons, drains, uncordons and removes a Node, and takes the snapshot that precedes an upgrade.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.backup import backups
from ...module_utils.node.rollout import lifecycle
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, backups, lifecycle)


if __name__ == "__main__":
    main()
