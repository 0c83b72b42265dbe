# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rancher_service
short_description: Do to a cluster what Rancher's start-up does
description:
  - Migrates the encryption configuration of Rancher's clusters, makes its early namespaces, keeps the Service that
    leads to a Rancher outside the cluster, lifts a webhook that is too old, and sets feature flags.
  - A Service that a chart owns, or that has a selector, is left as it is, with a warning.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._connection
attributes:
  check_mode:
    description: Reports the actions and sends no write.
    support: full
  diff_mode:
    description: Shows the fields that change, without encryption keys, for the first 100 objects.
    support: full
options:
  https_listen_port:
    description: Rancher's HTTPS port. The Service leads from 443 to its internal listener, which is one higher.
    type: int
    default: 8443
  address:
    description: Rancher's IP address. The default is the default-route address of the host that runs the task.
    type: str
  service:
    description: Whether to keep the Service and its endpoints. Turn it off for a Rancher that the chart installs.
    type: bool
    default: true
  rancher_version:
    description:
      - Chooses the layout. From 2.14.0, C(rancher) leads to O(https_listen_port) itself and C(rancher-internal) to
        the next port. Without it, there is the one Service of earlier versions.
    type: str
  webhook_version:
    description:
      - What replaces a C(rancher-webhook) older than v0.2.2-alpha1, as V(104.0.1+up0.5.1) or V(v0.5.1).
      - Without it, the webhook is not looked at.
    type: str
  features:
    description:
      - Feature flags, as a mapping or as Rancher's own C(name=true,name=false). Those not named stay as they are.
      - A locked feature, or one that Rancher needs on, is left with a warning. So are all while their CRD is missing.
      - Rancher restarts itself when a feature that is not dynamic changes.
    type: raw
  state:
    description:
      - V(absent) deletes the Services, Endpoints and EndpointSlices that this module created.
      - The namespaces stay, since Rancher's data is in them, and so do features and migrated clusters.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Lead the cluster to a Rancher on another machine
  keelson.k3s.rancher_service:
    kubeconfig: "{{ 'k3s.kubeconfig' | realpath }}"
    address: 192.0.2.5
    https_listen_port: 443
    rancher_version: 2.15.3
  delegate_to: localhost
  become: false
  run_once: true

- name: Set features of a Rancher that the chart installed
  keelson.k3s.rancher_service:
    kubeconfig: "{{ 'k3s.kubeconfig' | realpath }}"
    service: false
    features:
      harvester: false
  delegate_to: localhost
  become: false
  run_once: true
"""

RETURN = r"""
actions:
  description: What was written, or would be, in order. A failure returns what was done before it.
  type: list
  elements: str
  returned: always
  sample: [created Namespace cattle-system, created Service cattle-system/rancher]
address:
  description: The address for the endpoints; null when O(service=false).
  type: str
  returned: success, when O(state=present)
left_alone:
  description: The names of the Services that are someone else's. If there is one, no Service was written.
  type: list
  elements: str
  returned: success, when O(state=present)
feature_crd:
  description: Whether the cluster has Rancher's Feature CRD.
  type: bool
  returned: success, when O(state=present)
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.kube.module import serve
from ..module_utils.kube.sync import Session
from ..module_utils.rancher.startup import start_up

ARGUMENT_SPEC: dict[str, Any] = {
    "https_listen_port": {"type": "int", "default": 8443},
    "address": {"type": "str"},
    "service": {"type": "bool", "default": True},
    "rancher_version": {"type": "str"},
    "webhook_version": {"type": "str"},
    "features": {"type": "raw"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
}


def perform(session: Session, params: dict[str, Any]) -> dict[str, Any]:
    return start_up(session, params)


def main() -> None:
    serve(AnsibleModule, "rancher_service", ARGUMENT_SPEC, perform)


if __name__ == "__main__":
    main()
