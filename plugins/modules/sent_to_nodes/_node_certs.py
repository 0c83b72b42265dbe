# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_certs
short_description: Read a node's certificates, and have k3s renew them
description: Reads one pair or a whole data dir, and restarts k3s without the certificates that are due.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.certs import cert_renewal, cert_scan
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, cert_renewal, cert_scan)


if __name__ == "__main__":
    main()
