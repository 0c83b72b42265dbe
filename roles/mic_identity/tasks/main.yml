---
- name: Reach the cluster
  ansible.builtin.import_role:
    name: keelson.k3s.k3s_common
    tasks_from: cluster_access

- name: Bring MIC, its identities and its bindings to what the inventory says
  keelson.k3s._cluster_module:
    module: mic_identity
    # A survey gives a question that was not answered as empty text.
    arguments: "{{ mic_identity_arguments | dict2items | rejectattr('value', 'in', ['', none]) | items2dict }}"
  vars:
    mic_identity_arguments:
      state: "{{ mic_identity_state | trim | lower }}"
      namespace: "{{ mic_identity_namespace }}"
      deploy: "{{ mic_identity_deploy }}"
      azure: "{{ mic_identity_azure }}"
      options: "{{ mic_identity_options | from_yaml }}"
      nmi_options: "{{ mic_identity_nmi_options | from_yaml }}"
      images: "{{ mic_identity_images | from_yaml }}"
      replicas: "{{ mic_identity_replicas }}"
      resources: "{{ mic_identity_resources | from_yaml }}"
      node_selector: "{{ mic_identity_node_selector | from_yaml }}"
      tolerations: "{{ [mic_identity_tolerations | from_yaml] | flatten }}"
      identities: "{{ [mic_identity_identities | from_yaml] | flatten }}"
      bindings: "{{ [mic_identity_bindings | from_yaml] | flatten }}"
      exceptions: "{{ [mic_identity_exceptions | from_yaml] | flatten }}"
      prune: "{{ mic_identity_prune }}"
      wait: "{{ mic_identity_wait }}"
      wait_timeout: "{{ mic_identity_wait_timeout }}"
  delegate_to: "{{ k3s_common_access.server }}"
  run_once: true
  register: mic_identity_result
