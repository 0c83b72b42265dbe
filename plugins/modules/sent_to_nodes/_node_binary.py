# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_binary
short_description: Stage a k3s release on a node
description: Reports which release files a node lacks, and checks and stages them. The running k3s is not affected.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node import binary
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, binary)


if __name__ == "__main__":
    main()
