# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_backup
short_description: Pack, keep and hand out backups
description: Makes a bundle on a server, and looks after a folder of bundles on any host.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.backup import bundling, storage, survivor
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, bundling, storage, survivor)


if __name__ == "__main__":
    main()
