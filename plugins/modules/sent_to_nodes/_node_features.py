# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# Written by `python -m tests.docs.reference`, from the files in module_utils/node/features/.

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_features
short_description: Do a feature's step on a node
description: Writes and removes the files, objects and services that the plan asks for.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node.features import cni, hardening, images, labels, load_balancer
from ...module_utils.node.features.manifests import deploy, drift, helm_jobs, holders, overlay
from ...module_utils.node.features.shared import access, live, owned
from ...module_utils.node.features.vip import keepalived, lan
from ...module_utils.node.serve import serve


def main() -> None:
    serve(
        AnsibleModule,
        cni,
        hardening,
        images,
        labels,
        load_balancer,
        deploy,
        drift,
        helm_jobs,
        holders,
        overlay,
        access,
        live,
        owned,
        keepalived,
        lan,
    )


if __name__ == "__main__":
    main()
