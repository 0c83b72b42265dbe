# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_uninstall
short_description: Stop k3s on a node, or remove it
description: Lists or removes the services, containers, mounts, network state, data and files of k3s.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.reset import shutdown, uninstall
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, shutdown, uninstall)


if __name__ == "__main__":
    main()
