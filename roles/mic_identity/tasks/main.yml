---
- name: Reach the cluster
  ansible.builtin.import_role:
    name: keelson.k3s.k3s_common
    tasks_from: cluster_access

- name: Bring MIC, its identities and its bindings to what the inventory says
  keelson.k3s.mic_identity:
    state: "{{ mic_identity_state }}"
    namespace: "{{ mic_identity_namespace }}"
    deploy: "{{ mic_identity_deploy }}"
    azure: "{{ mic_identity_azure }}"
    options: "{{ mic_identity_options }}"
    nmi_options: "{{ mic_identity_nmi_options }}"
    proxy: "{{ mic_identity_proxy }}"
    images: "{{ mic_identity_images }}"
    replicas: "{{ mic_identity_replicas }}"
    resources: "{{ mic_identity_resources }}"
    node_selector: "{{ mic_identity_node_selector }}"
    tolerations: "{{ mic_identity_tolerations }}"
    identities: "{{ mic_identity_identities }}"
    bindings: "{{ mic_identity_bindings }}"
    exceptions: "{{ mic_identity_exceptions }}"
    prune: "{{ mic_identity_prune }}"
    wait: "{{ mic_identity_wait }}"
    wait_timeout: "{{ mic_identity_wait_timeout }}"
  vars:
    k3s_common_as_admin: true
  delegate_to: "{{ k3s_common_access.server | default(inventory_hostname) }}"
  run_once: true
  register: mic_identity_result
