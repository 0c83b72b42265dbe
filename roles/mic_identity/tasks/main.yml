---
- name: Reach the cluster
  ansible.builtin.import_role:
    name: keelson.k3s.k3s_common
    tasks_from: cluster_access

- name: Bring MIC, its identities and its bindings to what the inventory says
  keelson.k3s.mic_identity:
  vars:
    k3s_common_as_admin: true
  delegate_to: "{{ k3s_common_access.server | default(inventory_hostname) }}"
  run_once: "{{ k3s_common_round is not defined }}"
  register: mic_identity_result
