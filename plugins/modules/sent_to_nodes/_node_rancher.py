# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_rancher
short_description: Look at a host on which Rancher runs outside the cluster
description: Reports the host's addresses, or waits for Rancher's health check. It changes nothing.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.facts import network
from ...module_utils.node.serve import serve
from ...module_utils.rancher import outside


def main() -> None:
    serve(AnsibleModule, network, outside)


if __name__ == "__main__":
    main()
