---
- name: Reach the cluster
  ansible.builtin.import_role:
    name: keelson.k3s.k3s_common
    tasks_from: cluster_access

- name: Set up the webhook, the ServiceAccounts and the documents to publish
  keelson.k3s.workflow._workload_identity:
  delegate_to: "{{ k3s_common_access.server | default(inventory_hostname) }}"
  run_once: "{{ k3s_common_round is not defined }}"
  register: workload_identity_result
