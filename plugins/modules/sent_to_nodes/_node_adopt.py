# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_adopt
short_description: Take over a k3s service that another tool set up
description: Keeps a copy of its files, and moves its settings to those of this collection.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.facts import foreign
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, foreign)


if __name__ == "__main__":
    main()
