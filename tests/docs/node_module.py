"""Writes the module that takes the features' code to a node. Ansible sends a host only what a module imports."""

from tests.lab.base import CHECKOUT

PATH = CHECKOUT / "plugins/modules/sent_to_nodes/_node_features.py"
_FEATURES = CHECKOUT / "plugins/module_utils/node/features"
_TEXT = """\
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Written by `python -m tests.docs.reference`, from the files in module_utils/node/features/.

from __future__ import annotations

DOCUMENTATION = r\"""
module: _node_features
short_description: Do a feature's step on a node
description: Writes and removes the files, objects and services that the plan asks for.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
\"""

EXAMPLES = r\"""
[]  # only the collection itself calls it
\"""

from ansible.module_utils.basic import AnsibleModule

{imports}from ...module_utils.node.serve import serve


def main() -> None:
    serve(
        AnsibleModule,
{names}    )


if __name__ == "__main__":
    main()
"""


def text():
    """The host's preparation has a module of its own, and a survey and a reset bring their own code."""
    by_package = {}
    for path in sorted(_FEATURES.rglob("*.py")):
        if path.parent.name != "host" and path.stem not in ("survey", "undo"):
            by_package.setdefault(".".join(path.parent.relative_to(CHECKOUT / "plugins").parts), []).append(path.stem)
    packages = sorted(by_package.items())
    imports = "".join(f"from ...{package} import {', '.join(names)}\n" for package, names in packages)
    return _TEXT.format(imports=imports, names="".join(f"        {name},\n" for _, own in packages for name in own))
