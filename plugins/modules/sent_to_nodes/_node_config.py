# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_config
short_description: Read and replace a node's k3s configuration
description: The node's half of M(keelson.k3s.k3s_server_config).
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.rollout import config_file
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, config_file)


if __name__ == "__main__":
    main()
