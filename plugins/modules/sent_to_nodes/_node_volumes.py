# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_volumes
short_description: Copy, restore and move local volumes
description: Runs restic on a node, serves its repository from a folder, and pins a volume to another Node.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.serve import serve
from ...module_utils.node.volumes import pins, placing, rest_server, restic, taking


def main() -> None:
    serve(AnsibleModule, pins, placing, rest_server, restic, taking)


if __name__ == "__main__":
    main()
