---
- name: Reach the cluster
  ansible.builtin.import_role:
    name: keelson.k3s.k3s_common
    tasks_from: cluster_access

- name: Set up the webhook, the ServiceAccounts and the documents to publish
  keelson.k3s.workflow._workload_identity:
    settings:
      issuer: "{{ workload_identity_issuer }}"
      tenant_id: "{{ workload_identity_tenant_id }}"
      cloud: "{{ workload_identity_cloud }}"
      output_dir: "{{ workload_identity_output_dir }}"
      service_accounts: "{{ workload_identity_service_accounts }}"
      images: "{{ workload_identity_images }}"
      replicas: "{{ workload_identity_replicas }}"
      wait: "{{ workload_identity_wait }}"
      wait_timeout: "{{ workload_identity_wait_timeout }}"
  delegate_to: "{{ k3s_common_access.server | default(inventory_hostname) }}"
  run_once: true
  register: workload_identity_result
