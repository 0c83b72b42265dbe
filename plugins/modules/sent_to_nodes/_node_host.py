# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_host
short_description: Prepare a host for k3s
description: Changes the firewall, SELinux policy, kernel settings, boot file and proxy as the plan asks.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from ansible.module_utils.basic import AnsibleModule

from ...module_utils.node import bin_dir
from ...module_utils.node.features.host import (
    annotation,
    distribution,
    firewalld,
    kernel,
    proxy,
    raspberry,
    selinux,
    service_settings,
    ufw,
)
from ...module_utils.node.serve import serve


def main() -> None:
    serve(
        AnsibleModule,
        annotation,
        bin_dir,
        distribution,
        firewalld,
        kernel,
        proxy,
        raspberry,
        selinux,
        service_settings,
        ufw,
    )


if __name__ == "__main__":
    main()
