# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_diagnosis
short_description: Collect what a support archive needs of a node
description: Reads logs, the state of etcd and, on one server, the Nodes, pods and events.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node import diagnosis
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, diagnosis)


if __name__ == "__main__":
    main()
