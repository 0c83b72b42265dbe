# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_compact
short_description: Give a datastore's free space back
description: Compacts and defragments etcd or SQLite on a server, and clears the alarm of a full etcd.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.compact import compaction
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, compaction)


if __name__ == "__main__":
    main()
