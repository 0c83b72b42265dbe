# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_features
short_description: Keep a node's registries, manifests, labels, hardening files and virtual IP
description: Writes and removes the files, objects and service that the plan asks for.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.features import cni, images, labels, load_balancer
from ...module_utils.node.features.manifests import deploy, helm_jobs
from ...module_utils.node.features.shared import owned
from ...module_utils.node.features.vip import keepalived
from ...module_utils.node.serve import serve


def main() -> None:
    serve(AnsibleModule, images, cni, helm_jobs, keepalived, deploy, labels, load_balancer, owned)


if __name__ == "__main__":
    main()
