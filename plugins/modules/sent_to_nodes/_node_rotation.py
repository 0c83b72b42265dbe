# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_rotation
short_description: Change the token or the encryption keys
description: Asks a server for each stage of a rotation, and keeps the rotation's place.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node import rotation
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, rotation)


if __name__ == "__main__":
    main()
