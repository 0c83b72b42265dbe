# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_verify
short_description: Prove from inside pods that the cluster serves, from a server
description: Starts a short-lived pod on each node, and checks the pod network, Services, DNS and the API from them.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.serve import serve
from ...module_utils.node.verify import verify
from ...module_utils.node.workloads import packaged


def main() -> None:
    serve(AnsibleModule, packaged, verify)


if __name__ == "__main__":
    main()
