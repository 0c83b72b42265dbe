# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_survey
short_description: Report what is on a node
description: Reads the host, its k3s files and, on a server, the cluster. It changes nothing.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node import payload
from ...module_utils.node.serve import serve


def main() -> None:
    payload.speed_up()
    from ...module_utils.node import survey

    serve(AnsibleModule, survey)


if __name__ == "__main__":
    main()
