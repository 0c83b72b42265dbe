# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mic_identity
short_description: Deploy Azure's Managed Identity Controller, with its identities and bindings
description:
  - Deploys MIC and NMI of aad-pod-identity v1.8.17, and keeps identities, bindings and exceptions as they are given.
  - All input is checked before the first write. Azure itself is never contacted.
  - aad-pod-identity is archived and gets no security fixes. The role C(keelson.k3s.workload_identity) sets up its
    successor.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._connection
attributes:
  check_mode: {description: Lists what would be written., support: full}
  diff_mode: {description: Shows what differs. A Secret's values are hidden., support: full}
options:
  namespace: {description: Where MIC and NMI run. Keep other pods out of it., type: str, default: aad-pod-identity}
  state:
    description: V(absent) removes MIC, NMI and the CRDs, and so every identity, binding and exception, whoever made it.
    type: str
    choices: [present, absent]
    default: present
  deploy:
    description:
      - Set it to V(false) to manage only identities, bindings and exceptions, for a MIC that was installed by other
        means.
      - O(state=absent) then removes only those that this module made.
    type: bool
    default: true
  azure:
    description: How MIC signs in to Azure. Not needed with O(options.cloudconfig).
    type: dict
    suboptions:
      cloud:
        description: "V(AzurePublicCloud) unless given; or V(AzureUSGovernmentCloud), V(AzureChinaCloud),
          V(AzureGermanCloud)."
        type: str
      tenant_id: {description: The tenant's UUID., type: str}
      subscription_id: {description: The UUID of the nodes' subscription., type: str}
      resource_group: {description: The one group in which MIC looks for every VM., type: str}
      vm_type: {description: V(standard) unless given; or V(vmss)., type: str}
      client_id: {description: The service principal; or the user-assigned identity that MIC runs as., type: str}
      client_secret: {description: The service principal's secret. A new one rolls MIC's pods., type: raw}
      use_managed_identity:
        description: "Sign in as an identity of the VM: without C(client_id), its system-assigned one."
        type: bool
  options:
    description: MIC's flags. Durations are Go's, such as V(1h30m).
    type: dict
    suboptions:
      kubeconfig: {description: A kubeconfig on the nodes for MIC to use in place of its ServiceAccount., type: str}
      cloudconfig: {description: An C(azure.json) on the nodes for MIC to use in place of O(azure)., type: str}
      force_namespaced:
        description: Confine every identity to its namespace. NMI is told too.
        type: bool
        default: false
      sync_retry_duration: {description: The time between full syncs., type: str, default: 1h}
      leader_election_instance: {description: A prefix to each pod's name in the election., type: str}
      leader_election_namespace: {description: Where the lock is kept; O(namespace) unless given., type: str}
      leader_election_name: {description: The lock's name., type: str, default: aad-pod-identity-mic}
      leader_election_duration: {description: The lease; at least a second., type: str, default: 15s}
      http_probe_port: {description: The port of C(/healthz)., type: int, default: 8080}
      prometheus_port: {description: The port of C(/metrics)., type: int, default: 8888}
      enable_profile: {description: Serve pprof on the pod's loopback., type: bool, default: false}
      enable_scale_features: {description: Deprecated by MIC and without effect., type: bool, default: false}
      create_delete_batch: {description: Concurrent API writes for each node or scale set., type: int, default: 20}
      client_qps: {description: API requests a second; 1 or more., type: float, default: 5.0}
      immutable_user_msis: {description: Client IDs that are never detached from a VM., type: list, elements: str}
      config_map_name:
        description: The ConfigMap that records the type upgrade.
        type: str
        default: aad-pod-identity-config
      type_upgrade_status_key: {description: The key in that ConfigMap., type: str, default: type-upgrade-status}
      enable_type_upgrade: {description: Rewrite objects from before v1.6 once., type: bool, default: true}
      update_user_msi_max_retry: {description: Retries of a VM's update., type: int, default: 2}
      update_user_msi_retry_interval: {description: The time between those., type: str, default: 1s}
      identity_assignment_reconcile_interval: {description: The time between checks of the VMs., type: str, default: 3m}
      custom_user_agent: {description: Added to MIC's user agent., type: str}
      log_format: {description: V(text) or V(json)., type: str, default: text}
      log_verbosity: {description: From 0 to 10., type: int, default: 0}
  nmi_options:
    description: NMI's flags. Its ports are opened on every node.
    type: dict
    suboptions:
      nmi_port: {description: The loopback port to which token requests are led., type: int, default: 2579}
      http_probe_port: {description: The port of C(/healthz)., type: int, default: 8085}
      prometheus_port: {description: The port of C(/metrics)., type: int, default: 9090}
      block_instance_metadata: {description: Keep the VM's instance metadata from pods., type: bool, default: false}
      metadata_header_required: {description: Require the C(Metadata) header., type: bool, default: true}
      log_format: {description: V(text) or V(json)., type: str, default: text}
      log_verbosity: {description: From 0 to 10., type: int, default: 0}
  proxy:
    description: The URL of a proxy through which MIC and NMI reach Azure. It is kept in MIC's Secret.
    type: raw
  images:
    description: Where the images come from.
    type: dict
    suboptions:
      registry: {description: A mirror of C(mcr.microsoft.com) with the same paths below it., type: str}
      mic: {description: MIC's whole image name., type: str}
      nmi: {description: NMI's whole image name., type: str}
      pull_secrets: {description: Names of Secrets in O(namespace)., type: list, elements: str}
  replicas: {description: MIC's pods. One of them leads., type: int, default: 2}
  resources:
    description: What each of MIC's pods may use.
    type: dict
    suboptions:
      requests:
        description: What is reserved.
        type: dict
        suboptions:
          cpu: {description: V(100m) unless given., type: str}
          memory: {description: V(256Mi) unless given., type: str}
      limits:
        description: The most.
        type: dict
        suboptions:
          cpu: {description: V(200m) unless given., type: str}
          memory: {description: V(1Gi) unless given., type: str}
  node_selector: {description: Labels of the nodes on which MIC and NMI run., type: dict}
  tolerations:
    description: Taints that MIC tolerates. NMI tolerates all.
    type: list
    elements: dict
    suboptions:
      key: {description: The taint's key., type: str}
      operator: {description: V(Equal) or V(Exists)., type: str}
      value: {description: The taint's value., type: raw}
      effect: {description: The taint's effect., type: str}
  identities:
    description: AzureIdentity objects. A namespace that is missing is made.
    type: list
    elements: dict
    suboptions:
      name: {description: Required., type: str}
      namespace: {description: V(default) unless given., type: str}
      type:
        description: "V(managed_identity) unless given; or V(service_principal), V(certificate), or MIC's 0, 1, 2."
        type: raw
      client_id: {description: Required., type: str}
      resource_id: {description: Required for a managed identity., type: str}
      namespaced:
        description:
          - Let only pods of its own namespace have it. V(true) unless given.
          - It must be given for an identity that is open now, and that workloads of other namespaces use.
        type: bool
      tenant_id: {description: Required for the other two types., type: str}
      secret_name:
        description:
          - Required for the other two types. NMI is allowed to read this Secret.
          - For a service principal it has exactly one key; for a certificate, C(certificate) and C(password).
        type: str
      secret_namespace: {description: The identity's own unless given., type: str}
      auxiliary_tenant_ids: {description: Further tenants of a service principal., type: list, elements: str}
      ad_resource_id: {description: A service principal's resource., type: str}
      ad_endpoint: {description: A service principal's sign-in endpoint., type: str}
  bindings:
    description: AzureIdentityBinding objects.
    type: list
    elements: dict
    suboptions:
      name: {description: Required., type: str}
      namespace: {description: V(default) unless given., type: str}
      identity:
        description: Required. An identity of the same namespace that is given here or is in the cluster.
        type: str
      selector: {description: Required. The value of the pods' C(aadpodidbinding) label., type: raw}
  exceptions:
    description: AzurePodIdentityException objects. Their pods get the VM's identities with no binding.
    type: list
    elements: dict
    suboptions:
      name: {description: Required., type: str}
      namespace: {description: V(default) unless given., type: str}
      pod_labels: {description: Required. A pod needs only one of them., type: dict}
  prune:
    description: Remove the identities, bindings and exceptions that this module made and that are no longer given.
    type: bool
    default: false
  wait:
    description: Wait for the rollout and a live leader, or for the removal to finish.
    type: bool
    default: true
  wait_timeout:
    description: Seconds, or a time such as V(5m). It also bounds MIC's detaching on removal.
    type: str
    default: "300"
"""

EXAMPLES = r"""
- name: Give the pods labelled aadpodidbinding=shop an identity
  keelson.k3s.mic_identity:
    kubeconfig: "{{ 'k3s.kubeconfig' | realpath }}"
    azure:
      tenant_id: 11111111-1111-4111-8111-111111111111
      subscription_id: 22222222-2222-4222-8222-222222222222
      resource_group: k3s-nodes
      client_id: 44444444-4444-4444-8444-444444444444
      client_secret: "{{ vault_mic_secret }}"
    identities:
      - name: shop
        namespace: shop
        client_id: 33333333-3333-4333-8333-333333333333
        resource_id: "/subscriptions/22222222-2222-4222-8222-222222222222/resourceGroups/k3s-nodes\
          /providers/Microsoft.ManagedIdentity/userAssignedIdentities/shop"
    bindings:
      - {name: shop, namespace: shop, identity: shop, selector: shop}
  delegate_to: localhost
  become: false
  run_once: true
"""

RETURN = r"""
actions: {description: One line for each write., returned: always, type: list, elements: str}
leader: {description: The pod that leads; null if none does., returned: success, type: str}
left_attached:
  description: The C(node) and C(resource_id) of each identity that may still be attached to a VM.
  returned: when O(state=absent)
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.identity import arguments, wanted
from ..module_utils.identity.reconcile import reconcile
from ..module_utils.identity.values import checked
from ..module_utils.kube.module import serve
from ..module_utils.kube.sync import Session

ARGUMENT_SPEC = arguments.mic_identity()


def perform(session: Session, params: dict[str, Any]) -> dict[str, Any]:
    return reconcile(session, checked(wanted.read, params, "", wanted.KEYS))


def main() -> None:
    serve(AnsibleModule, "mic_identity", ARGUMENT_SPEC, perform)


if __name__ == "__main__":
    main()
