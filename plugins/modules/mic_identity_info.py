# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mic_identity_info
short_description: Say why a pod has no Azure identity
description:
  - Works out by MIC's own rules which pod should get which identity, and compares that with the
    AzureAssignedIdentities.
  - It works with any install of aad-pod-identity, changes nothing, and reads no Secret.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._connection
attributes:
  check_mode: {description: It only reads., support: full}
options:
  namespace:
    description: List only the pods of this namespace. The findings are always the whole cluster's.
    type: str
  pod:
    description: List only this pod, even if it has no label. It is looked for in O(namespace) or else V(default).
    type: str
  force_namespaced:
    description: Judge as if MIC had this setting. It is read from MIC's Deployment unless given.
    type: bool
"""

EXAMPLES = r"""
- name: Ask about one pod
  keelson.k3s.mic_identity_info:
    kubeconfig: "{{ 'k3s.kubeconfig' | realpath }}"
    namespace: shop
    pod: web-0
  delegate_to: localhost
  become: false
  run_once: true
  register: answer

- name: Show the reasons
  ansible.builtin.debug:
    var: answer.pods[0].reasons
  run_once: true
"""

RETURN = r"""
installed: {description: Whether the cluster has a MIC., returned: success, type: bool}
leader: {description: The pod that leads; null if none does., returned: success, type: str}
force_namespaced: {description: The mode that was judged by., returned: success, type: bool}
pods:
  description: The pods that have the label C(aadpodidbinding).
  returned: success
  type: list
  elements: dict
  contains:
    namespace: {description: The pod's namespace., type: str}
    name: {description: Its name., type: str}
    node: {description: Its node; null if it has none yet., type: str}
    selector: {description: The label's value., type: str}
    identities:
      description:
        - What it should get, each with C(identity), C(binding), C(client_id), C(assignment) and C(state).
        - The states are V(assigned), V(pending), V(missing), V(outdated), V(removing), V(clash) and V(name_too_long).
      type: list
      elements: dict
    reasons: {description: What stands in the way; empty if all is well., type: list, elements: str}
findings:
  description:
    - Faults of the cluster, each with C(kind), C(object) and C(message).
    - The kinds are V(install), V(no_leader), V(unmatched_binding), V(broken_binding), V(invalid_identity),
      V(misplaced_label), V(name_clash), V(open_identity), V(stale_assignment) and V(provider_id).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.identity.inspection import explain
from ..module_utils.identity.values import text
from ..module_utils.kube.module import serve
from ..module_utils.kube.sync import Session

ARGUMENT_SPEC = {"namespace": {"type": "str"}, "pod": {"type": "str"}, "force_namespaced": {"type": "bool"}}


def perform(session: Session, params: dict[str, Any]) -> dict[str, Any]:
    pod = text(params["pod"])
    namespace = text(params["namespace"]) or ("default" if pod else "")
    return explain(session.client, namespace, pod, params["force_namespaced"])


def main() -> None:
    serve(AnsibleModule, "mic_identity_info", ARGUMENT_SPEC, perform)


if __name__ == "__main__":
    main()
