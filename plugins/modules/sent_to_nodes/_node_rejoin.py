# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_rejoin
short_description: Give a host a new place in its cluster
description: Sets a host's membership aside, and fits etcd, its Node and its volumes to a new address, name or role.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node import rejoin
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, rejoin)


if __name__ == "__main__":
    main()
